package plan

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
)

// A keyError blames one key of a cell.
type keyError struct{ key, problem string }

func blame(key, format string, args ...any) *keyError {
	return &keyError{key, fmt.Sprintf(format, args...)}
}

// resolve fills in the defaults that depend on other keys, and checks the keys against each other.
func (c *Cell) resolve() *keyError {
	for _, part := range []func() *keyError{c.resolveHost, c.resolveServer, c.resolveMode, c.resolveWorkload, c.Load.resolve} {
		if err := part(); err != nil {
			return err
		}
	}
	if !c.Server.Stream {
		for _, limit := range c.SLO.Limits {
			if limit.Latency.NeedsStream() {
				return blame("slo", "%s needs streamed replies; limit %s instead", limit.Name, metric.E2E.Name())
			}
		}
	}
	return nil
}

// A rule says of some keys, by name, when they may be given.
type rule struct {
	allowed bool
	problem string
	keys    []string
}

func when(allowed bool, problem string, keys ...string) rule { return rule{allowed, problem, keys} }

func (c *Cell) check(rules ...rule) *keyError {
	for _, r := range rules {
		for _, name := range r.keys {
			if !r.allowed && !Lookup(name).atDefault(c.fields()) {
				return blame(name, "%s", r.problem)
			}
		}
	}
	return nil
}

// resolveMode sets the load of a search, and of an offline cell.
func (c *Cell) resolveMode() *keyError {
	l := &c.Load
	if err := c.check(
		when(!c.SLO.IsZero(), "needs an SLO to meet, such as --slo "+exampleLimit()+"=500ms", "search"),
		when(l.Search != "", "needs search", "search_max"),
		when(l.Search == "", "cannot go with a search", "trace", "ramp_to", "offline"),
		when(l.Search != "concurrency", "cannot go with a search for concurrency", "rate"),
		when(!l.Paced() && c.Workload.Trace == "", "sends all requests at once, so it cannot go with a rate or a trace", "offline"),
		when(l.Paced() || l.Rate == 0, "needs a finite rate to start from", "search"),
	); err != nil {
		return err
	}
	if l.Offline {
		l.Rate, l.Requests, c.Server.Stream = Rate(math.Inf(1)), cmp.Or(l.Requests, 1000), false
	}
	if l.Search == "rate" && l.Rate == 0 {
		l.Rate = Rate(max(1, l.Requests/20)) // so that the first probe is not the longest by far
	}
	return nil
}

func (l *Load) resolve() *keyError {
	switch {
	case l.Replay && l.Rate > 0:
		return blame("rate", "a trace has its own times: scale them with speed")
	case !l.Replay && l.Speed != 1:
		return blame("speed", "needs a trace")
	case !l.Paced() || l.Replay:
		switch {
		case l.Arrival != "poisson":
			return blame("arrival", "needs a finite rate")
		case l.Burstiness != 1:
			return blame("burstiness", "needs a finite rate")
		case l.RampTo != 0:
			return blame("ramp_to", "needs a finite rate to start from")
		}
	}
	switch allAtOnce := l.Scheduled() && !l.Paced(); {
	case l.Arrival == "even" && l.Burstiness != 1:
		return blame("burstiness", "cannot go with even arrivals")
	case l.Ramp != "linear" && l.RampTo == 0:
		return blame("ramp", "needs ramp_to, the rate to end at")
	case allAtOnce && l.Requests == 0:
		return blame("rate", "inf sends all requests at once, so it needs their number: set requests")
	case allAtOnce && l.Warmup.Duration > 0:
		return blame("warmup", "must be a count when all requests go at once")
	}
	if !l.Scheduled() && l.Concurrency == 0 {
		l.Concurrency = 1
	}
	if l.Requests == 0 && l.Duration == 0 && !l.Replay {
		l.Duration = 30 * time.Second
	}
	return nil
}
