package measure

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

var steadyCells = flag.Int("steady", 200, "how many steady cells are searched for incidents")

// An engine is a model of continuous batching, in which a prefill holds up every stream.
type engine struct {
	slots, concurrency int
	utilisation        float64 // of an open loop; 0 is a closed one
	step               float64 // microseconds
	input, spread      float64 // the prompts' median, and the deviation of the lengths' logarithms
	errorRate          float64
	whole              bool // replies are not streamed
	seconds            float64

	slowness func(at float64) float64
	freeze   timeRange
	outage   timeRange
}

const (
	modelOutput   = 24
	prefillMicros = 100 // a token
)

func drawEngine(rng *rand.Rand) engine {
	pick := func(values ...float64) float64 { return values[rng.IntN(len(values))] }
	return engine{
		slots:       int(pick(1, 4, 32)),
		concurrency: int(pick(1, 4, 32)),
		utilisation: pick(0, 0, 0, 0.2, 0.5, 0.8),
		step:        pick(10e3, 30e3),
		input:       pick(100, 1000, 6000),
		spread:      pick(0, 0.4, 1),
		errorRate:   pick(0, 0, 0.02),
		whole:       rng.IntN(4) == 0,
		seconds:     pick(10, 60, 200),
	}
}

func (e engine) spec() Spec {
	spec := chat()
	spec.Protocol.Stream = !e.whole
	spec.Load.OpenLoop = e.utilisation > 0
	spec.Load.Paced = e.utilisation > 0
	return spec
}

// arrivals returns the first requests of a closed loop, or all those of an open one.
func (e engine) arrivals(rng *rand.Rand) []float64 {
	if e.utilisation == 0 {
		return make([]float64, e.concurrency)
	}
	each := math.Exp(e.spread*e.spread/2) * (e.input*prefillMicros + modelOutput*e.step/float64(e.slots))
	var times []float64
	for at := 0.0; at < e.seconds*1e6; at += rng.ExpFloat64() * each / e.utilisation {
		times = append(times, at)
	}
	return times
}

func (e engine) run(rng *rand.Rand) []*record.Record {
	length := func(median float64) int { return 2 + int(median*math.Exp(e.spread*rng.NormFloat64())) }
	waiting := e.arrivals(rng)
	var running, ended []*record.Record
	for now := 0.0; len(waiting)+len(running) > 0; {
		if len(running) == 0 {
			now = max(now, waiting[0])
		}
		took := e.step * (0.9 + 0.2*rng.Float64())
		for len(waiting) > 0 && waiting[0] <= now && len(running) < e.slots {
			sent := record.Micros(waiting[0])
			running = append(running,
				&record.Record{Due: sent, Sent: sent, Input: length(e.input), AskedOutput: length(modelOutput)})
			took += float64(running[len(running)-1].Input * prefillMicros)
			waiting = waiting[1:]
		}
		if e.slowness != nil {
			took *= e.slowness(now / 1e6)
		}
		if from := float64(e.freeze.first); now < from && from <= now+took {
			took += float64(e.freeze.length())
		}
		now += took
		running = slices.DeleteFunc(running, func(r *record.Record) bool {
			if !e.advance(r, record.Micros(now), rng) {
				return false
			}
			ended = append(ended, r)
			if e.utilisation == 0 && now < e.seconds*1e6 {
				waiting = append(waiting, now)
			}
			return true
		})
	}
	return ended
}

// advance gives a request a token, and reports whether it has ended.
func (e engine) advance(r *record.Record, now record.Micros, rng *rand.Rand) bool {
	if r.Output > 0 && !e.whole {
		r.Gaps = append(r.Gaps, now-r.End)
	}
	if !e.whole {
		r.First = cmp.Or(r.First, now)
	}
	r.End = now
	r.Output++
	if r.Output == 1 && (rng.Float64() < e.errorRate || e.outage.first < now && now < e.outage.last) {
		r.Error = record.Server
	}
	return r.Output == r.AskedOutput || r.Error != ""
}

func (e engine) incidents(seed uint64) []Incident {
	return resultOf(e.spec(), e.run(rand.New(rand.NewPCG(seed, 1)))...).Incidents
}

func TestFewSteadyCellsHaveAnIncident(t *testing.T) {
	alarms := 0
	for seed := range uint64(*steadyCells) {
		e := drawEngine(rand.New(rand.NewPCG(seed, 0)))
		if found := e.incidents(seed); found != nil {
			alarms++
			t.Logf("%+v: %s", e, found[0].Message)
		}
	}
	t.Logf("%d of %d cells have an incident", alarms, *steadyCells)
	if alarms*20 > *steadyCells {
		t.Error("that is over 5%")
	}
}

// soaks are a minute each: one at a time, queued, batched, an open loop, and not streamed.
func soaks() []engine {
	all := []engine{
		{slots: 1, concurrency: 1},
		{slots: 4, concurrency: 32},
		{slots: 32, concurrency: 32},
		{slots: 32, utilisation: 0.6},
		{slots: 32, concurrency: 16, whole: true},
	}
	for i := range all {
		all[i].step, all[i].input, all[i].spread, all[i].seconds = 10e3, 100, 0.3, 60
	}
	return all
}

func wantIncident(t *testing.T, got Incident, kind string, start, duration, within float64) {
	t.Helper()
	if got.Kind != kind || math.Abs(got.StartS-start) > within || math.Abs(got.DurationS-duration) > within {
		t.Errorf("got %+v, want a %s of %v s from %v s", got, kind, duration, start)
	}
}

