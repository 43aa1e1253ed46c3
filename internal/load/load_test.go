package load_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/measure"
)

func TestEverySlotHasItsOwnConnection(t *testing.T) {
	var mu sync.Mutex
	var waiting int
	var full chan struct{}
	r := try(t, flags{"concurrency": "500", "requests": "1000"}, func(c *call) {
		mu.Lock()
		if waiting%500 == 0 {
			full = make(chan struct{})
		}
		wave := full
		waiting++
		if waiting%500 == 0 {
			close(full)
		}
		mu.Unlock()
		<-wave
		base(c)
	})
	r.wantBase(t)
	want(t, "successes", r.Requests.OK, 1000)
	want(t, "connections", r.connections, 500)
}

func TestCapDoesNotHideTheWait(t *testing.T) {
	for _, warmup := range []string{"0", "", "10", "2s"} {
		given := flags{
			"rate": "10", "arrival": "even", "concurrency": "1",
			"requests": "8", "warmup": warmup, "slo": "e2e_max=1s",
		}
		r := try(t, given, lasting(500*ms))
		want(t, "E2E", r.E2E.Mean, 500)
		want(t, "mean E2E from due", r.E2EFromDue.Mean, 1900)
		want(t, "longest E2E from due", r.E2EFromDue.Max, 3300)
		want(t, "offered", *r.Load.OfferedRate, 10)
		want(t, "achieved", *r.Throughput.Requests, 2)
		want(t, "requests within the SLO", r.SLO.Good, 2)
		r.wantVerdict(t, measure.Suspect, "rate_not_reached", "queue_growing")
	}
}

func TestLoadThatTheCapKeptBackIsCounted(t *testing.T) {
	r := try(t, flags{"rate": "10", "arrival": "even", "concurrency": "1", "duration": "4900ms"}, lasting(500*ms))
	if r.Requests.OK != 10 || r.Requests.Unsent != 39 {
		t.Errorf("%+v, want 10 sent and 39 not", r.Requests)
	}
}

func TestScheduleDoesNotDrift(t *testing.T) {
	quick := func(c *call) {
		c.at(300*ms, delta(word))
		c.end(1)
	}
	given := flags{"rate": "200", "duration": "30s", "arrival": "even", "output_tokens": "1"}
	want(t, "even arrivals", len(try(t, given, quick).arrivals), 6000)

	given["arrival"] = "poisson"
	r := try(t, given, quick)
	var gaps []float64
	for i := 1; i < len(r.arrivals); i++ {
		gaps = append(gaps, (r.arrivals[i] - r.arrivals[i-1]).Seconds())
	}
	mean, sd := stat.MeanStdDev(gaps, nil)
	if math.Abs(float64(len(r.arrivals))-6000) > 233 || math.Abs(sd/mean-1) > 0.05 || r.Client.SendLag.Max > 0.001 {
		t.Errorf("%d arrivals, variation %.2f, send lag %+v", len(r.arrivals), sd/mean, r.Client.SendLag)
	}
	r.wantVerdict(t, measure.Valid)
}

func TestAllAtOnce(t *testing.T) {
	r := try(t, flags{"rate": "inf", "requests": "50", "warmup": "5"}, base)
	r.wantBase(t)
	want(t, "the first measured arrival", r.arrivals[5].Seconds(), 0.4)
	want(t, "the last arrival", r.arrivals[54].Seconds(), 0.4)
	want(t, "TTFT from due", r.TTFTFromDue.Max, 200)
}

// A queue is a server's stage that takes one request at a time.
type queue struct {
	mu   sync.Mutex
	free time.Time
}

// pass returns how long after its arrival a request is through.
func (q *queue) pass(c *call, service time.Duration) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.free.Before(c.began) {
		q.free = c.began
	}
	q.free = q.free.Add(service)
	return q.free.Sub(c.began)
}

func TestWarmupFlowsIntoTheMeasuredPart(t *testing.T) {
	var prefill queue
	r := try(t, flags{"concurrency": "10", "warmup": "10", "requests": "50", "output_tokens": "2"}, func(c *call) {
		first := prefill.pass(c, 100*ms)
		c.at(first, delta(word))
		c.at(first+1900*ms, delta(word))
		c.end(2)
	})
	want(t, "p99 TTFT", r.TTFT.P99, 100)
	if r.Requests.OK != 50 || r.Requests.Warmup != 10 || len(r.arrivals) != 60 {
		t.Errorf("%+v of %d", r.Requests, len(r.arrivals))
	}
}

