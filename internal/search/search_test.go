package search

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
)

// A queue is a model of a server with 8 slots and 100 ms a request, under a closed loop.
type queue struct {
	limitMS float64
	spoil   func(number, concurrency int, c *results.Cell) error
	gone    bool
	probes  []results.Cell
}

func (q *queue) Probe(_ context.Context, cell plan.Cell) (results.Cell, error) {
	c := results.Cell{Name: cell.Name, Params: cell.Params(), ID: cell.Params().ID()}
	c.Verdict = measure.Valid
	c.Requests.OK = 100
	c.E2E = &measure.Summary{P50: 100 * max(1, float64(cell.Load.Concurrency)/8)}
	c.SLO = &measure.SLOResult{Met: c.E2E.P50 <= q.limitMS}
	if q.spoil != nil {
		if err := q.spoil(cell.Probe, cell.Load.Concurrency, &c); err != nil {
			return c, err
		}
	}
	q.probes = append(q.probes, c)
	return c, nil
}

func (q *queue) Gone(context.Context, plan.Cell) bool { return q.gone }

func (q *queue) search(t *testing.T) results.Search {
	t.Helper()
	found, err := Capacity(t.Context(), searched(), q)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func (q *queue) loads() (loads []int) {
	for _, c := range q.probes {
		loads = append(loads, c.Params["concurrency"].(int))
	}
	return loads
}

func searched() plan.Cell {
	cell := plan.Default()
	cell.Name = "search=concurrency"
	cell.Load.Search = "concurrency"
	cell.Load.Concurrency = 1
	return cell
}

func invalid(c *results.Cell, code string) {
	c.Warn(measure.Warning{Code: code, Verdict: measure.Invalid, Message: "why", Fix: "fix"})
}

func TestCapacityIsConfirmedByItsLastProbe(t *testing.T) {
	q := &queue{limitMS: 250}
	found := q.search(t)
	if want := []int{1, 4, 16, 64, 32, 23, 19, 21, 20, 20}; !slices.Equal(q.loads(), want) {
		t.Fatalf("it probed %v, want %v", q.loads(), want)
	}
	last := q.probes[9]
	if *found.Capacity != 20 || *found.Above != 21 || found.Cell != last.ID || found.Unconfirmed || found.Saturated {
		t.Errorf("%+v", found)
	}
	if last.Name != "concurrency=20 (probe 10)" || len(slices.Compact(found.Probes)) != 10 {
		t.Errorf("the last probe is %q, of %v", last.Name, found.Probes)
	}
}

func TestOnlyASecondDeathCountsAgainstALoad(t *testing.T) {
	once := &queue{limitMS: 250, spoil: func(number, _ int, c *results.Cell) error {
		if number == 2 {
			invalid(c, "server_died")
		}
		return nil
	}}
	if found := once.search(t); *found.Capacity != 20 || !slices.Equal(once.loads()[:4], []int{1, 4, 4, 16}) {
		t.Errorf("%v after %v", *found.Capacity, once.loads())
	}
	always := &queue{limitMS: 250, spoil: func(_, concurrency int, c *results.Cell) error {
		if concurrency > 5 {
			invalid(c, "server_died")
		}
		return nil
	}}
	if found := always.search(t); *found.Capacity != 5 {
		t.Errorf("%v after %v", *found.Capacity, always.loads())
	}
}

func TestWhatSaysNothingOfCapacityEndsTheSearch(t *testing.T) {
	unreachable := func(c *results.Cell) {
		c.Errors = []measure.ErrorKind{{Kind: record.Connect}}
		invalid(c, "requests_failed")
	}
	for name, c := range map[string]struct {
		spoil   func(*results.Cell)
		gone    bool
		problem bool
	}{
		"the client's limit":     {func(c *results.Cell) { invalid(c, "client_limit") }, false, true},
		"a lost shard":           {func(c *results.Cell) { invalid(c, "shard_lost") }, false, true},
		"a server that has gone": {unreachable, true, true},
		"a full backlog":         {unreachable, false, false},
	} {
		q := &queue{limitMS: 250, gone: c.gone, spoil: func(_, concurrency int, cell *results.Cell) error {
			if concurrency >= 16 {
				c.spoil(cell)
			}
			return nil
		}}
		found := q.search(t)
		if c.problem && (found.Problem != "why\nfix" || found.Capacity != nil) || !c.problem && *found.Capacity != 15 {
			t.Errorf("%s: %+v after %v", name, found, q.loads())
		}
	}
	full := errors.New("the disk is full")
	q := &queue{spoil: func(int, int, *results.Cell) error { return full }}
	if _, err := Capacity(t.Context(), searched(), q); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestProbesImplyABracketUnderAnotherSLO(t *testing.T) {
	q := &queue{limitMS: 250}
	stored := q.search(t)
	for _, c := range []struct {
		limitMS, capacity, above float64 // 0 for none
		unconfirmed              bool
	}{
		{250, 20, 21, false},
		{150, 4, 16, true},
		{400, 32, 64, true},
		{900, 64, 0, true},
		{50, 0, 1, false},
	} {
		for i := range q.probes {
			q.probes[i].SLO.Met = q.probes[i].E2E.P50 <= c.limitMS
		}
		s, err := Implied(stored, q.probes)
		value := func(v *float64) float64 {
			if v == nil {
				return 0
			}
			return *v
		}
		bracketed := value(s.Capacity) == c.capacity && value(s.Above) == c.above
		namesCell := (s.Cell == "") == (c.capacity == 0)
		if err != nil || !bracketed || !namesCell || s.Unconfirmed != c.unconfirmed || !s.Implied {
			t.Errorf("under %v ms: %v to %v, %+v, %v", c.limitMS, value(s.Capacity), value(s.Above), s, err)
		}
	}
	if _, err := Implied(stored, q.probes[1:]); err == nil {
		t.Error("a missing probe went unnoticed")
	}
}
