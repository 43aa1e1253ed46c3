package load_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/workload"
)

func TestStagesKeepTheirTimesWhateverPutsOffTheStart(t *testing.T) {
	slowWarmup := func(c *call) {
		if c.number == 1 {
			lasting(5500 * ms)(c)
		} else {
			base(c)
		}
	}
	pause := func(job *load.Job) { job.Pause = func() { time.Sleep(time.Second) } }
	limit := func(job *load.Job) { job.Concurrency = 1 }
	for name, adjust := range map[string]func(*load.Job){"nothing": nil, "a pause": pause, "the cap": limit} {
		given := flags{"stages": "0:1s,2:1s,1:2s", "arrival": "even", "warmup": "1"}
		var got string
		for _, r := range tryJob(t, time.Hour, given, adjust, slowWarmup).records {
			if !r.Warmup {
				got += fmt.Sprint(r.Stage, "@", r.StagedDue/1e3, " ")
			}
		}
		if got != "2@1000 2@1500 3@2000 3@3000 " {
			t.Errorf("put off by %s, the requests were due at %s", name, got)
		}
	}
}

// cancelling is a session whose first request is to be cancelled.
type cancelling struct {
	load.Session
	after time.Duration
}

func (s cancelling) First() workload.Step {
	step := s.Session.First()
	step.CancelAfter = s.after
	return step
}

func TestARequestIsCancelledAtItsTimeAndSparesTheNext(t *testing.T) {
	afters := []time.Duration{100 * ms, 250 * ms, 500 * ms, 0}
	cancel := func(job *load.Job) {
		source := job.Measured.Source
		job.Measured.Source = func(index int) (load.Session, error) {
			session, err := source(index)
			return cancelling{session, afters[index]}, err
		}
	}
	r := tryJob(t, time.Hour, flags{"requests": "4"}, cancel, base)
	for i, life := range []record.Micros{100e3, 250e3, 400e3, 400e3} {
		rec := r.records[i]
		if rec.End-rec.Sent != life || rec.OnPurpose != (i < 2) || rec.ToCancel != (i < 3) {
			t.Errorf("request %d: %+v", i, rec)
		}
	}
	want(t, "connections", r.connections, 3)
	want(t, "failures", r.Requests.Failed, 0)
	r.wantBase(t)
}