func TestSteadyStateLeavesOutTheTail(t *testing.T) {
	r := try(t, flags{"concurrency": "10", "requests": "25"}, lasting(time.Second))
	want(t, "the whole run", *r.Throughput.Requests, 25.0/3)
	want(t, "the steady state", *r.Steady.Requests, 10)
}

func TestGrowingQueue(t *testing.T) {
	for rate, codes := range map[string][]string{"7": nil, "13": {"queue_growing"}} {
		var engine queue
		r := try(t, flags{"rate": rate, "duration": "60s", "output_tokens": "1"}, func(c *call) {
			c.at(engine.pass(c, 100*ms), delta(word))
			c.end(1)
		})
		if codes == nil {
			r.wantVerdict(t, measure.Valid)
			continue
		}
		r.wantVerdict(t, measure.Suspect, codes...)
		if math.Abs(*r.Steady.Requests-10) > 0.1 {
			t.Errorf("the steady state is %v a second, from a server that does 10", *r.Steady.Requests)
		}
	}
}

func TestDurationLetsRequestsEnd(t *testing.T) {
	r := try(t, flags{"concurrency": "2", "duration": "1s", "warmup": "600ms"}, base)
	r.wantBase(t)
	if r.Requests != (measure.Requests{Sent: 6, OK: 6, Warmup: 4}) {
		t.Errorf("%+v", r.Requests)
	}
}

func TestInterruptKeepsWhatWasMeasured(t *testing.T) {
	for _, given := range []flags{
		{"concurrency": "2", "duration": "1m"},
		{"rate": "5", "arrival": "even", "duration": "1m"},
	} {
		r := tryUntil(t, 1100*ms, given, base)
		r.wantBase(t)
		r.wantVerdict(t, measure.Suspect, "interrupted")
		want(t, "the run's seconds", r.elapsed.Seconds(), 1.1)
		if given["rate"] == "" {
			want(t, "requests a second", *r.Throughput.Requests, 5)
		}
		if r.Requests != (measure.Requests{Sent: 6, OK: 4, Cancelled: 2}) {
			t.Errorf("%+v", r.Requests)
		}
	}
}

func TestTimeSpentOnTheWarmupIsNotIdle(t *testing.T) {
	var engine queue
	r := try(t, flags{"concurrency": "16", "requests": "16", "warmup": "", "slo": "e2e_p50=1h"}, func(c *call) {
		end := engine.pass(c, 100*ms)
		for i := range time.Duration(11) {
			c.at(end-100*ms+i*10*ms, delta(word))
		}
		c.end(11)
	})
	rate := *r.Throughput.Requests
	if math.Abs(rate-10) > 0.02 || *r.SLO.Goodput != rate || r.Tokens.Output != 16*11 {
		t.Errorf("%v a second with goodput %v, from a server that does 10", rate, *r.SLO.Goodput)
	}
}

func TestConversationsCarryTheRealReplies(t *testing.T) {
	r := try(t, flags{"concurrency": "2", "requests": "8", "turns": "3", "think_time": "1s"}, func(c *call) {
		messages := c.body["messages"].([]any)
		for i := 1; i < len(messages); i += 2 {
			m := messages[i].(map[string]any)
			if m["role"] != "assistant" || m["content"] != strings.Repeat(" word", 11) {
				t.Errorf("message %d is %v", i, m)
			}
		}
		c.began = c.began.Add(time.Duration(len(messages)/2) * 100 * ms)
		base(c)
	})
	r.wantVerdict(t, measure.Valid)
	want(t, "requests", len(r.arrivals), 8)
	want(t, "the second turn's send", r.arrivals[2].Seconds(), 1.4)
	want(t, "turns", len(r.Turns), 3)
	for i, turn := range r.Turns {
		want(t, "requests of a turn", turn.OK, []int64{3, 3, 2}[i])
		want(t, "TTFT of a turn", turn.TTFT.Mean, 200+100*float64(i))
	}
}

func TestConversationEndsWithAFailureOrTheTime(t *testing.T) {
	r := try(t, flags{"duration": "2100ms", "turns": "50"}, func(c *call) {
		if c.number == 3 {
			c.at(400*ms, `{"error":"no"}`)
			return
		}
		base(c)
	})
	var turns []int
	for _, rec := range r.records {
		turns = append(turns, rec.Turn)
	}
	if !slices.Equal(turns, []int{1, 2, 3, 1, 2, 3}) {
		t.Errorf("turns %v", turns)
	}
}

func TestThinkingKeepsItsSlotToTheEnd(t *testing.T) {
	r := try(t, flags{"duration": "5s", "turns": "2", "think_time": "3s", "concurrency": "4"}, base)
	want(t, "requests", r.Requests.Sent, 12)
}
