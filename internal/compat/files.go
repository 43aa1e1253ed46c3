package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// A Config is another tool's kind of file, which 'run' and 'plan' read too.
type Config struct {
	// Key tells these files from others: each of them has it at its top level, and no other kind of config does.
	Key  string
	Read func(context.Context, File) (*plan.Plan, error)
}

// A File is a config to read.
type File struct {
	Path string
	// Placeholders are the values of -A.
	Placeholders map[string]string
	// ToRun says that the plan will be run. Otherwise reading it may need no network, GPU, dataset or credentials.
	ToRun bool
	Log   io.Writer // for warnings
	// Then registers a function that writes the tool's own files once the plan has run.
	Then func(func(*Run) error)
}

// JSONReader returns a reader that hands read only the JSON files that have the key, a regular expression, in
// their first 4 KiB.
// It looks at the text without parsing it, so that a truncated file is reported as an error,
// and is not passed over as another tool's.
func JSONReader(key string, read archive.Reader) archive.Reader {
	marker := regexp.MustCompile(`^\s*\{(?s:.*)"` + key + `"\s*:`)
	return func(path string) ([]*results.Results, error) {
		ext := strings.ToLower(filepath.Ext(path))
		if ext != ".json" && ext != ".jsonl" {
			return nil, nil
		}
		file, err := textfile.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		start, err := io.ReadAll(io.LimitReader(file, 4<<10))
		if err != nil {
			return nil, err
		}
		isNative := bytes.Contains(start, []byte(`"schema":`)) // as in inferbench's own results.json
		if isNative || !marker.Match(start) {
			return nil, nil
		}
		return read(path)
	}
}

// WrittenAt returns when a file was written, or the zero time if that is unknown. It stands in for a date that the
// file lacks, since runs are put in order by their starts.
func WrittenAt(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// ResultOf returns the result of a cell that another tool's file describes: one repeat, valid until it is warned of.
func ResultOf(figures measure.Figures) measure.Result {
	return measure.Result{
		Verdict:  measure.Valid,
		Warnings: []measure.Warning{},
		Figures:  figures,
		Repeats:  []measure.Figures{figures},
	}
}

// Warn adds a warning to the result of another tool's cell.
func Warn(r *measure.Result, w measure.Warning) {
	r.Verdict = r.Verdict.Worse(w.Verdict)
	r.Warnings = append(r.Warnings, w)
}

// WarnOfFailures makes a cell with failures suspect, or invalid if they are more than 5% of its requests.
func WarnOfFailures(r *measure.Result) {
	sent, failed := r.Requests.Sent, r.Requests.Failed
	w := measure.Warning{
		Code:    "requests_failed",
		Verdict: measure.Suspect,
		Message: fmt.Sprintf("%d of %d requests did not complete", sent-r.Requests.OK, sent),
		Fix:     "Run it again.",
	}
	noneEnded := sent > 0 && r.Requests.OK == 0
	if failed*20 > sent || noneEnded {
		w.Verdict = measure.Invalid
	}
	if failed > 0 || noneEnded {
		Warn(r, w)
	}
}

// CheckWritable makes each folder, and checks that a file can be written in it.
// A drop-in calls it to find out before the load, and not after it, that its files have nowhere to go.
func CheckWritable(dirs ...string) error {
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		probe, err := os.CreateTemp(dir, ".probe")
		if err != nil {
			return err
		}
		if err := errors.Join(probe.Close(), os.Remove(probe.Name())); err != nil {
			return err
		}
	}
	return nil
}
