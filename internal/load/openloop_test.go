package load_test

import (
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
)

func TestFirstSessionHasTheWholeDurationAfterWaitingForTheWarmup(t *testing.T) {
	given := flags{"rate": "10", "arrival": "even", "concurrency": "1", "warmup": "1", "duration": "1s", "turns": "8"}
	r := try(t, given, base)

	// The warm-up holds the one slot for 3.2 s. Three turns of 400 ms start within the second after that.
	want(t, "turns", r.Requests.OK, 3)
}

func TestPauseOfTheClientIsNotTheCaps(t *testing.T) {
	pauseBeforeTheSixth := func(job *load.Job) {
		schedule := job.Measured.Schedule
		asked := 0
		job.Measured.Schedule = func() time.Duration {
			asked++
			if asked == 6 {
				time.Sleep(time.Second)
			}
			return schedule()
		}
	}
	given := flags{"rate": "10", "arrival": "even", "concurrency": "2", "requests": "12"}
	r := tryJob(t, time.Hour, given, pauseBeforeTheSixth, lasting(55*ms))

	// The client slept from the fifth request's time for a second, through the due times of all the rest.
	due := map[int]record.Micros{}
	for _, rec := range r.records {
		due[rec.Index] = rec.Due
	}
	for _, rec := range r.records {
		if rec.Index >= 5 {
			want(t, "send lag", rec.SendLag(), due[4]+1e6-rec.Due)
		}
	}
}