func TestAFreezeIsOneStall(t *testing.T) {
	for _, seconds := range []float64{60, 600} {
		for i, e := range soaks() {
			e.seconds = seconds
			e.freeze = timeRange{31_000 * ms, 32_500 * ms}
			found := e.incidents(uint64(i))
			if len(found) != 1 {
				t.Errorf("%+v has %+v", e, found)
				continue
			}
			wantIncident(t, found[0], Stall, 31, 1.5, 0.3)
		}
	}
}

// timedOutIn returns a stream of requests that take 100 ms each, to a server that answers none during a freeze.
func timedOutIn(freeze timeRange, every, timeout, until record.Micros) []*record.Record {
	var records []*record.Record
	for sent := record.Micros(0); sent < until; sent += every {
		r := &record.Record{Due: sent, Sent: sent, Input: 100}
		for at, token := sent, 0; token < 10 && r.Error == ""; token++ {
			at += 10 * ms
			if freeze.first < at && at < freeze.last {
				at = freeze.last
			}
			if at > sent+timeout {
				r.Error, r.End = record.Timeout, sent+timeout
				continue
			}
			if r.First > 0 {
				r.Gaps = append(r.Gaps, at-r.End)
			}
			r.First, r.End = cmp.Or(r.First, at), at
			r.Output++
		}
		records = append(records, r)
	}
	return records
}

func TestTimeoutsDoNotEndAStall(t *testing.T) {
	for _, c := range []struct {
		every, until record.Micros
		lasts        float64
	}{{50 * ms, 60_000 * ms, 5}, {700 * ms, 60_000 * ms, 5}, {50 * ms, 31_000 * ms, 3.95}} {
		records := timedOutIn(timeRange{28_020 * ms, 33_020 * ms}, c.every, 1000*ms, c.until)
		found := resultOf(pacedChat(), records...).Incidents
		stalls := slices.DeleteFunc(found, func(i Incident) bool { return i.Kind != Stall })
		if len(stalls) != 1 {
			t.Errorf("%+v has the stalls %+v", c, stalls)
			continue
		}
		wantIncident(t, stalls[0], Stall, 28, c.lasts, 0.1)
	}
}

func TestAFreezeOfTheClientIsNamedAsOurs(t *testing.T) {
	e := soaks()[2]
	e.freeze = timeRange{31_000 * ms, 32_500 * ms}
	outcome := record.Outcome{
		Started: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC),
		Pauses:  []record.Pause{{From: 31_000 * ms, To: 32_500 * ms}},
	}
	found := meterOf(e.spec(), outcome, e.run(rand.New(rand.NewPCG(1, 1)))...).Result().Incidents
	if len(found) != 1 {
		t.Fatalf("%+v", found)
	}
	wantIncident(t, found[0], ClientStall, 31, 1.5, 0)
	wantJSON(t, "its clock time", found[0].Started, `"2026-01-01T12:00:31Z"`)
	wantJSON(t, "the requests that it held", found[0].Size, "32")
}

func TestAnOutageAmongScatteredErrorsIsOneBurst(t *testing.T) {
	for i, e := range soaks() {
		e.errorRate = 0.005
		e.outage = timeRange{20_000 * ms, 22_000 * ms}
		found := slices.DeleteFunc(e.incidents(uint64(i)), func(i Incident) bool { return i.Kind != ErrorBurst })
		if len(found) != 1 {
			t.Errorf("%+v has %+v", e, found)
			continue
		}
		wantIncident(t, found[0], ErrorBurst, 20, 2, 0.5)
	}
}

func TestStepsAndDrift(t *testing.T) {
	twice := func(from, to float64) func(float64) float64 {
		return func(at float64) float64 {
			if from < at && at < to {
				return 2
			}
			return 1
		}
	}
	for name, c := range map[string]struct {
		slowness              func(float64) float64
		kind                  string
		start, duration, size float64
	}{
		"a lasting step": {twice(30, 99), LatencyStep, 30, 28, 2},
		"a step back":    {twice(20, 40), LatencyStep, 20, 20, 2},
		"a step down":    {twice(0, 30), LatencyStep, 30, 28, 0.5},
		"drift":          {func(at float64) float64 { return 1 + at/120 }, Drift, 2, 56, 1.46},
	} {
		for i, e := range soaks() {
			if e.utilisation > 0 {
				e.utilisation = 0.2
			}
			e.slowness = c.slowness
			t.Run(fmt.Sprint(name, " ", i), func(t *testing.T) {
				found := e.incidents(uint64(i))
				if found == nil {
					t.Fatal("nothing was found")
				}
				last := found[len(found)-1]
				wantIncident(t, last, c.kind, c.start, c.duration, 8)
				if ratio := last.Size / c.size; ratio < 0.7 || ratio > 1.4 {
					t.Errorf("%+v, want a size of %v", last, c.size)
				}
			})
		}
	}
}

func TestALongSparseRepeatTakesBoundedMemory(t *testing.T) {
	m := New(pacedChat())
	for _, r := range arrivals(50_000, 2*time.Second) {
		m.Add(r)
	}
	h := m.history
	if len(h.activity.spells) > maxSpells || len(h.counts.all) > countSteps || len(h.latencies.all) > latencySteps {
		t.Errorf("%d spells, and %d and %d windows", len(h.activity.spells), len(h.counts.all), len(h.latencies.all))
	}
	m.EndRepeat(record.Outcome{})
	wantJSON(t, "incidents", m.Result().Incidents, "null")
}

func TestTheSlowestRequestsAreListed(t *testing.T) {
	records := oneSlot(20)
	for i, r := range records {
		r.RequestID = fmt.Sprint("r", i)
		r.End += record.Micros(i*7%20) * ms
	}
	records[17].Warmup = true
	var ids []string
	for _, slow := range resultOf(chat(), records...).Slowest {
		ids = append(ids, slow.RequestID)
	}
	wantJSON(t, "the slowest", ids, `["r14","r11","r8","r5","r2"]`)
}
