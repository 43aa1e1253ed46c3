package trial

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/workload"
)

const (
	// trialTokens is the lowest output limit that every provider takes.
	trialTokens = 16
	// trialLimit bounds the wait for a trial request. A refusal comes at once.
	trialLimit = 30 * time.Second
)

// Adjustments are what trial requests have shown that a server needs.
type Adjustments struct {
	// Omit are the fields of our own that it refuses, by the class of a mix, whose model may be another's.
	// A cell with no mix has one class, with no name.
	Omit map[string][]string
	// OtherAddress says that its URL is to be read in the less likely way.
	OtherAddress bool
	// Settled says that it took a request, so that no further trial is needed.
	Settled bool
}

// omitted lists all that is left out of any request.
func (a Adjustments) omitted() string {
	all := slices.Concat(slices.Collect(maps.Values(a.Omit))...)
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " and ")
}

// clients returns the clients of the address to post to.
func (a Adjustments) clients(given []*target.Client) []*target.Client {
	if !a.OtherAddress {
		return given
	}
	var others []*target.Client
	for _, client := range given {
		others = append(others, client.OtherAddress())
	}
	return others
}

// MayTry reports whether a cell may be preceded by trial requests. The engines that inferbench starts need none.
func MayTry(cell plan.Cell) bool {
	forbidden := cell.Load.Warmup.Given && !warmsUp(cell)
	return !forbidden && cell.Server.Engine == "" && api.Lookup(cell.Server.API).Shared()
}

func warmsUp(cell plan.Cell) bool {
	warmup := cell.Load.Warm()
	return warmup.Requests > 0 || warmup.Duration > 0
}

// addedFields returns those that the user did not ask for, and a server may refuse.
func addedFields(cell plan.Cell, client *target.Client) []string {
	added := api.Lookup(cell.Server.API).Added(optionsOf(cell, client))
	return slices.DeleteFunc(added, func(name string) bool {
		return name == api.IgnoreEOSField && cell.IgnoreEOSGiven
	})
}

// Try returns what the cell's server needs, and charges the tab for finding that out.
// An earlier cell, class or repeat may have done so.
func (s *LocalSender) Try(ctx context.Context, repeat Repeat, tab *spend.Tab) (Adjustments, error) {
	all := Adjustments{Omit: map[string][]string{}, Settled: true}
	if !MayTry(s.Cell) {
		return all, nil
	}
	classes := s.Workload.classes
	if classes == nil {
		classes = []class{{plan.ClassCell{Cell: s.Cell}, s.Workload}}
	}
	for _, c := range classes {
		client, err := s.Target.Clients()[0].ForClass(c.ClassCell)
		if err != nil {
			return all, err
		}
		t := trier{class: c, client: client, repeat: repeat, tab: tab, added: addedFields(c.Cell, client)}
		key := fmt.Sprint(serverKey(s.Cell), s.Cell.Server.URL, s.Cell.Server.Path, client.Model(), t.added)
		own := s.Adjusted[key]
		if !own.Settled {
			own, err = t.negotiate(ctx)
			if err != nil {
				return all, err
			}
			s.Adjusted[key] = own
		}
		all.Omit[c.Class] = own.Omit[""]
		all.OtherAddress = all.OtherAddress || own.OtherAddress
		all.Settled = all.Settled && own.Settled
	}
	return all, nil
}

// A trier sends the trial requests of one class. They are no part of the cell's records.
type trier struct {
	class
	client *target.Client
	repeat Repeat
	tab    *spend.Tab
	added  []string
}

