//go:build unix

package ssh

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// wantCheck checks a host, and wants an error with the phrase, or none.
func wantCheck(t *testing.T, keys plan.SSH, phrase string) {
	t.Helper()
	offer, err := New(plan.Host{SSH: keys}, "").Check(t.Context())
	succeeded := err == nil && offer.Platform == runtime.GOOS+"/"+runtime.GOARCH
	if phrase == "" && !succeeded || !strings.Contains(fmt.Sprint(err), phrase) {
		t.Errorf("got %+v, %v; want %q", offer, err, phrase)
	}
}

type writerFunc func() error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f() }

// onWrite returns a writer that calls f, and never fails.
func onWrite(f func()) writerFunc {
	return func() error {
		f()
		return nil
	}
}

func TestExec(t *testing.T) {
	isolate(t)
	s := serve(t)
	ctx := t.Context()
	m := Open(Target{SSH: s.keys(t)})
	defer m.Close()

	args := []string{"a b", `it's "$HOME"`, "", "*", "~", "a=b", "line\nbreak", "`id`;\\", "é"}
	var out bytes.Buffer
	err := m.Exec(ctx, append([]string{"printf", "%s|"}, args...), nil, &out)
	if err != nil || out.String() != strings.Join(args, "|")+"|" {
		t.Errorf("%q, %v", out.String(), err)
	}
	big := bytes.Repeat([]byte{0, 1, 255}, 1<<20)
	out.Reset()
	err = m.Exec(ctx, []string{"cat"}, bytes.NewReader(big), &out)
	if err != nil || !bytes.Equal(out.Bytes(), big) {
		t.Error("cat changed its input")
	}
	if err := m.Exec(ctx, []string{"true"}, bytes.NewReader(big), nil); err != nil {
		t.Errorf("input that is not read: %v", err)
	}
	err = m.Exec(ctx, []string{"sh", "-c", "echo oh >&2; exit 3"}, nil, nil)
	if exit, ok := errors.AsType[*fleet.ExitError](err); !ok || *exit != (fleet.ExitError{Code: 3, Stderr: "oh"}) {
		t.Errorf("got %v", err)
	}

	endless := []string{"sh", "-c", "echo; exec sleep 600"}
	err = m.Exec(ctx, endless, nil, writerFunc(func() error { return io.ErrShortWrite }))
	if !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a full disk: %v", err)
	}
	cancellable, cancel := context.WithCancel(ctx)
	err = m.Exec(cancellable, endless, nil, onWrite(cancel))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupt: %v", err)
	}
	err = m.Exec(ctx, endless, nil, onWrite(s.drop))
	if !strings.Contains(fmt.Sprint(err), "connection was lost") {
		t.Errorf("a drop: %v", err)
	}
	if err := m.Exec(ctx, []string{"true"}, nil, nil); err != nil || s.logins.Load() != 2 {
		t.Errorf("%v, after %d logins", err, s.logins.Load())
	}
}

func TestSilenceEndsAConnection(t *testing.T) {
	isolate(t)
	s := serve(t)
	h := must(Target{SSH: s.keys(t)}.route())
	h.aliveEvery = 20 * time.Millisecond
	c := must(h.dial(t.Context(), ""))
	s.frozen.Store(true)
	<-c.ended
}

func TestHostKeys(t *testing.T) {
	isolate(t)
	s := serve(t)
	other := signer(newKey())
	keys := s.keys(t)
	for hostKey, phrase := range map[string]string{
		public(s.ecdsa): "",
		ssh.FingerprintSHA256(s.ed25519.PublicKey()): "",
		public(other): "may be another machine",
		"yes":         "neither a public key",
	} {
		keys.HostKey = hostKey
		wantCheck(t, keys, phrase)
	}
	keys.HostKey = ""
	write(t, "config", "StrictHostKeyChecking no\n")
	wantCheck(t, keys, strings.TrimSpace(s.knownAs(s.ed25519)))
	for known, phrase := range map[string]string{
		s.knownAs(s.ed25519):               "",
		s.knownAs(s.ecdsa):                 "",
		s.knownAs(other):                   "ssh-keygen -f",
		"@revoked " + s.knownAs(s.ed25519): "revoked",
	} {
		write(t, "known_hosts", known)
		wantCheck(t, keys, phrase)
	}
}

