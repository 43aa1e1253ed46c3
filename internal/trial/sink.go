package trial

import (
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Sink takes what a cell's repeats produce. Records come one at a time, and so do samples, but a record and a sample
// may come at once. All of a repeat's have come before it ends. An error stops the run.
type Sink interface {
	Record(*record.Record) error
	Sample(telemetry.Sample)
	EndRepeat(results.Outcome) error
}

// sinks gives everything to each of several sinks.
type sinks []Sink

func (all sinks) Record(r *record.Record) error {
	for _, sink := range all {
		if err := sink.Record(r); err != nil {
			return err
		}
	}
	return nil
}

func (all sinks) Sample(s telemetry.Sample) {
	for _, sink := range all {
		sink.Sample(s)
	}
}

func (all sinks) EndRepeat(o results.Outcome) error {
	for _, sink := range all {
		if err := sink.EndRepeat(o); err != nil {
			return err
		}
	}
	return nil
}
