package shard

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Group is the trial.Site of machines that share a cell's load.
type Group struct {
	Members []*fleet.Session
	// FilesDir, below each member's own folder, is what a cell's paths are relative to there.
	FilesDir string
	// Env is the workers' environment, and Secrets are those of its values that must reach no message.
	Env     map[string]string
	Secrets []string
	Note    func(string)
	// Show takes the news of each shard's load.
	Show func(trial.Status)
	// Budget pays for the cells whose tokens have a price. A repeat may have up to Share of it.
	Budget *spend.Budget
	Share  spend.Allowance

	described map[int]Info              // by the cell's Index, which its probes share
	adjusted  map[int]trial.Adjustments // likewise
}

// Describe has a worker check the cell's server and workload. It must come before the cell, or its probes, are opened.
func (g *Group) Describe(ctx context.Context, cell plan.Cell) (Info, error) {
	l := g.link(0, describe, cell)
	l.stop = ctx.Done()
	var info Info
	err := l.run(ctx, func(s *stream) error {
		_, err := s.messages(func(m message) {
			if m.Info != nil {
				info = *m.Info
			}
		})
		return err
	})
	if g.described == nil {
		g.described = map[int]Info{}
	}
	g.described[cell.Index] = info
	return info, g.scrub(err)
}

func (g *Group) link(index int, t task, cell plan.Cell) link {
	member := g.Members[index]
	cell.Dir = member.Dir + "/" + g.FilesDir
	o := order{Task: t, Cell: cell, Env: g.Env, FinishedFlag: member.Lease.Flags().Finished}
	return link{member: member, order: o}
}

func (g *Group) scrub(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(secret.AnyLength(g.Secrets...).Scrub(err.Error()))
}

// Open implements trial.Site.
func (g *Group) Open(ctx context.Context, t trial.Trial, _ target.Dirs) (trial.Sender, error) {
	l := t.Cell.Load
	s := &sender{
		group:   g,
		trial:   t,
		cell:    t.Cell,
		shards:  load.MostShards(l.Slots(), trial.Sessions(t.Cell), max(1, l.Shards)),
		release: func() error { return nil },
	}
	if !target.OpeningChanges(t.Cell) {
		return s, nil
	}
	var err error
	s.release, err = g.hold(ctx, t.Cell)
	if err != nil {
		why := measure.Warning{Message: err.Error(), Fix: "See the server's log."}
		return nil, target.UnusableError{Finding: results.Finding{Warning: why}}
	}
	return s, nil
}

// Gone implements trial.Site. A worker that cannot reach the server is lost, which ends a search by itself.
func (g *Group) Gone(context.Context, plan.Cell) bool { return false }

// hold has a worker open the cell's server, and keep it so through all the repeats, until release is called.
func (g *Group) hold(ctx context.Context, cell plan.Cell) (release func() error, err error) {
	holding, stop := context.WithCancel(ctx)
	l := g.link(0, hold, cell)
	l.stop = holding.Done()

	opened := make(chan struct{})
	markOpened := sync.OnceFunc(func() { close(opened) })
	ended := make(chan error, 1)
	go func() {
		var refusal error
		err := l.run(ctx, func(s *stream) error {
			_, err := s.messages(func(m message) {
				switch {
				case m.Ready:
					markOpened()
				case m.Unusable != "":
					refusal = errors.New(m.Unusable)
				case m.Note != "":
					g.Note(m.Note)
				}
			})
			return err
		})
		ended <- g.scrub(errors.Join(refusal, err))
	}()

	select {
	case <-opened:
		return func() error {
			stop()
			return <-ended
		}, nil
	case err := <-ended:
		stop()
		return nil, cmp.Or(err, ctx.Err(), errors.New("the shard that was to open the server has ended"))
	}
}

// A sender has the group send one cell.
type sender struct {
	group   *Group
	trial   trial.Trial
	cell    plan.Cell
	shards  int
	release func() error
}

func (s *sender) Facts() trial.Facts {
	info := s.group.described[s.cell.Index]
	return trial.Facts{Server: results.Server{Version: info.Version}, Tokenizer: info.Tokenizer}
}

// Close does not fail the run for a worker that was lost: the cell's figures are whole without it.
func (s *sender) Close(context.Context) error {
	if err := s.release(); err != nil {
		s.group.Note("The server may not have been left as it was found: " + err.Error())
	}
	return nil
}

// sendShares returns when each shard has ended or been lost. The failure of a shard becomes a finding.
func (s *sender) sendShares(
	ctx context.Context, repeat trial.Repeat, sink trial.Sink, each spend.Allowance,
) (results.Outcome, error) {
	lease := s.group.Members[0].Lease
	lease.Stage("starting the shards")
	defer lease.Stage("measuring")
	place := s.trial.Place(repeat.Number)
	m := newMerge(ctx, s.cell, s.shards, sink, func(shard int, status trial.Status) {
		if status.Elapsed > 0 { // Until its load begins, a worker only shows that it is alive.
			status.Place, status.Host, status.Shard = place, lease.Host, shard+1
			s.group.Show(status)
		}
	})
	defer m.stop()
	var workers sync.WaitGroup
	for i := range s.shards {
		l := s.group.link(i, send, s.cell)
		l.order.Index, l.order.Of = i, s.shards
		l.order.Repeat = repeat
		l.order.Allowance = each
		l.order.Tokenizer = s.Facts().Tokenizer
		l.release = m.release
		l.stop = m.stopping.Done()
		workers.Go(func() {
			if err := l.run(ctx, func(from *stream) error { return m.read(i, from) }); err != nil {
				m.lose(i, s.group.scrub(err))
			}
		})
	}
	workers.Wait()
	outcome, err := m.end()
	for range s.shards - m.accounted {
		outcome.Spent.Add(each.Forfeit())
	}
	outcome.Interrupted = ctx.Err() != nil
	return outcome, err
}