// negotiate sends one request at a time, until the server takes one or there is nothing left to adjust.
func (t trier) negotiate(ctx context.Context) (Adjustments, error) {
	other := t.client.OtherAddress()
	addressInDoubt := other != nil && t.client.Listed() == nil && t.client.Version() == ""
	if t.client.Lenient() || len(t.added) == 0 && !addressInDoubt {
		return Adjustments{Settled: true}, nil
	}
	step, err := t.step(ctx)
	if err != nil {
		return Adjustments{}, err
	}
	negotiation := api.Negotiate(t.added)
	a := Adjustments{Omit: map[string][]string{}}
	for {
		r, err := t.send(ctx, step, a)
		if r == nil || err != nil {
			return a, err
		}
		noRoute := r.Status == http.StatusNotFound && !strings.Contains(strings.ToLower(r.Message), "model")
		switch {
		case r.Status/100 == 2 && r.Class() != record.ServerFault:
			a.Settled = true
			return a, nil
		case noRoute && !a.OtherAddress && other != nil:
			a.OtherAddress = true
		case noRoute:
			return Adjustments{}, nil
		case r.Class() == record.Rejected || r.Class() == record.ServerFault:
			again := negotiation.Refused(r.Message)
			a.Omit[""] = negotiation.Omit()
			if !again {
				return a, nil
			}
		default:
			t.heedRetryAfter(ctx, r)
			return a, nil
		}
	}
}

func (t trier) heedRetryAfter(ctx context.Context, r *record.Record) {
	wait := time.Duration(r.RetryAfter) * time.Microsecond
	if t.Load.Scheduled() || wait > load.MaxRetryAfter {
		return
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// step returns a request like those of the warm-up, with a salt of its own and a short reply.
func (t trier) step(ctx context.Context) (workload.Step, error) {
	draw := workload.Draw{Warmup: true, Requests: 1}
	if t.repeat.Salt != "" {
		draw.Salt = t.repeat.Salt + "/trial/" + t.Class
	}
	sequence, err := t.Draw(ctx, draw)
	if err != nil {
		return workload.Step{}, err
	}
	defer sequence.Close()
	session, err := sequence.Session(0)
	if err != nil {
		return workload.Step{}, err
	}
	step := session.First()
	step.Continues = false
	step.CancelAfter = 0
	step.Class = t.Class
	step.Fields = nil                        // A row's tools would keep ignore_eos out of the trial alone.
	if len(t.Cell.Workload.ExtraBody) == 0 { // A field such as min_tokens may need the whole limit.
		step.MaxTokens = min(step.MaxTokens, trialTokens)
	}
	return step, nil
}

// send returns no record if the request was not sent.
func (t trier) send(ctx context.Context, step workload.Step, a Adjustments) (*record.Record, error) {
	t.Load.Timeout = min(t.Load.Timeout, trialLimit)
	t.repeat.Adjusted = a
	carrier, err := newTransport(t.Cell, "", []*target.Client{t.client}, t.repeat)
	if err != nil {
		return nil, err
	}
	source := func(int) (load.Session, error) { return loneStep{step}, nil }
	job := load.Job{
		Transport:   carrier,
		Tab:         t.tab,
		Prices:      t.ClassPrices,
		Concurrency: 1,
		Measured:    load.Phase{Source: source, Requests: 1},
	}
	var answer *record.Record
	_, err = load.Run(ctx, job, new(load.Gauges), func(r *record.Record) error {
		answer = r
		return nil
	})
	return answer, err
}

// A loneStep is the session of one request.
type loneStep struct{ step workload.Step }

func (l loneStep) First() workload.Step              { return l.step }
func (loneStep) Next(workload.Reply) []workload.Step { return nil }

// CheckBounded refuses a cell whose requests have no greatest cost.
func CheckBounded(cell plan.Cell) error {
	for _, c := range cell.Classes() {
		if err := CheckBounded(c.Cell); err != nil {
			return fmt.Errorf("class %s: %w", c.Class, err)
		}
	}
	options := api.Options{LengthField: cell.Server.LengthField, Extra: cell.Workload.ExtraBody}
	if cell.Mix != nil || api.Lookup(cell.Server.API).LimitsOutput(options) {
		return nil
	}
	return fmt.Errorf("--max-usd cannot be held: the extra body of %s takes away the output limit", cell.Name)
}
