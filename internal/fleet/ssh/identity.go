package ssh

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var defaultIdentities = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// signers returns the keys to log in with. Those of the agent work until done is called.
func (h *hop) signers() (keys []ssh.Signer, done func(), err error) {
	inAgent, done := h.agentKeys()
	named := h.identities != nil
	files := h.identities
	if !named {
		files = defaultIdentities
	}
	var firstErr error
	for _, file := range files {
		found, err := readIdentity(Path("", file), inAgent)
		if named || !errors.Is(err, fs.ErrNotExist) {
			firstErr = cmp.Or(firstErr, err)
		}
		keys = append(keys, found...)
	}
	// A server allows only a few tries, so named files come before the agent's keys, and default files after them.
	switch {
	case h.identitiesOnly:
	case named:
		keys = slices.Concat(keys, inAgent)
	default:
		keys = slices.Concat(inAgent, keys)
	}
	if len(keys) == 0 {
		done()
		return nil, nil, cmp.Or(firstErr, errNoKey)
	}
	return slices.Concat(certify(keys, h.certificates...), keys), done, nil
}

// certify returns a signer for each of the files that holds a certificate of one of the keys.
func certify(keys []ssh.Signer, files ...string) []ssh.Signer {
	var certified []ssh.Signer
	for _, file := range files {
		certificate, ok := publicKeyIn(Path("", file)).(*ssh.Certificate)
		if !ok {
			continue
		}
		for _, key := range keys {
			if signer, err := ssh.NewCertSigner(certificate, key); err == nil {
				certified = append(certified, signer)
				break
			}
		}
	}
	return certified
}

var errNoKey = errors.New("no key to log in with: add one to the agent with ssh-add, or set ssh.identity_file")

// agentKeys returns the agent's keys, which work until done is called.
// An agent that has gone away is no error, since a file may do.
func (h *hop) agentKeys() (keys []ssh.Signer, done func()) {
	if h.agent == "" {
		return nil, func() {}
	}
	conn, err := net.Dial("unix", h.agent)
	if err != nil {
		return nil, func() {}
	}
	_ = conn.SetDeadline(time.Now().Add(h.timeout))
	keys, _ = agent.NewClient(conn).Signers()
	return keys, func() { conn.Close() }
}

// Lacks reports whether the public key is sure not to be among those that would be used to log in.
func (t Target) Lacks(public string) bool {
	want, _, _, _, err := ssh.ParseAuthorizedKey([]byte(public))
	if err != nil {
		return false
	}
	h, err := t.route()
	if err != nil {
		return false
	}
	keys, done, err := h.signers()
	if err != nil {
		return false
	}
	defer done()
	return !slices.ContainsFunc(keys, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), want) })
}

// readIdentity returns a file's key, after its certificate if it has one. A key that is locked, or
// of which the file has only the public half, must be among those that the agent holds.
func readIdentity(file string, inAgent []ssh.Signer) ([]ssh.Signer, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the private key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil {
		key, err = keyFromAgent(file, err, inAgent)
	}
	if err != nil {
		return nil, err
	}
	return append(certify([]ssh.Signer{key}, file+"-cert.pub"), key), nil
}

// keyFromAgent finds, among the agent's keys, that of a file which could not be parsed as a private key.
func keyFromAgent(file string, parseErr error, inAgent []ssh.Signer) (ssh.Signer, error) {
	public := publicKeyIn(file)
	if public == nil {
		public = publicKeyIn(file + ".pub")
	}
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](parseErr)
	if isLocked && locked.PublicKey != nil {
		public = locked.PublicKey
	}
	for _, key := range inAgent {
		if public != nil && sameKey(key.PublicKey(), public) {
			return key, nil
		}
	}
	if isLocked {
		return nil, fmt.Errorf("%s has a passphrase: add it to the agent with ssh-add", file)
	}
	return nil, fmt.Errorf("%s is not a private key: %w", file, parseErr)
}

// publicKeyIn returns nil where there is none.
func publicKeyIn(file string) ssh.PublicKey {
	data, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
