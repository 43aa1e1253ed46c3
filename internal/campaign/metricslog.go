package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/torchserve"
)

var loggedFigures = map[string]string{
	torchserve.QueueTime: telemetry.QueueMS, torchserve.HandlerTime: telemetry.HandlerMS, torchserve.PredictionTime: telemetry.PredictionMS,
}

// A metricsLog follows TorchServe's log through a cell, and keeps the events of its measured part.
type metricsLog struct {
	tail   *torchserve.Tail
	kept   *store.Log
	events telemetry.Events

	repeat           atomic.Int64 // the one being measured, or -1
	answered, logged int          // measured requests, by our count and by the log's
	succeeded        int          // requests of the phase that is running
}

// followLog returns nil where the cell has no such log.
func (t *trial) followLog(cellDir string) (*metricsLog, error) {
	s := t.cell.Server
	path := t.book.folder.Path(store.ServerLog)
	if s.TorchServe.MetricsLog != "" {
		path = t.cell.Path(s.TorchServe.MetricsLog)
	} else if s.Engine != "torchserve" {
		return nil, nil
	}
	m := &metricsLog{}
	m.repeat.Store(-1)
	var err error
	if m.tail, err = torchserve.Follow(path, s.Path, m.add); err != nil {
		return nil, err
	}
	if m.kept, err = t.book.folder.CreateLog(cellDir, torchserve.EventsFile); err != nil {
		return nil, errors.Join(err, m.tail.Close())
	}
	return m, nil
}

func (m *metricsLog) add(e torchserve.Event) {
	if e.Repeat = int(m.repeat.Load()); e.Repeat < 0 {
		return
	}
	_ = m.kept.Append(e) // Close returns its error
	if figure, shown := loggedFigures[e.Name]; shown {
		m.events.Add(figure, e.Value)
	}
}

// attend makes the job pause after its warm-up: the log does not say which request a line is of,
// and a batch could hold both kinds. The caller must call end once the job has run.
func (m *metricsLog) attend(ctx context.Context, job *load.Job, repeat int) (end func()) {
	m.succeeded = 0
	job.Pause = func() {
		m.tail.Settle(ctx, m.succeeded)
		m.succeeded = 0
		m.repeat.Store(int64(repeat))
	}
	return func() {
		if m.repeat.Load() >= 0 {
			answered := m.succeeded
			m.answered, m.logged = m.answered+answered, m.logged+m.tail.Settle(ctx, answered)
			m.repeat.Store(-1)
		}
	}
}

func (m *metricsLog) source() telemetry.Source { return m.events.Source(func() { m.tail.Read() }) }

func (m *metricsLog) conclude(result *results.Cell, workflow bool) {
	result.Telemetry = m.events.AddTo(result.Telemetry)
	// A workflow's request passes through several queues.
	extra := m.logged > result.Requests.Sent && !workflow
	if result.Finished && (m.logged < m.answered || extra) {
		result.Warn(measure.Warning{
			Code: "metrics_log", Verdict: measure.Valid,
			Message: fmt.Sprintf("the server's log has the queue times of %d requests, and it answered %d of ours", m.logged, m.answered),
			Fix:     "The server's own times describe those in its log. Check that it logs its metrics there, and has no other clients.",
		})
	}
}

func (m *metricsLog) close() error { return errors.Join(m.tail.Close(), m.kept.Close()) }
