package load_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
)

// dropping reads every 12th request, holds it, and closes its connection with no reply.
func dropping(hold time.Duration) func(*call) {
	return func(c *call) {
		if c.number%12 == 0 {
			time.Sleep(hold)
			panic(http.ErrAbortHandler)
		}
		base(c)
	}
}

func TestDroppedRequestIsAFailure(t *testing.T) {
	for _, given := range []flags{{"concurrency": "1"}, {"rate": "2", "arrival": "even"}} {
		given["requests"] = "36"
		r := try(t, given, dropping(900*ms))
		r.wantBase(t)
		r.wantVerdict(t, measure.Invalid, "requests_failed")
		if r.Requests != (measure.Requests{Sent: 36, OK: 33, Failed: 3}) || r.Errors[0].Kind != record.Connection {
			t.Errorf("with %v: %+v, %+v", given, r.Requests, r.Errors)
		}
		want(t, "requests at the server", len(r.arrivals), 36)
		want(t, "send lag", r.Client.SendLag.Max, 0)
	}
}

func TestResentRequestKeepsItsFirstSendTime(t *testing.T) {
	r := try(t, flags{"requests": "30"}, dropping(200*ms))
	r.wantVerdict(t, measure.Suspect, "requests_resent")
	want(t, "reconnects", r.Requests.Reconnects, 2)
	want(t, "the slowest TTFT", r.TTFT.Max, 400)
	want(t, "send lag", r.Client.SendLag.Max, 0)
}
