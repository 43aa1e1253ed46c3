package ec2

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/inferbench/inferbench/internal/store"
)

// A journal says what was asked of EC2 for one lease. It is written before each request that makes something.
type journal struct {
	Region string `json:"region"`
	// Account owns the subnet. Under another account's credentials, all of the lease would seem gone.
	Account string `json:"account,omitempty"`
	// Admitted holds the ranges that our group is open to, or may be.
	Admitted []netip.Prefix `json:"admitted,omitempty"`
	User     string         `json:"user"` // the image's default user
	// Asked holds a request for each kind of resource that exists, or may exist.
	Asked map[string]*request `json:"asked"`
	// Launches counts the client tokens that are used up.
	Launches int  `json:"launches"`
	Released bool `json:"released"`

	path string
}

// A request is the record of asking EC2 to make one resource. A nil one means that nothing was asked for.
type request struct {
	At time.Time `json:"at"`
	ID string    `json:"id,omitempty"` // once EC2 has told it
	// Seen says that a search has found it, so that it is no longer too new to show.
	Seen bool `json:"seen,omitempty"`
}

func (r *request) hasID() bool { return r != nil && r.ID != "" }

// mayStillAppear reports whether what was asked for may yet show up.
func (r *request) mayStillAppear(kind string) bool {
	if r == nil || r.Seen {
		return false
	}
	if kind == kindInstance && r.ID != "" {
		return time.Since(r.At) < retryWindow
	}
	return time.Since(r.At) < settleTime
}

func readJournal(dir string) (*journal, error) {
	j := &journal{Asked: map[string]*request{}, path: filepath.Join(dir, "ec2.json")}
	if err := store.ReadJSON(j.path, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return j, fmt.Errorf("read the journal: %w", err)
	}
	return j, nil
}

func (j *journal) save() error {
	if err := store.WriteFile(j.path, func(w io.Writer) error { return store.EncodeJSON(w, j) }); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

// create records a request, makes it, and records what came of it.
func (j *journal) create(kind string, ask func() (id string, err error)) (string, error) {
	before := j.Asked[kind]
	j.Asked[kind] = &request{At: time.Now()}
	if err := j.save(); err != nil {
		return "", err
	}
	id, err := ask()
	j.Asked[kind].ID = id
	j.Asked[kind].At = time.Now()
	if err != nil && !mayHaveWorked(err) {
		j.Asked[kind] = before // EC2 refused this request, so it made nothing
	}
	saveErr := j.save()
	return id, errors.Join(err, saveErr)
}

// markSeen records that a search found the resources.
func (j *journal) markSeen(found []resource) {
	for _, r := range found {
		j.Asked[r.Kind] = &request{ID: r.ID, Seen: true}
	}
}
