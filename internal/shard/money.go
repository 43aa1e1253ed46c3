package shard

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/trial"
)

// Send sets money aside for one repeat, has the shards send it, and settles what they spent.
func (s *sender) Send(ctx context.Context, repeat trial.Repeat, sink trial.Sink) (results.Outcome, error) {
	if s.cell.TokenPrice == (spend.Price{}) {
		return s.tryAndSend(ctx, repeat, sink, spend.Allowance{})
	}
	budget, name := s.group.Budget, "shards "+rand.Text()
	allowance, err := budget.Grant(name, s.group.Share)
	if err != nil {
		return results.Outcome{}, err
	}
	outcome, err := s.tryAndSend(ctx, repeat, sink, allowance)
	return outcome, errors.Join(err, budget.Settle(name, outcome.Spent))
}

func (s *sender) tryAndSend(
	ctx context.Context, repeat trial.Repeat, sink trial.Sink, allowance spend.Allowance,
) (results.Outcome, error) {
	spent := s.try(ctx, repeat, allowance)
	repeat.Adjusted = s.group.adjusted[s.cell.Index]
	outcome, err := s.sendShares(ctx, repeat, sink, allowance.After(spent).Split(s.shards))
	outcome.Spent.Add(spent)
	return outcome, err
}

// try has one worker send the trial requests for all, unless that has been done. It returns what they cost.
// A worker that fails here fails again with its share of the load, where it is reported.
func (s *sender) try(ctx context.Context, repeat trial.Repeat, allowance spend.Allowance) spend.Account {
	g := s.group
	if !trial.MayTry(s.cell) || g.adjusted[s.cell.Index].Settled {
		return spend.Account{}
	}
	if g.adjusted == nil {
		g.adjusted = map[int]trial.Adjustments{}
	}
	l := g.link(0, try, s.cell)
	l.order.Repeat = repeat
	l.order.Allowance = allowance
	l.stop = ctx.Done()
	spent := allowance.Forfeit()
	_ = l.run(ctx, func(from *stream) error {
		last, err := from.messages(func(m message) {
			if m.Adjusted != nil {
				g.adjusted[s.cell.Index] = *m.Adjusted
			}
		})
		if err == nil {
			spent = last.Outcome.Spent
		}
		return err
	})
	return spent
}
