package target

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/torchserve"
)

// loggedFigures are the metrics of TorchServe's log that become figures of a cell's telemetry.
var loggedFigures = map[string]string{
	torchserve.QueueTime:      telemetry.QueueMS,
	torchserve.HandlerTime:    telemetry.HandlerMS,
	torchserve.PredictionTime: telemetry.PredictionMS,
}

// loggedTorchServe is a TorchServe whose log we can read. It keeps the events of the measured parts.
type loggedTorchServe struct {
	*torchServe
	tail   *torchserve.Tail
	kept   *store.Log
	recent telemetry.Events // for the samples

	mu       sync.Mutex
	repeat   int
	measured map[string][]float64 // nil outside a measured part
}

// followLog closes t if it fails.
func followLog(ctx context.Context, t *torchServe, path string, s plan.Server, dirs Dirs) (Target, error) {
	logged := &loggedTorchServe{torchServe: t}
	var err error
	logged.tail, err = torchserve.Follow(path, s.Path, logged.add)
	if err != nil {
		return nil, errors.Join(err, t.Close(ctx))
	}
	logged.kept, err = store.OpenLog(dirs.inCell(torchserve.EventsFile))
	if err != nil {
		return nil, errors.Join(err, logged.tail.Close(), t.Close(ctx))
	}
	return logged, nil
}

func (t *loggedTorchServe) add(e torchserve.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.measured == nil {
		return
	}
	e.Repeat = t.repeat
	_ = t.kept.Append(e) // Close returns its error.
	if figure, shown := loggedFigures[e.Name]; shown {
		t.recent.Add(figure, e.Value)
		t.measured[figure] = append(t.measured[figure], e.Value)
	}
}

func (t *loggedTorchServe) Sources() []telemetry.Source {
	return []telemetry.Source{t.recent.Source(func() { t.tail.Read() })}
}

func (t *loggedTorchServe) BeginMeasured(ctx context.Context, repeat, warmups int) {
	t.tail.Settle(ctx, warmups)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.repeat = repeat
	t.measured = map[string][]float64{}
}

func (t *loggedTorchServe) EndMeasured(ctx context.Context, sent, answered int, outcome *results.Outcome) {
	logged := t.tail.Settle(ctx, answered)
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome.Logged = t.measured
	t.measured = nil

	// A workflow's request passes through several queues, and is logged at each.
	tooMany := logged > sent && !t.workflow
	if outcome.CutShort() || logged >= answered && !tooMany {
		return
	}
	outcome.Findings = append(outcome.Findings, results.Finding{Warning: measure.Warning{
		Code:    "metrics_log",
		Verdict: measure.Valid,
		Message: fmt.Sprintf("the server's log has the queue times of %d requests, and it answered %d of ours",
			logged, answered),
		Fix: "The server's own times describe those in its log. " +
			"Check that it logs its metrics there, and has no other clients.",
	}})
}

func (t *loggedTorchServe) Close(ctx context.Context) error {
	return errors.Join(t.tail.Close(), t.kept.Close(), t.torchServe.Close(ctx))
}
