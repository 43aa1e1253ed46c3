package ssh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/inferbench/inferbench/internal/shell"
)

// plainAlgorithms are in OpenSSH's order, so that we are shown the key whose fingerprint ssh shows.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

var certificateAlgorithms = []string{
	ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
	ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
}

func algorithmsOf(key ssh.PublicKey) []string {
	if key.Type() == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return []string{key.Type()}
}

// verifier returns the check of the host's key, and the kinds of key to ask for. A
// server has several, and must be led to show the one that we know.
func (h *hop) verifier() (check func(ssh.PublicKey) error, algorithms []string, err error) {
	if h.hostKey == "" {
		return h.knownHostsVerifier()
	}
	want := strings.TrimSpace(h.hostKey)
	if !strings.HasPrefix(want, "SHA256:") {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(want))
		if err != nil {
			return nil, nil, errors.New("ssh.host_key is neither a public key, such as 'ssh-ed25519 AAAA…', " +
				"nor a SHA256: fingerprint")
		}
		want = ssh.FingerprintSHA256(key)
		algorithms = algorithmsOf(key)
	}
	check = func(key ssh.PublicKey) error {
		if got := ssh.FingerprintSHA256(key); got != want {
			return fmt.Errorf("its host key is %s, not the expected %s: this may be another machine", got, want)
		}
		return nil
	}
	return check, append(algorithms, plainAlgorithms...), nil
}

func (h *hop) knownHostsVerifier() (check func(ssh.PublicKey) error, algorithms []string, err error) {
	existing := slices.DeleteFunc(slices.Clone(h.knownHosts), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
	known, err := knownhosts.New(existing...)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; mend that line, or set ssh.host_key", err)
	}
	// Only the name counts: behind a proxy there is no address.
	lookUp := func(key ssh.PublicKey) error { return known(h.keyName, &net.TCPAddr{}, key) }
	check = func(key ssh.PublicKey) error {
		err := lookUp(key)
		if refusal, ok := errors.AsType[*knownhosts.KeyError](err); ok {
			return h.explainHostKey(key, refusal.Want)
		}
		return err
	}
	return check, append(knownAlgorithms(lookUp), plainAlgorithms...), nil
}

// knownAlgorithms returns the algorithms of the keys that are known for a host. The knownhosts package
// lists those keys only when it refuses another, so it is asked about a key that nobody has.
func knownAlgorithms(lookUp func(ssh.PublicKey) error) []string {
	zeroKey, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	refusal, ok := errors.AsType[*knownhosts.KeyError](lookUp(zeroKey))
	if !ok {
		return nil
	}
	var algorithms []string
	for _, k := range refusal.Want {
		if isAuthority(k) {
			algorithms = slices.Concat(certificateAlgorithms, algorithms)
		} else {
			algorithms = append(algorithms, algorithmsOf(k.Key)...)
		}
	}
	return algorithms
}

// explainHostKey returns the error for a key that is none of those known for the host, and says what to do.
func (h *hop) explainHostKey(key ssh.PublicKey, known []knownhosts.KnownKey) error {
	fingerprint := ssh.FingerprintSHA256(key)
	if len(known) == 0 {
		line := knownhosts.Line([]string{h.keyName}, key)
		return fmt.Errorf("its host key %s is unknown. If that is the machine's own, add this line to %s, "+
			"or give the key as ssh.host_key:\n  %s", fingerprint, h.knownHosts[0], line)
	}
	old := known[0]
	forget := shell.Join("ssh-keygen", "-f", old.Filename, "-R", knownhosts.Normalize(h.keyName))
	return fmt.Errorf("its host key has changed to %s from that at %s:%d, so this may be another machine. "+
		"If you know why, run: %s", fingerprint, old.Filename, old.Line, forget)
}

func isAuthority(k knownhosts.KnownKey) bool {
	data, _ := os.ReadFile(k.Filename)
	lines := strings.Split(string(data), "\n")
	return k.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[k.Line-1]), "@cert-authority")
}