func TestIdentities(t *testing.T) {
	isolate(t)
	s := serve(t)
	keys := plan.SSH{Address: s.address, User: "me", HostKey: public(s.ed25519)}
	wantCheck(t, keys, "no key to log in with")
	locked := keys
	block := must(ssh.MarshalPrivateKeyWithPassphrase(s.login, "", []byte("x")))
	locked.IdentityFile = write(t, "locked", string(pem.EncodeToMemory(block)))
	wantCheck(t, locked, "has a passphrase")

	dir := must(os.MkdirTemp("", "agent")) // a socket's path must be short
	defer func() { _ = os.RemoveAll(dir) }()
	l := must(net.Listen("unix", filepath.Join(dir, "s")))
	defer l.Close()
	ring := agent.NewKeyring()
	if err := ring.Add(agent.AddedKey{PrivateKey: s.login}); err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(ring, conn)
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", l.Addr().String())
	wantCheck(t, keys, "")
	wantCheck(t, locked, "")
	keys.User = "you"
	wantCheck(t, keys, "accepts none of our keys")
}

func TestConfigAndJumps(t *testing.T) {
	isolate(t)
	config := "Match exec true\n User nobody\nHost *\n Include more\nMatch host box\n ProxyJump first,second\n"
	known := ""
	servers := map[string]*server{}
	for _, name := range []string{"first", "second", "box"} {
		s := serve(t)
		servers[name] = s
		known += s.knownAs(s.ed25519)
		write(t, name, s.privateKey())
		config += fmt.Sprintf("Host %s\n Port %s\n", name, strings.TrimPrefix(s.address, "127.0.0.1:"))
	}
	write(t, "more", "HostName 127.0.0.1\nInclude \"deep er\"/* none\nMatch exec true\n HostKeyAlias other\n")
	write(t, "deep er/a", "Host other\n User nobody\nMatch all\n User me\n IdentityFile ~/.ssh/%n\n")
	write(t, "config", config)
	write(t, "known_hosts", known)
	wantCheck(t, plan.SSH{Address: "box"}, "")
	if servers["first"].tunnels.Load() != 1 || servers["second"].tunnels.Load() != 1 {
		t.Error("it did not go through both")
	}
	write(t, "config", "ProxyJump gate\n")
	wantCheck(t, plan.SSH{Address: "box"}, "in a circle")
	write(t, "config", "Include config\n")
	wantCheck(t, plan.SSH{Address: "box"}, "Include lines go round in a circle")
	launched := Target{Instance: &Instance{ID: "i-1", User: "me", Public: "192.0.2.1", Launched: true}}
	if _, err := launched.route(); err != nil {
		t.Errorf("a config that it does not use stops a launch: %v", err)
	}
}

func TestCertificateFile(t *testing.T) {
	isolate(t)
	s := serve(t)
	key := newKey()
	certificate := &ssh.Certificate{
		Key: signer(key).PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"me"},
	}
	if err := certificate.SignCert(rand.Reader, signer(s.login)); err != nil {
		t.Fatal(err)
	}
	write(t, "me.crt", string(ssh.MarshalAuthorizedKey(certificate)))
	write(t, "id_ed25519", string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))))
	keys := plan.SSH{Address: s.address, User: "me", HostKey: public(s.ed25519)}
	wantCheck(t, keys, "accepts none of our keys")
	write(t, "config", "CertificateFile ~/.ssh/missing\nCertificateFile ~/.ssh/%r.crt\n")
	wantCheck(t, keys, "")
}

func TestProxyCommand(t *testing.T) {
	isolate(t)
	keys := serve(t).keys(t)
	keys.ProxyCommand = `sh -c 'echo no way to {host} for %r >&2'`
	wantCheck(t, keys, "the proxy command said: no way to 127.0.0.1 for me")
	keys.Address = "$(id)"
	wantCheck(t, keys, "is not an address")
}

func TestRoutesToAnInstance(t *testing.T) {
	isolate(t)
	write(t, "config", "Host i-*\n ProxyCommand ssm %h\n")
	both := Instance{Public: "192.0.2.1", Private: "192.0.2.2", Launched: true}
	hidden := Instance{NoAddress: "withheld", Launched: true}
	for _, test := range []struct {
		Instance
		plan.SSH
		want string
	}{
		{both, plan.SSH{}, "ubuntu@192.0.2.1:22 "},
		{both, plan.SSH{Jump: "gate", User: "me"}, "me@192.0.2.2:22 "},
		{hidden, plan.SSH{ProxyCommand: "ssm {instance_id} {region} %h"}, "ubuntu@i-1:22 ssm i-1 eu-west-1 i-1"},
		{Instance{}, plan.SSH{}, "ubuntu@i-1:22 ssm i-1"},
		{hidden, plan.SSH{}, "withheld"},
		{hidden, plan.SSH{Jump: "gate"}, "withheld"},
		{hidden, plan.SSH{ProxyCommand: "nc {host} 22"}, "withheld"},
	} {
		test.ID = "i-1"
		test.Region = "eu-west-1"
		test.Instance.User = "ubuntu"
		h, err := Target{SSH: test.SSH, Instance: &test.Instance}.route()
		got := fmt.Sprint(err)
		if err == nil {
			got = h.String() + " " + h.proxyCommand
		}
		if got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
