// Package trial measures one cell: it has each repeat sent, and keeps what comes of it in the cell's folder.
// It knows nothing of the order of cells, of resuming, or of any one engine.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/target"
)

// A Trial is one cell to measure.
type Trial struct {
	Cell plan.Cell
	// Number and Of place the cell among those that its machine runs, from 0.
	Number, Of int
}

// A Site is where the load comes from: this machine, or several that share it.
type Site interface {
	// Open makes the cell's server and workload ready. It returns a target.UnusableError for a server that cannot be
	// measured, and a WorkloadError for a workload that cannot be sent. Any other error ends the run.
	Open(ctx context.Context, t Trial, dirs target.Dirs) (Sender, error)
	// Gone reports whether the cell's server has stopped listening, and is not one that can be started again.
	Gone(ctx context.Context, cell plan.Cell) bool
}

// A Sender sends the repeats of one cell.
type Sender interface {
	Facts() Facts
	// Send sends one repeat, gives its records and samples to the sink, and returns its outcome.
	// Its error is the client's own, such as a full disk. A server's failures are records.
	Send(ctx context.Context, repeat Repeat, sink Sink) (results.Outcome, error)
	Close(ctx context.Context) error
}

// Facts are what is known of a cell once it has been opened.
type Facts struct {
	Server results.Server
	// Tokenizer names what counts the prompts' tokens.
	Tokenizer string
}

// A Repeat is one pass of a cell's load.
type Repeat struct {
	Number int    // from 0
	Salt   string // empty for none
	// Adjusted is what trial requests have shown. A LocalSender finds that out itself, unless it is a shard's.
	Adjusted Adjustments
	// Capped says that its requests count against a cap, so that none may go twice.
	Capped bool
}

// A WorkloadError says that a cell's workload cannot be sent.
type WorkloadError struct{ error }

// ErrInterrupted says that the run was stopped before a cell's load began, so that the cell has no result.
var ErrInterrupted = errors.New("interrupted before the load began")

// A Runner measures cells at one site, one after another.
type Runner struct {
	Site   Site
	Folder *store.Folder
	// Salt is the run's, for cells that do not fix their own.
	Salt   string
	Note   func(string)
	Judges *Judges
	// Check, if set, is shown each cell once it has been opened. Its error ends the run before any load is sent.
	Check func(plan.Cell, Facts) error

	// unusable holds, for each server that has turned out so, why it cannot be measured.
	unusable map[string]measure.Warning
	// capped says that a cell has reached the cap. What is left would buy the next one too few requests to measure.
	capped bool
}

// NewResult returns what is known of a cell before it runs.
func NewResult(cell plan.Cell) results.Cell {
	params := cell.Params()
	return results.Cell{
		Name:    cell.Name,
		ID:      params.ID(),
		Params:  params.Public(),
		Inputs:  cell.Digests,
		Method:  results.Method,
		Index:   cell.Index,
		Host:    cell.Host.Label(),
		Flags:   cell.Flags(),
		Dir:     store.CellDir(cell.Name, params.ID()),
		Started: Now(),
	}
}

// Now is the time as results hold it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// Run measures a cell, and writes all of its folder but the cell's own file.
// Its error is the client's own, such as a full disk. A server's failures are results.
func (r *Runner) Run(ctx context.Context, t Trial) (results.Cell, error) {
	result := NewResult(t.Cell)
	if err := r.Folder.ResetCell(result.Dir); err != nil {
		return result, err
	}
	if why, known := r.unusable[serverKey(t.Cell)]; known {
		result.Result = measure.NotRun(why)
		return result, nil
	}
	if r.capped && t.Cell.TokenPrice != (spend.Price{}) {
		result.Result = measure.NotRun(measure.Warning{Message: "the run had reached --max-usd", Fix: measure.CapFix})
		return result, nil
	}
	sender, err := r.Site.Open(ctx, t, target.Dirs{Run: r.Folder.Dir, Cell: result.Dir})
	if err != nil {
		why, err := r.whyNotOpened(ctx, t.Cell, result.Dir, err)
		result.Result = measure.NotRun(why)
		return result, err
	}
	err = r.measure(ctx, t.Cell, sender, &result)
	return result, errors.Join(err, sender.Close(ctx))
}

