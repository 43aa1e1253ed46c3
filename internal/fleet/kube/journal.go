package kube

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/store"
)

const journalFile = "kubernetes.json"

// A journal is how far a lease has got. It is on the disk before the Job is asked for,
// and keeps the lease to its cluster when the user has switched context since.
type journal struct {
	scope
	// Kubeconfig is the host's own, if it has one.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Server     string `json:"server"` // empty until the journal is first saved
	Made       bool   `json:"made"`
	// Pods holds the pods' names in the order of their indexes. It is set once all of them are ready.
	Pods []string `json:"pods,omitempty"`

	path string
}

func (h *host) readJournal(l *fleet.Lease) (*journal, error) {
	j := &journal{scope: h.scope(), path: filepath.Join(l.Dir, journalFile)}
	if err := store.ReadJSON(j.path, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return j, nil
}

func (j *journal) save() error {
	return store.WriteFile(j.path, func(w io.Writer) error { return store.EncodeJSON(w, j) })
}
