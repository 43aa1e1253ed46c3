package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// An engine is the processes of a managed server: one for each of its copies.
type engine struct {
	key     string
	copies  []*process
	ready   bool // All copies have started.
	startup time.Duration
	gpus    []telemetry.GPU   // those that it runs on
	notes   []results.Finding // for each of its cells
}

// A process is one copy of an engine.
type process struct {
	*server.Server // nil if it did not start
	index          int
	log            string // the path of its whole log, in the run's folder
	copied         int64  // how much of that log has gone to cells
	failed         bool   // It did not start, by its own fault.
}

func newEngine(cell plan.Cell, runDir string) *engine {
	e := &engine{key: ProcessKey(cell)}
	for i := range max(1, int(cell.Server.Copies)) {
		name := store.ServerLog
		if i > 0 {
			name = fmt.Sprintf("server-%d.log", i+1)
		}
		e.copies = append(e.copies, &process{index: i, log: filepath.Join(runDir, name)})
	}
	return e
}

// serves reports whether the engine is of use to the cell.
func (e *engine) serves(cell plan.Cell) bool {
	return e.key == ProcessKey(cell) && e.ready
}

// probe asks every copy for its health.
func (e *engine) probe(ctx context.Context) error {
	return inParallel(e.copies, func(p *process) error { return p.Probe(ctx) })
}

// start starts the first copy alone, so that a model is downloaded once, and then the rest together.
func (e *engine) start(ctx context.Context, spec server.Spec) error {
	for _, p := range e.copies {
		_ = os.Remove(p.log) // A run that was killed may have left one.
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	startCopy := func(p *process) error {
		own := spec
		own.Copy = p.index
		own.Log = p.log
		var err error
		p.Server, err = server.Start(ctx, own)
		if err != nil {
			p.failed = ctx.Err() == nil
			giveUp(e.nameCopy(p, err))
		}
		return err
	}
	began := time.Now()
	for _, group := range [][]*process{e.copies[:1], e.copies[1:]} {
		if err := inParallel(group, startCopy); err != nil {
			return context.Cause(ctx)
		}
	}
	e.ready = true
	e.startup = time.Since(began)
	if len(e.copies) == 1 {
		e.startup = e.copies[0].Startup
	}
	return nil
}

// nameCopy says which copy an error is of, where there are several.
func (e *engine) nameCopy(p *process, err error) error {
	if len(e.copies) == 1 {
		return err
	}
	return fmt.Errorf("copy %d of %d: %w", p.index+1, len(e.copies), err)
}

func (p *process) died() bool { return p.Server != nil && p.Died() != nil }

// died is nil unless a copy has ended by itself, or a probe has found it dead.
func (e *engine) died() error {
	for _, p := range e.copies {
		if p.died() {
			return e.nameCopy(p, p.Died())
		}
	}
	return nil
}

// logOfFailure returns the name of the log that says what went wrong.
func (e *engine) logOfFailure() string {
	for _, p := range e.copies {
		if p.failed || p.died() {
			return filepath.Base(p.log)
		}
	}
	return store.ServerLog
}

// copyLogs gives a cell what its server has written since the cell before.
func (e *engine) copyLogs(dirs Dirs) error {
	var errs []error
	for _, p := range e.copies {
		errs = append(errs, p.copyLog(dirs.inCell(filepath.Base(p.log))))
	}
	return errors.Join(errs...)
}

func (p *process) copyLog(to string) error {
	log, err := os.Open(p.log)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	part, err := store.OpenToAppend(to) // An interleaved cell has its earlier repeats' part there.
	if err != nil {
		return err
	}
	n, err := io.Copy(part, io.NewSectionReader(log, p.copied, math.MaxInt64-p.copied))
	p.copied += n
	return errors.Join(err, part.Close())
}

func (e *engine) stop() error { return inParallel(e.copies, (*process).stop) }

func (p *process) stop() error {
	if p.Server != nil {
		if err := p.Leftover(); err != nil {
			return fmt.Errorf("a part of the server is still running: %w\nSee %s", err, p.log)
		}
	}
	_ = os.Remove(p.log) // The cells have their parts of it.
	return nil
}

func inParallel(copies []*process, do func(*process) error) error {
	errs := make([]error, len(copies))
	var all sync.WaitGroup
	for i, p := range copies {
		all.Go(func() { errs[i] = do(p) })
	}
	all.Wait()
	return errors.Join(errs...)
}
