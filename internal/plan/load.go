package plan

import (
	"cmp"
	"math"
	"time"
)

// Load says when to send.
type Load struct {
	Concurrency int           `key:"concurrency" min:"1" max:"1000000" help:"requests or sessions kept under way; with a rate, their cap (default 1)"`
	Rate        Rate          `key:"rate" help:"requests a second, whether or not earlier ones have ended; inf sends all at once"`
	Arrival     string        `key:"arrival" default:"poisson" of:"poisson even" help:"how a rate's requests are spaced"`
	Burstiness  float64       `key:"burstiness" default:"1" min:"0.001" max:"1000" help:"the shape of gamma-distributed gaps: 1 is Poisson, less is burstier"`
	RampTo      float64       `key:"ramp_to" min:"0.000001" max:"1000000" help:"move the rate to this over the cell"`
	Ramp        string        `key:"ramp" default:"linear" of:"linear exponential" help:"the ramp's shape"`
	Stages      Stages        `key:"stages" help:"rates that follow one another, each with its time, such as 5:30s,5..20:1m,0:10s"`
	RateSeries  string        `key:"rate_series" is:"path" file:"upload,input" help:"a JSON or CSV file of time_s and qps, whose points the rate follows in straight lines"`
	Speed       float64       `key:"speed" default:"1" min:"0.000001" max:"1000000" help:"replay a trace this many times as fast"`
	Requests    int           `key:"requests" min:"1" max:"10000000000" help:"stop after this many measured requests"`
	Duration    time.Duration `key:"duration" help:"stop sending after this time (default 30s without requests)"`
	Warmup      Warmup        `key:"warmup" help:"unmeasured requests first: a count, or a time (default: one a slot, or a second's worth of a rate)"`
	Timeout     time.Duration `key:"timeout" default:"10m" is:"setting" help:"fail a request that takes longer"`

	CancelRate  float64       `key:"cancel_rate" default:"0" max:"1" help:"the share of requests to cancel, chosen by the seed; they are not errors"`
	CancelAfter time.Duration `key:"cancel_after" is:"optional" help:"cancel a chosen request this long after it was sent, unless it has ended (default: at once)"`

	Shards    int     `key:"shards" min:"1" max:"10000" is:"setting" help:"spread the load over this many pods of a kubernetes host"`
	Offline   bool    `key:"offline" help:"drain a saturated server: all requests at once, unstreamed (default 1000 of them)"`
	Search    string  `key:"search" of:"rate concurrency" help:"find the highest load that meets the SLO, starting from the one given"`
	SearchMax float64 `key:"search_max" default:"10000" min:"0.01" max:"1000000" is:"setting" help:"the highest load that a search tries"`

	// Replay says that the workload's trace gives the due times.
	Replay bool
	// Untimed says that the trace turned out to have no times, so that its sessions run in a closed loop.
	Untimed bool
	// Course is what the stages or the rate series come to within the duration.
	Course Stages `json:",omitempty"`
}

// What a load is where the plan does not say.
const (
	defaultDuration = 30 * time.Second
	offlineRequests = 1000
)

// Scheduled reports whether the loop is open: requests have due times.
func (l Load) Scheduled() bool { return l.Rate > 0 || l.Replay && !l.Untimed || l.Course != nil }

// Slots returns how many sessions may be under way at once, or 0 for any number.
func (l Load) Slots() int {
	if l.Untimed {
		return max(1, l.Concurrency)
	}
	return l.Concurrency
}

// StartRate returns the rate that the load begins with, and is warmed up at.
func (l Load) StartRate() Rate { return cmp.Or(l.Rate, Rate(l.Course.startRate())) }

// Paced reports whether those due times are spread out, and not all at once.
func (l Load) Paced() bool { return l.Scheduled() && !l.Rate.infinite() }

// Burst reports whether every request is in flight at once.
func (l Load) Burst() bool { return l.Scheduled() && !l.Paced() && l.Concurrency == 0 }

// Level reports whether the offered rate is meant to stay the same through the cell.
func (l Load) Level() bool { return l.Paced() && l.RampTo == 0 && !l.Replay && l.Course == nil }

// Warm returns the warm-up, with its default worked out.
func (l Load) Warm() Warmup {
	switch {
	case l.Warmup.Given:
		return l.Warmup
	case l.Replay:
		return Warmup{}
	case l.Paced():
		oneSecond := int(math.Ceil(float64(l.StartRate())))
		return Warmup{Requests: min(oneSecond, cmp.Or(l.Concurrency, math.MaxInt))}
	}
	return Warmup{Requests: l.Concurrency}
}