// whyNotOpened turns the error of opening a cell into a warning, where that is the cell's own failure.
func (r *Runner) whyNotOpened(ctx context.Context, cell plan.Cell, dir string, err error) (measure.Warning, error) {
	var why measure.Warning
	if failure, ok := errors.AsType[target.UnusableError](err); ok {
		why = failure.WarningAt(r.Folder.Path(dir))
		r.markUnusable(cell, why)
	} else if errors.As(err, new(WorkloadError)) {
		why = measure.Warning{Message: err.Error(), Fix: "Check the workload."}
	} else {
		return why, err
	}
	if ctx.Err() != nil {
		return why, ErrInterrupted
	}
	r.Note(cell.Name + " was not run")
	return why, nil
}

// serverKey includes the protocol, since a server may refuse one and take another.
func serverKey(cell plan.Cell) string { return target.ProcessKey(cell) + cell.Server.API }

func (r *Runner) markUnusable(cell plan.Cell, why measure.Warning) {
	if r.unusable == nil {
		r.unusable = map[string]measure.Warning{}
	}
	r.unusable[serverKey(cell)] = why
}

func (r *Runner) measure(ctx context.Context, cell plan.Cell, sender Sender, result *results.Cell) error {
	if err := r.begin(cell, sender.Facts(), result); err != nil {
		return err
	}
	spec := results.SpecOf(cell)
	files, err := r.Folder.CreateCellFiles(result.Dir, spec)
	if err != nil {
		return err
	}
	fold := replay.NewFold(spec)
	err = sendRepeats(ctx, cell, result.Salt, r.grading(sender, cell, result.Dir), sinks{fold, files})
	if err := errors.Join(err, files.Close()); err != nil {
		return err
	}
	if dir := r.Folder.Path(result.Dir); store.Has(dir, store.GradesFile) {
		// The grades came after their records, so only the folder has the two together.
		fold, err = replay.Folder(dir, spec)
		if err != nil {
			return err
		}
	}
	return r.finish(cell, fold, result)
}

// begin notes what is known of a cell once it has been opened, before its first repeat.
func (r *Runner) begin(cell plan.Cell, facts Facts, result *results.Cell) error {
	if r.Check != nil {
		if err := r.Check(cell, facts); err != nil {
			return err
		}
	}
	result.Server = facts.Server
	result.Tokenizer = facts.Tokenizer
	result.Salt = cmp.Or(cell.Salt, r.Salt)
	result.Started = Now()
	return nil
}

// finish works out the result of a cell, once the fold has taken its last repeat.
func (r *Runner) finish(cell plan.Cell, fold *replay.Fold, result *results.Cell) error {
	fold.Fill(result, r.Folder.Dir)
	r.capped = r.capped || result.HasWarning("spending_cap")
	if refusal := fold.Meter().Refusal(); refusal.Class() == record.Denied {
		const message = "the server refused every request of an earlier cell"
		r.markUnusable(cell, measure.Warning{Message: message, Fix: refusal.Fix()})
	}
	return r.Folder.SaveCompactJSON(filepath.Join(result.Dir, store.DetailFile), fold.Meter().Detail())
}

func sendRepeats(ctx context.Context, cell plan.Cell, salt string, sender Sender, sink Sink) error {
	for number := range cell.Repeat {
		outcome, err := sendRepeat(ctx, repeatOf(cell, salt, number), sender, sink)
		if err != nil || outcome.CutShort() {
			return err
		}
	}
	return nil
}

// sendRepeat is the path of every repeat, whether its cell is interleaved or not.
func sendRepeat(ctx context.Context, repeat Repeat, sender Sender, sink Sink) (results.Outcome, error) {
	outcome, err := sender.Send(ctx, repeat, sink)
	if err != nil {
		return outcome, err
	}
	outcome.Repeat = repeat.Number
	return outcome, sink.EndRepeat(outcome)
}

// repeatOf gives each repeat of each cell a salt of its own, so that none is served from another's cache.
func repeatOf(cell plan.Cell, salt string, number int) Repeat {
	if salt == plan.SaltOff {
		return Repeat{Number: number}
	}
	return Repeat{Number: number, Salt: fmt.Sprintf("%s/%s/%d", salt, cell.Params().ID(), number)}
}
