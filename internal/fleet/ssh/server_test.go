//go:build unix

package ssh

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/inferbench/inferbench/internal/plan"
)

// A server is an SSH server in the test's process, with two host keys.
type server struct {
	address         string
	ed25519, ecdsa  ssh.Signer
	login           ed25519.PrivateKey
	frozen          atomic.Bool
	logins, tunnels atomic.Int32

	mu    sync.Mutex
	conns []net.Conn
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func signer(key crypto.Signer) ssh.Signer { return must(ssh.NewSignerFromKey(key)) }

func public(s ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(s.PublicKey())))
}

// isolate gives the test a home of its own, and no agent.
func isolate(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
}

// write puts a file in ~/.ssh.
func write(t *testing.T, name, text string) string {
	path := Path("", "~/.ssh/"+name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s *server) privateKey() string {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(s.login, ""))))
}

// knownAs returns a line of known_hosts that gives the server that key.
func (s *server) knownAs(key ssh.Signer) string {
	return "[" + strings.Replace(s.address, ":", "]:", 1) + " " + public(key) + "\n"
}

// keys returns the plan keys that log in to the server.
func (s *server) keys(t *testing.T) plan.SSH {
	return plan.SSH{
		Address:      "me@" + s.address,
		HostKey:      public(s.ed25519),
		IdentityFile: write(t, "key", s.privateKey()),
	}
}

func serve(t *testing.T) *server {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &server{
		address: l.Addr().String(),
		ed25519: signer(newKey()),
		ecdsa:   signer(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))),
		login:   newKey(),
	}
	t.Cleanup(func() {
		l.Close()
		s.drop()
	})
	config := &ssh.ServerConfig{PublicKeyCallback: s.authenticate}
	config.AddHostKey(s.ed25519)
	config.AddHostKey(s.ecdsa)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.conns = append(s.conns, conn)
			s.mu.Unlock()
			go s.handle(t, freezableConn{conn, &s.frozen}, config)
		}
	}()
	return s
}

func (s *server) authenticate(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.SignatureKey // the login key is also the authority
	}
	if c.User() != "me" || !sameKey(key, signer(s.login).PublicKey()) {
		return nil, errors.New("no")
	}
	return nil, nil
}

func (s *server) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

// A freezableConn loses what is written to it while it is frozen, as a dead network does.
type freezableConn struct {
	net.Conn
	frozen *atomic.Bool
}

func (c freezableConn) Write(p []byte) (int, error) {
	if c.frozen.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (s *server) handle(t *testing.T, conn net.Conn, config *ssh.ServerConfig) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	s.logins.Add(1)
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		channel, requests, err := asked.Accept()
		if err != nil {
			return
		}
		if asked.ChannelType() == "session" {
			go session(t, channel, requests)
			continue
		}
		var to struct {
			Host string
			Port uint32
			Rest []byte `ssh:"rest"`
		}
		_ = ssh.Unmarshal(asked.ExtraData(), &to)
		s.tunnels.Add(1)
		far := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", to.Port)))
		go copyAndClose(far, channel)
		go copyAndClose(channel, far)
	}
}

func copyAndClose(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	to.Close()
}

func session(t *testing.T, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	request, asked := <-requests
	if !asked {
		return
	}
	go ssh.DiscardRequests(requests)
	_ = request.Reply(true, nil)
	command := string(request.Payload[4:]) // after its length
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec "+command)
	cmd.Stdout = channel
	cmd.Stderr = channel.Stderr()
	stdin := must(cmd.StdinPipe())
	go copyAndClose(stdin, channel)
	_ = cmd.Run()
	status := struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
}
