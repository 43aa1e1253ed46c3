package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/target"
)

const (
	// A judge that is busy or out of reach is tried this often, with a pause that doubles.
	judgeTries = 4
	firstPause = 250 * time.Millisecond
	// A judge that has failed on this many replies in a row is asked no more in that repeat.
	mostFailures = 8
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
	client := all.clients[key]
	j := &judge{settings: settings, name: cmp.Or(client.Model(), settings.API)}
	price := spend.Price{Input: settings.USDInput, Output: settings.USDOutput}
	j.tab = cmp.Or(all.Budget, spend.New(spend.Allowance{})).Tab(price)
	j.price = price
	j.transport, err = newTransport(cell, "", []*target.Client{client}, Repeat{Capped: all.Budget.Limited()})
	if err != nil {
		return nil, err
	}
	j.idle = make(chan load.Connection, settings.Concurrency)
	for range settings.Concurrency {
		j.idle <- j.transport.Connect(ctx, 0)
	}
	return j, nil
}

func (p *panel) close() {
	for _, j := range p.judges {
		close(j.idle)
		for connection := range j.idle {
			connection.Close()
		}
	}
}

// A judge is a grade.Model at an endpoint.
type judge struct {
	settings    plan.Judge
	name        string
	transport   load.Transport
	price       spend.Price
	tab         *spend.Tab
	idle        chan load.Connection
	failures    atomic.Int32 // in a row
	lastFailure atomic.Pointer[load.Failure]
}

func (j *judge) Name() string { return j.name }

func (j *judge) Ask(ctx context.Context, prompt string) (string, float64, error) {
	connection := <-j.idle
	defer func() { j.idle <- connection }()
	if j.failures.Load() >= mostFailures {
		last := j.lastFailure.Load()
		return "", 0, fmt.Errorf("it was given up after %s: %s", last.Kind, last.Message)
	}
	request := api.Request{
		Messages:  []api.Message{api.TextMessage("user", prompt)},
		MaxTokens: j.settings.OutputTokens,
	}
	if api.Lookup(j.settings.API).TakesField("temperature") {
		request.Fields = api.FieldsOf(map[string]any{"temperature": 0})
	}
	var spent float64
	for try := 1; ; try++ {
		call, err := j.transport.Prepare(request)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return "", spent, err
		}
		most := spend.Tokens{Input: call.Size(), Output: request.MaxTokens}
		hold, allowed := j.tab.Hold(most)
		if !allowed {
			return "", spent, errors.New("it was not asked, since that could have passed --max-usd")
		}
		answer, usage, failure := exchange(connection, call)
		spent += j.settle(hold, most, usage, failure)
		if failure == nil {
			j.failures.Store(0)
			return answer, spent, nil
		}
		if try == judgeTries || failure.Class == record.Denied || failure.Class == record.Rejected {
			j.lastFailure.Store(failure)
			j.failures.Add(1)
			return "", spent, fmt.Errorf("%s: %s", failure.Kind, failure.Message)
		}
		select {
		case <-time.After(firstPause << (try - 1)):
		case <-ctx.Done():
		}
	}
}

// settle returns what a call cost. A refusal costs nothing, and a call that the judge did not count costs its limit.
func (j *judge) settle(hold spend.Hold, most spend.Tokens, usage api.Usage, failure *load.Failure) float64 {
	switch {
	case usage.Input != api.Unknown && usage.Output != api.Unknown:
		used := spend.Tokens{Input: usage.Input, Output: usage.Output}
		hold.Settle(used, 0)
		return j.price.Of(used, 0)
	case failure != nil && failure.Class != record.BadReply && failure.Class != record.Stopped:
		hold.Release()
		return 0
	}
	hold.Forfeit()
	return j.price.Of(most, 0)
}

// exchange makes one call that is not timed.
func exchange(connection load.Connection, call load.Call) (string, api.Usage, *load.Failure) {
	defer connection.Finish()
	usage := api.NoUsage
	if _, failure := connection.Send(call); failure != nil {
		return "", usage, failure
	}
	var answer strings.Builder
	_, failure := connection.Receive(func(_ load.Stamp, events []api.Event) {
		for _, event := range events {
			switch event.Kind {
			case api.TextEvent:
				answer.WriteString(event.Text)
			case api.UsageEvent:
				usage = event.Usage
			}
		}
	})
	return answer.String(), usage, failure
}
