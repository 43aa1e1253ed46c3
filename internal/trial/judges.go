package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/target"
)

// Judges connects to each judge of a run once. The zero value is ready.
type Judges struct {
	// Budget, if set, pays the judges that have a price. Note, if set, is told of one that a cap cannot hold.
	Budget *spend.Budget
	Note   func(string)

	clients map[string]*target.Client
	// panels hold the votes so far, for each list of judges.
	panels map[string]*grade.Panel
}

// Check finds a judge that cannot be reached, or that lacks its model. Paths start from that folder.
func (all *Judges) Check(ctx context.Context, judges []plan.Judge, dir string) error {
	p, err := all.open(ctx, judges, dir)
	if err != nil {
		return err
	}
	p.close()
	return nil
}

// A panel is the judges of one cell, ready to be asked.
type panel struct {
	*grade.Panel
	models []grade.Model
	judges []*judge
}

// open returns a panel that must be closed. It may have no judge.
func (all *Judges) open(ctx context.Context, judges []plan.Judge, dir string) (*panel, error) {
	if len(judges) == 0 {
		return &panel{Panel: &grade.Panel{}}, nil
	}
	if all.clients == nil {
		all.clients = map[string]*target.Client{}
		all.panels = map[string]*grade.Panel{}
	}
	key := fmt.Sprintf("%#v", judges)
	all.panels[key] = cmp.Or(all.panels[key], &grade.Panel{})
	p := &panel{Panel: all.panels[key]}
	for i, settings := range judges {
		j, err := all.connect(ctx, settings, dir)
		if err != nil {
			return nil, fmt.Errorf("judge %d: %w", i+1, err)
		}
		if slices.ContainsFunc(p.judges, func(other *judge) bool { return other.name == j.name }) {
			j.name += fmt.Sprint(" #", i+1)
		}
		p.judges = append(p.judges, j)
		p.models = append(p.models, j)
	}
	return p, nil
}

func (all *Judges) connect(ctx context.Context, settings plan.Judge, dir string) (*judge, error) {
	cell, err := settings.Cell(dir)
	if err != nil {
		return nil, err
	}
	if all.Budget.Limited() && settings.USDOutput > 0 {
		if err := CheckBounded(cell); err != nil {
			return nil, err
		}
	}
	key := fmt.Sprintf("%q %#v", dir, settings)
	if all.clients[key] == nil {
		client, err := target.Connect(ctx, cell)
		if err != nil {
			return nil, err
		}
		all.clients[key] = client
		if all.Budget.Limited() && settings.USDInput+settings.USDOutput == 0 && all.Note != nil {
			all.Note(fmt.Sprintf("The judge at %s has no price, so --max-usd cannot hold it", client))
		}
	}
	return newJudge(ctx, settings, cell, all.clients[key], all.Budget)
}

func (p *panel) close() {
	for _, j := range p.judges {
		close(j.idle)
		for connection := range j.idle {
			connection.Close()
		}
	}
}
