package campaign

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

// A ProgressFile keeps a remote host's latest status where its operator looks for it.
// The run does not depend on the file, so its errors are dropped.
type ProgressFile string

// NewProgressFile takes the job's folder, and removes what a process that was killed has left there.
func NewProgressFile(dir string) ProgressFile {
	path := filepath.Join(dir, agent.ProgressFile)
	_ = os.Remove(path)
	return ProgressFile(path)
}

// Status replaces the file. It does not wait for the disk, which the load's records need.
func (p ProgressFile) Status(s trial.Status) {
	text, _ := json.Marshal(s)
	partial := string(p) + ".partial"
	if err := os.WriteFile(partial, text, 0o600); err == nil {
		_ = os.Rename(partial, string(p))
	}
}

// Finished does nothing, since the operator fetches the results.
func (ProgressFile) Finished(results.Cell) {}

// showProgress takes the text of a host's ProgressFile, and reports whether the host is sending load.
func (d *delegation) showProgress(text json.RawMessage) bool {
	var status trial.Status
	if err := json.Unmarshal(text, &status); err != nil {
		return false
	}
	status.Host = d.Plan.Name
	d.recorder.watcher.Status(status)
	return !status.Ended
}
