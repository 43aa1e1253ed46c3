package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/store"
)

// A ledger is a host's leases in one run, as the disk has them.
type ledger struct {
	// Run is the id of the run, which its machines are tagged with.
	Run string `json:"run,omitempty"`
	// Lease is the one that is open, if any, and Began its start.
	Lease *Lease    `json:"lease"`
	Began time.Time `json:"began"`
	// Count is how many leases have been opened.
	Count int `json:"count"`
	// Spent is the time of the leases that have been closed.
	Spent time.Duration `json:"spent_ns"`

	path string
}

func readLedger(dir string) (*ledger, error) {
	l := &ledger{path: filepath.Join(dir, "lease.json")}
	err := store.ReadJSON(l.path, l)
	if errors.Is(err, store.ErrDamaged) {
		return nil, fmt.Errorf("%w\nIt may have named a machine that still runs. "+
			"Look with 'inferbench fleet ls', end any with 'inferbench fleet reap', and then delete the file", err)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return l, nil
}

func (l *ledger) save() error {
	return store.WriteFile(l.path, func(w io.Writer) error { return store.EncodeJSON(w, l) })
}

// open starts a lease for the task that has that number in the run.
func (l *ledger) open(run string, number int, t *Task) error {
	l.Run = run
	l.Count++
	l.Began = time.Now().UTC().Truncate(time.Second)
	l.Lease = &Lease{
		Run:           run,
		ID:            fmt.Sprintf("%s-%d-%d", run, number, l.Count),
		Host:          t.Plan.Name,
		Deadline:      l.Began.Add(t.Plan.Deadline),
		CollectWithin: t.Plan.CollectWithin,
		Shards:        t.Shards,
		Unused:        true,
	}
	return l.save()
}

func (l *ledger) setUnused(unused bool) error {
	l.Lease.Unused = unused
	return l.save()
}

func (l *ledger) close() error {
	// A machine ends itself at its deadline, so it has cost nothing since then.
	l.Spent += min(time.Since(l.Began), l.Lease.Deadline.Sub(l.Began))
	l.Lease = nil
	return l.save()
}

// Recorded returns the id of the run in a folder, as its hosts' ledgers give it, and its open leases' folders.
func Recorded(runDir string) (run string, leaseDirs []string) {
	for _, dir := range store.HostDirs(runDir) {
		l, err := readLedger(dir)
		if err != nil {
			continue
		}
		run = cmp.Or(run, l.Run)
		if l.Lease != nil {
			run = l.Lease.Run
			leaseDirs = append(leaseDirs, filepath.Join(dir, agent.LeaseDir))
		}
	}
	return run, leaseDirs
}

// Outstanding says which of the hosts of a run's folder still have a lease, if any do.
func Outstanding(runDir string) error {
	run, _ := Recorded(runDir)
	var hosts []string
	for _, dir := range store.HostDirs(runDir) {
		if l, err := readLedger(dir); err == nil && l.Lease != nil {
			hosts = append(hosts, l.Lease.Host)
		}
	}
	if hosts == nil {
		return nil
	}
	return fmt.Errorf("an earlier try may have left these running: %s\n"+
		"Resume it as it was, or end what it launched with: inferbench fleet reap --run %s",
		strings.Join(hosts, ", "), run)
}
