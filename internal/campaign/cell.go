package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// newResult returns what is known of a cell before it runs.
func newResult(cell plan.Cell) results.Cell {
	params := cell.Params()
	return results.Cell{
		Name: cell.Name, ID: params.ID(), Params: params, Host: cell.Host.Label(), Flags: cell.Flags(),
		Dir: store.CellDir(cell.Name, params.ID()), Started: now(),
	}
}

// runCell measures one cell. Its error is the client's own, such as a full disk; a server's failures are results.
// Interrupted before its load, a cell has no verdict.
func (c *Campaign) runCell(ctx context.Context, cell plan.Cell, at place) (results.Cell, error) {
	result := newResult(cell)
	if err := c.book.folder.ResetCell(result.Dir); err != nil {
		return result, err
	}
	if why, broken := c.broken[processKey(cell)+cell.Server.API]; broken {
		result.Result = measure.NotRun(why)
		return result, nil
	}
	t := trial{Campaign: c, cell: cell, at: at}
	if c.crowd != nil {
		return c.crowd.runCell(ctx, &t, result)
	}
	var err error
	if err := c.clearFor(cell); err != nil {
		return result, err
	}
	defer c.leave(ctx)
	if t.target, result.Server, err = c.connect(ctx, cell); err != nil {
		why := measure.Warning{Message: "the server did not start: " + err.Error(), Fix: "See " + c.book.folder.Path(result.Dir, store.ServerLog)}
		if !cell.Server.Managed() {
			why = measure.Warning{Message: err.Error(), Fix: "See the server's log."}
		} else if c.engine != nil {
			why.Fix = "See " + c.book.folder.Path(result.Dir, c.engine.telling())
		}
		result.Result, c.broken[processKey(cell)+cell.Server.API] = measure.NotRun(why), why
	} else if t.supply, err = c.supplies.open(ctx, cell, t.target); err != nil {
		result.Result = measure.NotRun(measure.Warning{Message: err.Error(), Fix: "Check the workload."})
	} else if err = t.run(ctx, &result); err != nil {
		return result, err
	}
	if err != nil && ctx.Err() != nil {
		result.Verdict = ""
	} else if err != nil {
		c.Watcher.Note(cell.Name + " was not run")
	}
	return result, c.keepLog(result.Dir)
}

// A trial is a cell whose server and workload are ready.
type trial struct {
	*Campaign
	cell   plan.Cell
	at     place
	target *target
	supply supply

	meter            *measure.Meter
	fold             telemetry.Fold
	records, samples *store.Log
	log              *metricsLog // nil for most servers
}

func (t *trial) run(ctx context.Context, result *results.Cell) (err error) {
	result.Tokenizer, result.Salt, result.Started = t.supply.tokenizer.name, cmp.Or(t.cell.Salt, t.salt), now()
	if t.records, err = t.book.folder.CreateLog(result.Dir, store.RecordsFile); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, t.records.Close()) }()
	if t.samples, err = t.book.folder.CreateLog(result.Dir, store.TelemetryFile); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, t.samples.Close()) }()
	if t.log, err = t.followLog(result.Dir); err != nil {
		return err
	} else if t.log != nil {
		defer func() { err = cmp.Or(err, t.log.close()) }()
	}

	t.meter = measure.New(results.SpecOf(t.cell))
	result.Finished = true
	for repeat := 0; repeat < t.cell.Repeat && result.Finished; repeat++ {
		var salt string
		if result.Salt != plan.SaltOff {
			salt = fmt.Sprintf("%s/%s/%d", result.Salt, result.ID, repeat)
		}
		outcome, err := t.repeat(ctx, repeat, salt)
		if err != nil {
			return err
		}
		t.fold.EndRepeat(t.meter.Span())
		t.meter.EndRepeat(outcome)
		result.Finished = !outcome.Interrupted && outcome.Stopped == ""
	}
	t.conclude(result)
	detail, err := json.Marshal(t.meter.Detail())
	return cmp.Or(err, t.book.folder.Save(filepath.Join(result.Dir, store.DetailFile), detail))
}

func (t *trial) conclude(result *results.Cell) {
	result.Result, result.Telemetry = t.meter.Result(), t.fold.Summary()
	if t.log != nil {
		t.log.conclude(result, strings.HasPrefix(t.cell.Server.Path, "/wfpredict/"))
	}
	if watts, tokens := result.Telemetry["gpu_watts"].Mean, result.Throughput.Output; watts != nil && tokens != nil && *tokens > 0 {
		result.JoulesPerOutputToken = new(*watts / *tokens)
	}
	if t.engine != nil {
		if err := t.engine.Died(); err != nil {
			result.Finished = false
			result.Warn(measure.Warning{Code: "server_died", Verdict: measure.Invalid, Message: err.Error(), Fix: "See " + t.book.folder.Path(result.Dir, t.engine.telling())})
		}
	}
	// What the server never answered may go better next time.
	if result.Requests.OK == 0 || slices.ContainsFunc(result.Errors, func(e measure.ErrorKind) bool { return e.Kind == record.Connect }) {
		result.Finished = false
	}
	if refusal := t.meter.Refusal(); refusal.Class() == record.Denied {
		t.broken[processKey(t.cell)+t.cell.Server.API] = measure.Warning{Message: "the server refused every request of an earlier cell", Fix: refusal.Fix()}
	}
}

func (t *trial) repeat(ctx context.Context, repeat int, salt string) (record.Outcome, error) {
	if t.crowd != nil {
		return t.crowd.repeat(ctx, t, repeat, salt)
	}
	job, release, err := t.job(ctx, t.cell, t.target, t.supply, salt)
	defer release()
	if ctx.Err() != nil {
		return record.Outcome{Interrupted: true}, nil
	} else if err != nil {
		return record.Outcome{}, err
	}
	stopSampling := func() {}
	defer func() { stopSampling() }()
	sources := t.sources()
	job.Started = func(start time.Time) {
		stopSampling = telemetry.Watch(ctx, start, time.Second, sources, func(s telemetry.Sample) {
			s.Repeat = repeat
			t.fold.Add(s)
			_ = t.samples.Append(s) // Close returns its error
		})
	}
	p := &Progress{Cell: t.cell, Index: t.at.number, Of: len(t.cells), Repeat: repeat, began: time.Now()}
	defer t.Watcher.Watch(p)()
	if t.log != nil {
		defer t.log.attend(ctx, &job, repeat)()
	}
	return load.Run(ctx, job, &p.gauges, func(r *record.Record) error {
		r.Repeat = repeat
		p.add(r)
		if t.log != nil && r.Error == "" {
			t.log.succeeded++
		}
		t.meter.Add(r)
		return t.records.Append(r)
	})
}

// sources leaves this machine out where the server is on another.
func (t *trial) sources() (all []telemetry.Source) {
	if !t.cell.Telemetry {
		return nil
	}
	if t.log != nil {
		all = append(all, t.log.source())
	} else if t.cell.Server.PostPath() != "" && !t.cell.Server.IsTorchServe() && t.target.others == nil { // one copy's would pass for the whole
		all = append(all, telemetry.Server(func(ctx context.Context) ([]byte, error) { return t.target.ask(ctx, "/metrics", nil) }))
	}
	if !t.target.local() {
		return all
	}
	if gpus := t.gpusUsed(t.cell.Server); len(gpus) > 0 {
		all = append(all, telemetry.Cards(gpus))
	}
	return append(all, telemetry.Host())
}
