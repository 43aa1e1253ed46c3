package results

import (
	"path/filepath"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
)

// An Outcome is one line of outcomes.jsonl: all that is known of a repeat beside its records and its samples.
type Outcome struct {
	Repeat int `json:"repeat"` // from 0
	record.Outcome
	Shards *Shards `json:"shards,omitempty"`
	// Logged holds the times that the server's log gave for the measured requests, by the name of their figure.
	Logged   map[string][]float64 `json:"logged,omitempty"`
	Findings []Finding            `json:"findings,omitempty"`
}

// A Finding is a warning whose evidence is in no record, such as a server's exit or a lost shard.
type Finding struct {
	measure.Warning
	// Log names the file in the cell's folder that tells more. The fix is then to read it, wherever the folder is.
	Log string `json:"log,omitempty"`
}

// WarningAt returns the finding as a warning of the cell whose folder is at that path.
func (f Finding) WarningAt(cellDir string) measure.Warning {
	w := f.Warning
	if f.Log != "" {
		w.Fix = "See " + filepath.Join(cellDir, f.Log)
	}
	return w
}
