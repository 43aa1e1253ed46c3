// Package witness holds what the client measured against the server's own account of the same requests.
// The two are independent, so where they disagree beyond what is explained, one of them is wrong.
package witness

import (
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Fold takes a cell's records and samples, a repeat at a time.
// Records and samples may come from two goroutines, but all must have come before their repeat ends.
type Fold struct {
	spec measure.Spec

	// Of the current repeat.
	repeat        tally
	before, after *telemetry.Sample

	// heard has the repeats whose counters were read at both edges, and increase what those rose by.
	heard    tally
	increase map[string]float64
	mixed    bool // in some repeat the page was not one process's

	streams streams
	drafts  record.Drafts // as the measured replies gave them
	// synthetic says that some prompt was made up of random words.
	synthetic bool
}

// NewFold returns the fold of a cell that has no records yet.
func NewFold(spec measure.Spec) *Fold { return &Fold{spec: spec, increase: map[string]float64{}} }

// Record takes a request of the current repeat, which may be of the warm-up.
func (f *Fold) Record(r *record.Record) {
	f.repeat.add(r, f.spec.WorkloadOf(r))
	f.streams.add(r)
	f.synthetic = f.synthetic || r.AskedInput > 0
	if r.Drafts != nil && !r.Warmup && r.Error == "" {
		f.drafts.Accepted += r.Drafts.Accepted
		f.drafts.Proposed += r.Drafts.Proposed
		f.drafts.Steps += r.Drafts.Steps
	}
}

// Sample takes a telemetry sample of the current repeat.
func (f *Fold) Sample(s telemetry.Sample) {
	switch s.Edge {
	case telemetry.Before:
		f.before = &s
	case telemetry.After:
		f.after = &s
	}
}

// EndRepeat closes the current repeat.
func (f *Fold) EndRepeat() {
	f.streams.endRepeat()
	ours, before, after := f.repeat, f.before, f.after
	f.repeat, f.before, f.after = tally{}, nil, nil
	if before == nil || after == nil {
		return
	}
	increase, ok := telemetry.Increase(*before, *after)
	if !ok {
		f.mixed = true
		return
	}
	// The shard that reads the page may have finished before the others.
	ours.readEarly = after.At < ours.lastEnd
	f.heard.merge(ours)
	for name, value := range increase {
		f.increase[name] += value
	}
}

// A judge collects the warnings of one cell. docs/verdicts.md tabulates the thresholds.
type judge struct {
	*Fold
	result   *measure.Result
	sampled  telemetry.Summary
	account  Account
	warnings []measure.Warning

	oneReplica bool // the page is that of one replica among several
}

// Judge adds its warnings to the result, and returns the server's account, or nil where it gave none.
// It takes the server's figures out of sampled where they are not one process's.
func (f *Fold) Judge(result *measure.Result, sampled telemetry.Summary) *Account {
	if result.Requests.OK == 0 {
		return nil
	}
	j := &judge{Fold: f, result: result, sampled: sampled}
	if f.mixed {
		sampled.DropServer()
		j.warn("counters_partial", measure.Valid, replicaFix,
			"the server's counters are not those of one process, so they could not be checked: "+
				"it restarted, or a load balancer shows the pages of several replicas")
	} else if f.heard.ok > 0 {
		j.checkCounters()
	}
	j.checkKVCache()
	j.checkRunning()
	j.checkSpeculation()

	// What spoils the cell goes before the meter's warnings, and notes after them.
	for _, w := range slices.Backward(j.warnings) {
		if w.Verdict != measure.Valid {
			result.Warn(w)
		}
	}
	for _, w := range j.warnings {
		if w.Verdict == measure.Valid {
			result.Warnings = append(result.Warnings, w)
		}
	}
	if j.account == (Account{}) {
		return nil
	}
	return &j.account
}

func (j *judge) checkCounters() {
	j.fillCounts()
	j.fillTimes()
	if j.checkCounts() && j.heard.uncertain == 0 && !j.heard.readEarly {
		j.checkTimes()
	} else if !j.oneReplica {
		j.account.Outside = nil // The two sides timed different requests.
	}
	j.checkCache()
	j.checkCancelled()
	j.checkPreemptions()
}

func (j *judge) warn(code string, verdict measure.Verdict, fix, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	j.warnings = append(j.warnings, measure.Warning{Code: code, Verdict: verdict, Message: message, Fix: fix})
}