// warmsUpBeforeBurst reports whether a warm-up comes before all requests go at once.
// It takes an offline cell for a burst even before resolveMode has given it its rate.
func (l Load) warmsUpBeforeBurst() bool {
	burst := (l.Burst() || l.Offline) && l.Concurrency == 0
	warmup := l.Warm()
	return burst && (warmup.Requests > 0 || warmup.Duration > 0)
}

// timeFor returns how long the rate takes to send that many requests, up to a million seconds.
func (r Rate) timeFor(requests int) time.Duration {
	seconds := min(float64(requests)/float64(r), 1e6)
	return time.Duration(seconds * float64(time.Second))
}

// Time returns about how long the cell will send for, if that is known beforehand.
func (c Cell) Time() (d time.Duration, known bool) {
	l := c.Load
	measured := l.Duration
	if l.Level() && l.Requests > 0 {
		byCount := l.Rate.timeFor(l.Requests / c.Workload.TypicalRequests())
		if measured == 0 || byCount < measured {
			measured = byCount
		}
	}
	warmup := l.Warm().Duration
	if l.Paced() && !l.Replay {
		warmup += l.StartRate().timeFor(l.Warm().Requests)
	}
	total := (measured + warmup) * time.Duration(c.Repeat)
	return total, measured > 0 && l.Search == "" && c.Unsupported == ""
}

// resolveMode sets the load of a search, and of an offline cell.
func (c *Cell) resolveMode() *keyError {
	l := &c.Load
	if err := c.check(
		onlyIf(!c.SLO.IsZero(), "needs an SLO to meet, such as --slo "+exampleLimit()+"=500ms", "search"),
		onlyIf(l.Search != "", "needs search", "search_max"),
		onlyIf(l.Search == "", "cannot go with a search, which sets the times: give the file as a dataset", "trace"),
		onlyIf(l.Search == "", "cannot go with a search", "ramp_to", "offline"),
		onlyIf(l.Search != "concurrency", "cannot go with a concurrency search", "rate"),
		onlyIf(!l.Paced() && c.Workload.Trace == "",
			"sends all requests at once, so it cannot go with a rate or a trace", "offline"),
		onlyIf(l.Paced() || l.Rate == 0, "needs a finite rate to start from", "search"),
	); err != nil {
		return err
	}
	if l.Offline {
		l.Rate = Rate(math.Inf(1))
		l.Requests = cmp.Or(l.Requests, offlineRequests)
		c.Server.Stream = false
	}
	if l.Search == "rate" && l.Rate == 0 {
		// At 1 a second, the first probe of many requests would be the longest by far.
		l.Rate = Rate(max(1, l.Requests/20))
	}
	return nil
}

func (c *Cell) resolveLoad() *keyError {
	l := &c.Load
	finiteRate := l.Paced() && !l.Replay
	allAtOnce := l.Scheduled() && !l.Paced()
	if err := c.check(
		onlyIf(!l.Replay, "a trace has its own times: scale them with speed, or give the file as a dataset", "rate"),
		onlyIf(l.Replay, "needs a trace", "speed"),
		onlyIf(finiteRate, "needs a finite rate", "arrival", "burstiness"),
		onlyIf(finiteRate, "needs a finite rate to start from", "ramp_to"),
		onlyIf(l.Arrival != "even", "cannot go with even arrivals", "burstiness"),
		onlyIf(l.RampTo != 0, "needs ramp_to, the rate to end at", "ramp"),
		onlyIf(l.CancelRate > 0, "needs cancel_rate, the share of requests to cancel", "cancel_after"),
		onlyIf(l.CancelAfter < l.Timeout, "must be shorter than the timeout", "cancel_after"),
	); err != nil {
		return err
	}
	if allAtOnce && l.Requests == 0 {
		return invalid("rate", "inf sends all requests at once, so it needs their number: set requests")
	}
	if allAtOnce && l.Warmup.Duration > 0 {
		return invalid("warmup", "must be a count when all requests go at once")
	}
	if !l.Scheduled() && l.Concurrency == 0 {
		l.Concurrency = 1
	}
	if l.Requests == 0 && l.Duration == 0 && !l.Replay {
		l.Duration = defaultDuration
	}
	return nil
}
