package trial

import (
	"context"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// earlySamples come before the one of each second, so that a short cell is seen under load too.
var earlySamples = []time.Duration{125 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond}

// A sampler takes the telemetry of one repeat.
type sampler struct {
	sources []telemetry.Source
	page    telemetry.Source // nil where the server's counters are not read
	repeat  int
	sink    Sink
	shown   *Progress

	start    time.Time
	stop     func()
	expected float64 // the least that the server's counter of output tokens should reach
}

// newSampler reads the server's counters, so it must be called before the load starts.
func (s *LocalSender) newSampler(ctx context.Context, repeat Repeat, sink Sink, shown *Progress) *sampler {
	m := &sampler{repeat: repeat.Number, sink: sink, shown: shown, stop: func() {}}
	if !s.Cell.Telemetry {
		return m
	}
	m.sources = s.Sources
	if s.Metrics == nil {
		return m
	}
	m.sources = append(slices.Clone(s.Sources), telemetry.Periodic(s.Metrics))
	if values, _ := telemetry.ReadEdge(ctx, s.Metrics, 0); values != nil {
		m.page = s.Metrics
		m.expected = values[telemetry.OutputTokens]
		m.emit(telemetry.Sample{Edge: telemetry.Before, Values: values})
	}
	return m
}

func (m *sampler) emit(sample telemetry.Sample) {
	sample.Repeat = m.repeat
	m.sink.Sample(sample)
	m.shown.sample(sample)
}

// begin is called as the load starts, and does not wait.
func (m *sampler) begin(ctx context.Context, start time.Time) {
	m.start = start
	m.stop = telemetry.Watch(ctx, start, time.Second, m.sources, m.emit, earlySamples...)
}

func (m *sampler) add(r *record.Record) {
	if r.Error == "" && !r.Estimated {
		m.expected += float64(r.Output)
	}
}

// end takes the last sample, and then reads the server's counters again.
func (m *sampler) end(ctx context.Context) {
	m.stop()
	if m.page == nil || m.start.IsZero() {
		return
	}
	if values, at := telemetry.ReadEdge(ctx, m.page, m.expected); values != nil {
		m.emit(telemetry.Sample{Edge: telemetry.After, At: record.From(at.Sub(m.start)), Values: values})
	}
}
