package load_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
)

// throttling refuses the requests up to a number, with a header, and answers the rest.
func throttling(upTo int, header string, value func() string) func(*call) {
	return func(c *call) {
		if c.number > upTo {
			base(c)
			return
		}
		c.ResponseWriter.Header().Set(header, value())
		c.WriteHeader(http.StatusTooManyRequests)
	}
}

func always(value string) func() string { return func() string { return value } }

func TestASlotWaitsAsRetryAfterSays(t *testing.T) {
	date := func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) }
	for name, serve := range map[string]func(*call){
		"seconds":      throttling(2, "Retry-After", always("3")),
		"milliseconds": throttling(2, "Retry-After-Ms", always("3000")),
		"a date":       throttling(2, "Retry-After", date),
	} {
		r := try(t, flags{"concurrency": "2", "requests": "4"}, serve)
		if !slices.Equal(r.arrivals, []time.Duration{0, 0, 3 * time.Second, 3 * time.Second}) {
			t.Errorf("%s: requests came at %v", name, r.arrivals)
		}
		if r.Requests.OK != 2 || r.Requests.Failed != 2 || !r.warns("throttled") || r.warns("client_lag") {
			t.Errorf("%s: %+v, %+v", name, r.Requests, r.Warnings)
		}
	}
}

func TestAWaitEndsWithTheCell(t *testing.T) {
	for _, c := range []struct {
		given flags
		wait  string
		lasts time.Duration
	}{
		{flags{"duration": "5s"}, "60", 5 * time.Second},
		{flags{"requests": "1"}, "60", 0},
		{flags{"requests": "100"}, "86400", 0},
		{flags{"requests": "100"}, "1e300", 0},
	} {
		r := try(t, c.given, throttling(100, "Retry-After", always(c.wait)))
		if len(r.arrivals) != 1 || r.elapsed > c.lasts+time.Second {
			t.Errorf("%+v: %d requests in %v", c, len(r.arrivals), r.elapsed)
		}
	}
}

func TestAWaitThatMakesNoSenseIsIgnored(t *testing.T) {
	for _, wait := range []string{"", "-5", "NaN", "soon"} {
		r := try(t, flags{"requests": "2"}, throttling(1, "Retry-After", always(wait)))
		if !slices.Equal(r.arrivals, []time.Duration{0, 0}) || !r.warns("throttled") {
			t.Errorf("%q: requests came at %v, with %+v", wait, r.arrivals, r.Warnings)
		}
	}
}

func TestAnOpenLoopKeepsItsScheduleWhenThrottled(t *testing.T) {
	given := flags{"rate": "10", "arrival": "even", "requests": "3"}
	r := try(t, given, throttling(3, "Retry-After", always("86400")))
	if !slices.Equal(r.arrivals, []time.Duration{0, 100 * ms, 200 * ms}) || !r.warns("throttled") {
		t.Errorf("requests came at %v, with %+v", r.arrivals, r.Warnings)
	}
}

func (r trial) warns(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w measure.Warning) bool { return w.Code == code })
}
