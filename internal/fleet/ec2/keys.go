package ec2

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	cryptossh "golang.org/x/crypto/ssh"

	"github.com/inferbench/inferbench/internal/store"
)

// The files of a lease's folder that hold keys.
const (
	loginKeyFile = "id_ed25519"
	hostKeyFile  = "host_ed25519"
)

// A keyPair is in the forms of OpenSSH's files.
type keyPair struct{ private, public string }

func newKeyPair() (keyPair, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return keyPair{}, err
	}
	block, err := cryptossh.MarshalPrivateKey(key, "")
	if err != nil {
		return keyPair{}, err
	}
	return parseKeyPair(pem.EncodeToMemory(block))
}

func parseKeyPair(private []byte) (keyPair, error) {
	key, err := cryptossh.ParsePrivateKey(private)
	if err != nil {
		return keyPair{}, err
	}
	public := cryptossh.MarshalAuthorizedKey(key.PublicKey())
	return keyPair{private: string(private), public: strings.TrimSpace(string(public))}, nil
}

// loadOrMakeKey reads a key, and first makes it if there is none.
func loadOrMakeKey(dir, name string) (keyPair, error) {
	path := filepath.Join(dir, name)
	private, err := os.ReadFile(path)
	if err == nil {
		return parseKeyPair(private)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return keyPair{}, err
	}
	key, err := newKeyPair()
	if err != nil {
		return key, err
	}
	// The folder is private, so nobody else can read the file in the moment before its mode is set.
	writeErr := store.WriteFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, key.private)
		return err
	})
	chmodErr := os.Chmod(path, 0o600)
	return key, errors.Join(writeErr, chmodErr)
}
