// Package replay works out a cell's result from what its folder holds. A cell that is being measured passes through
// the same Fold as one that is read back, so the two results cannot differ.
package replay

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/witness"
)

// A Fold takes a cell's records, samples and outcomes, a repeat at a time, and gives its result.
// Records and samples may come from two goroutines, but all must have come before their repeat ends.
type Fold struct {
	spec    measure.Spec
	meter   *measure.Meter
	samples telemetry.Fold
	logged  telemetry.Events
	witness *witness.Fold

	warmedUp bool // the current repeat has had a warm-up

	repeats  int
	cutShort bool
	spentUSD float64
	shards   *results.Shards
	findings []results.Finding
}

// NewFold returns the fold of a cell that has no records yet.
func NewFold(spec measure.Spec) *Fold {
	return &Fold{spec: spec, meter: measure.New(spec), witness: witness.NewFold(spec)}
}

// Meter returns what has measured the records, for figures that a result does not hold.
func (f *Fold) Meter() *measure.Meter { return f.meter }

// Record takes a request of the current repeat. It never fails.
func (f *Fold) Record(r *record.Record) error {
	f.meter.Add(r)
	f.witness.Record(r)
	f.warmedUp = f.warmedUp || r.Warmup
	return nil
}

// Sample takes a telemetry sample of the current repeat.
func (f *Fold) Sample(s telemetry.Sample) {
	f.samples.Add(s)
	f.witness.Sample(s)
}

// EndRepeat closes the current repeat. It never fails.
func (f *Fold) EndRepeat(o results.Outcome) error {
	from, to := f.meter.Span()
	f.meter.EndRepeat(o.Outcome)
	incidents := f.meter.LatestIncidents()
	for i := range incidents {
		incidents[i].Telemetry = f.samples.During(incidents[i].Span())
	}
	f.samples.EndRepeat(from, to, f.warmedUp)
	f.warmedUp = false
	f.witness.EndRepeat()
	f.repeats++
	f.spentUSD += o.Spent.USD
	f.cutShort = f.cutShort || o.CutShort()
	if o.Shards != nil && (f.shards == nil || o.Shards.SkewMS > f.shards.SkewMS) {
		f.shards = o.Shards
	}
	for name, values := range o.Logged {
		for _, value := range values {
			f.logged.Add(name, value)
		}
	}
	for _, finding := range o.Findings {
		f.addFinding(finding)
	}
	return nil
}

// addFinding keeps the first finding of each code and verdict.
func (f *Fold) addFinding(finding results.Finding) {
	same := func(other results.Finding) bool {
		return other.Code == finding.Code && other.Verdict == finding.Verdict
	}
	if !slices.ContainsFunc(f.findings, same) {
		f.findings = append(f.findings, finding)
	}
}

// Fill sets everything in the cell that was measured. The cell's folder is below runDir.
func (f *Fold) Fill(cell *results.Cell, runDir string) {
	cell.Result = f.meter.Result()
	cell.Shards = f.shards
	cell.SpentUSD = f.spentUSD
	cell.Telemetry = f.logged.AddTo(f.samples.Summary())
	cell.Account = f.witness.Judge(&cell.Result, cell.Telemetry)
	cell.JoulesPerOutputToken = joulesPerToken(cell)
	warnOfSkew(cell)
	for _, finding := range f.findings {
		cell.Warn(finding.WarningAt(filepath.Join(runDir, cell.Dir)))
	}
	cell.Finished = f.finished(cell)
}

func joulesPerToken(cell *results.Cell) *float64 {
	watts, tokens := cell.Telemetry["gpu_watts"].Mean, cell.Throughput.Output
	if watts == nil || tokens == nil || *tokens <= 0 {
		return nil
	}
	return new(*watts / *tokens)
}

func warnOfSkew(cell *results.Cell) {
	if cell.Shards == nil || cell.DurationS == nil {
		return
	}
	repeatMS := 1e3 * *cell.DurationS / float64(len(cell.Repeats))
	if cell.Shards.SkewMS <= 0.01*repeatMS {
		return
	}
	cell.Warn(measure.Warning{
		Code:    "shard_skew",
		Verdict: measure.Suspect,
		Message: fmt.Sprintf(
			"the shards started up to %.0f ms apart, which is over 1%% of a repeat and blurs its throughput",
			cell.Shards.SkewMS),
		Fix: "Run the cell for longer.",
	})
}

// finished reports whether a resumed run may keep the cell. What the server never answered may go better next time.
func (f *Fold) finished(cell *results.Cell) bool {
	invalid := func(found results.Finding) bool { return found.Verdict == measure.Invalid }
	spoilt := slices.ContainsFunc(f.findings, invalid)
	answered := cell.Requests.OK > 0 && !cell.FailedWith(record.Connect)
	return f.repeats == f.spec.Repeats && !f.cutShort && !spoilt && answered
}
