package html

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/term"
)

// A detail is what a cell's folder adds to its results.
type detail struct {
	Detail *measure.Detail `json:"detail,omitzero"`
	// Telemetry has an entry for each of the first few repeats.
	Telemetry []readings `json:"telemetry,omitzero"`
	// Unread says which files are damaged. The cell's figures do not depend on them.
	Unread []string `json:"unread,omitzero"`
}

// readings are one repeat's telemetry, thinned.
type readings struct {
	AtS    []float64 `json:"at_s,omitzero"`
	Curves []curve   `json:"curves,omitzero"`
	// Merged is the number of samples that each point is the mean of.
	Merged int `json:"merged"`
}

type curve struct {
	Title  string     `json:"title"`
	Unit   string     `json:"unit"`
	Values []*float64 `json:"values"`
}

const (
	// telemetryPoints are shared among a cell's repeats, so that a report's size does not grow with its length.
	telemetryPoints = 100
	maxRepeats      = 5
)

func readDetail(dir string) detail {
	var d detail
	// Another tool's result is a file, and a cell that never ran may have no folder.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return d
	}
	var err error
	d.Detail, err = readDistributions(filepath.Join(dir, store.DetailFile))
	d.noteUnread(store.DetailFile, err)
	d.Telemetry, err = readTelemetry(filepath.Join(dir, store.TelemetryFile))
	d.noteUnread(store.TelemetryFile, err)
	return d
}

// noteUnread leaves out the error's own text, which would put a local path in a file that is made to be shared.
func (d *detail) noteUnread(name string, err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.Unread = append(d.Unread, name+" is cut off, damaged or unreadable, so its charts are left out.")
	}
}

func readDistributions(path string) (*measure.Detail, error) {
	var found measure.Detail
	if err := store.ReadJSON(path, &found); err != nil {
		return nil, err
	}
	return &found, nil
}

func readTelemetry(path string) ([]readings, error) {
	var repeats [maxRepeats][]telemetry.Sample
	count := 0
	err := store.ReadLog(path, func(s *telemetry.Sample) {
		if s.Edge == "" && s.Repeat >= 0 && s.Repeat < maxRepeats {
			repeats[s.Repeat] = append(repeats[s.Repeat], *s)
			count = max(count, s.Repeat+1)
		}
	})
	if err != nil {
		return nil, err
	}
	var thinned []readings
	for _, samples := range repeats[:count] {
		thinned = append(thinned, thin(samples, telemetryPoints/count))
	}
	return thinned, nil
}

// thin averages neighbouring samples into at most that many points.
// A figure that none of a point's samples has is null, never 0.
func thin(samples []telemetry.Sample, points int) readings {
	r := readings{Merged: max(1, (len(samples)+points-1)/points)}
	names := map[string]bool{}
	for _, s := range samples {
		for name := range s.Values {
			names[name] = true
		}
	}
	groups := slices.Collect(slices.Chunk(samples, r.Merged))
	for _, group := range groups {
		at := meanOf(group, func(s telemetry.Sample) (float64, bool) { return float64(s.At) / 1e6, true })
		r.AtS = append(r.AtS, *at)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		c := curve{Title: telemetry.Title(name), Unit: telemetry.Unit(name)}
		for _, group := range groups {
			c.Values = append(c.Values, meanOf(group, func(s telemetry.Sample) (float64, bool) {
				v, ok := s.Values[name]
				return v, ok
			}))
		}
		r.Curves = append(r.Curves, c)
	}
	return r
}

func meanOf(samples []telemetry.Sample, of func(telemetry.Sample) (float64, bool)) *float64 {
	var mean, n float64
	for _, s := range samples {
		if v, ok := of(s); ok {
			n++
			mean += (v - mean) / n
		}
	}
	if n == 0 {
		return nil
	}
	return new(term.Round(mean, 3))
}
