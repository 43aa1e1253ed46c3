package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/api"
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

	temperatureField = "temperature"
)

// A judge is a grade.Model at an endpoint.
type judge struct {
	settings plan.Judge
	name     string
	cell     plan.Cell
	client   *target.Client
	tab      *spend.Tab
	capped   bool
	idle     chan load.Connection

	failures    atomic.Int32 // in a row
	lastFailure atomic.Pointer[load.Failure]

	form        atomic.Pointer[requestForm]
	negotiating sync.Mutex
	negotiation *api.Negotiation
}

// A requestForm makes requests without those of our own fields that the judge has refused.
type requestForm struct {
	transport load.Transport
	omit      []string
}

func newJudge(
	ctx context.Context, settings plan.Judge, cell plan.Cell, client *target.Client, budget *spend.Budget,
) (*judge, error) {
	j := &judge{
		settings:    settings,
		name:        cmp.Or(client.Model(), settings.API),
		cell:        cell,
		client:      client,
		tab:         budget.Tab(spend.Price{Input: settings.USDInput, Output: settings.USDOutput}),
		capped:      budget.Limited(),
		idle:        make(chan load.Connection, settings.Concurrency),
		negotiation: api.Negotiate(append(addedFields(cell, client), temperatureField)),
	}
	if err := j.setForm(nil); err != nil {
		return nil, err
	}
	for range settings.Concurrency {
		j.idle <- j.form.Load().transport.Connect(ctx, 0)
	}
	return j, nil
}

func (j *judge) setForm(omit []string) error {
	repeat := Repeat{Capped: j.capped, Adjusted: Adjustments{Omit: map[string][]string{"": omit}}}
	transport, err := newTransport(j.cell, "", []*target.Client{j.client}, repeat)
	if err == nil {
		j.form.Store(&requestForm{transport: transport, omit: omit})
	}
	return err
}

// adjust takes the refusal of a request in some form, and reports whether there is another form to try.
func (j *judge) adjust(refused *requestForm, message string) bool {
	j.negotiating.Lock()
	defer j.negotiating.Unlock()
	if j.form.Load() != refused {
		return true
	}
	return j.negotiation.Refused(message) && j.setForm(j.negotiation.Omit()) == nil
}

func (j *judge) Name() string { return j.name }

func (j *judge) Ask(ctx context.Context, prompt string) (string, float64, error) {
	connection := <-j.idle
	defer func() { j.idle <- connection }()
	if j.failures.Load() >= mostFailures {
		last := j.lastFailure.Load()
		return "", 0, fmt.Errorf("it was given up after %s: %s", last.Kind, last.Message)
	}
	var spent float64
	for tries := 0; ; {
		form := j.form.Load()
		call, err := j.prepare(form, prompt)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return "", spent, err
		}
		hold, allowed := j.tab.Hold(call.Most())
		if !allowed {
			return "", spent, errors.New("it was not asked, since that could have passed --max-usd")
		}
		answer, usage, failure := exchange(connection, call)
		spent += load.Settle(hold, form.transport.Traits(), usage, failure)
		if failure == nil {
			j.failures.Store(0)
			return answer, spent, nil
		}
		if failure.Class == record.Rejected && j.adjust(form, failure.Message) {
			continue
		}
		tries++
		if tries == judgeTries || !mayPass(failure) {
			j.lastFailure.Store(failure)
			j.failures.Add(1)
			return "", spent, fmt.Errorf("%s: %s", failure.Kind, failure.Message)
		}
		select {
		case <-time.After(max(firstPause<<(tries-1), failure.RetryAfter)):
		case <-ctx.Done():
		}
	}
}

// mayPass reports whether a failure is worth waiting out.
func mayPass(f *load.Failure) bool {
	lasting := f.Class == record.Denied || f.Class == record.Rejected || f.Kind == record.Timeout
	return !lasting && f.RetryAfter <= load.MaxRetryAfter
}

func (j *judge) prepare(form *requestForm, prompt string) (load.Call, error) {
	protocol := api.Lookup(j.settings.API)
	request := api.Request{
		Messages:  []api.Message{api.TextMessage("user", prompt)},
		MaxTokens: j.settings.OutputTokens,
	}
	if protocol.TakesField(temperatureField) && !slices.Contains(form.omit, temperatureField) {
		request.Fields = api.FieldsOf(map[string]any{temperatureField: 0})
	}
	return form.transport.Prepare(request)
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
