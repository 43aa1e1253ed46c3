package load

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/workload"
)

// A numbered session is one request, with its number in place of its length.
type numbered int

func (n numbered) First() workload.Step              { return workload.Step{Item: workload.Item{Tokens: int(n)}} }
func (numbered) Next(workload.Reply) []workload.Step { return nil }

// addDueTimes adds the due time of each of an open loop's requests to a map, by the request's number.
func addDueTimes(t *testing.T, job Job, into map[int]time.Duration) {
	var began time.Duration
	for _, p := range []Phase{job.Warmup, job.Measured} {
		covers := func(index int, due time.Duration) bool {
			requestsLeft := index < p.Requests || p.Requests == 0 && p.Duration > 0
			return requestsLeft && (p.Duration == 0 || due < p.Duration)
		}
		due := p.Schedule()
		for i := 0; covers(i, due); i++ {
			session, _ := p.Source(i)
			number := session.First().Tokens
			if _, twice := into[number]; twice {
				t.Fatalf("request %d is sent twice", number)
			}
			into[number] = began + due
			due = p.Schedule()
		}
		began += due
	}
}

// numberedJob completes a job that has only its limits. The requests of its warm-up are numbered below zero.
func numberedJob(job Job) Job {
	job.Warmup.Source = func(i int) (Session, error) { return numbered(-1 - i), nil }
	job.Warmup.Schedule = pace.Arrivals{Rate: 20, Burstiness: 1, Seed: 1}.Schedule()
	job.Measured.Source = func(i int) (Session, error) { return numbered(i), nil }
	job.Measured.Schedule = pace.Arrivals{Rate: 20, Burstiness: 1, Seed: 2}.Schedule()
	return job
}

func randomLimits(rng *rand.Rand) Job {
	var job Job
	job.Concurrency = rng.IntN(12)
	job.Measured.Requests = rng.IntN(40)
	job.Warmup.Requests = rng.IntN(12)
	job.Measured.Duration = time.Duration(rng.IntN(2)) * time.Second
	if job.Measured.Requests == 0 {
		job.Measured.Duration = time.Second
	}
	if job.Warmup.Requests > 9 {
		job.Warmup = Phase{Duration: 300 * time.Millisecond}
	}
	return job
}

func TestSharesAddUpToTheWhole(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		limits := randomLimits(rng)
		alone := map[int]time.Duration{}
		addDueTimes(t, numberedJob(limits), alone)

		together := map[int]time.Duration{}
		shards := MostShards(limits.Concurrency, limits.Measured.Requests, 1+rng.IntN(7))
		slots := 0
		for i := range shards {
			job := numberedJob(limits)
			job.Share(i, shards)
			addDueTimes(t, job, together)
			slots += job.Concurrency
		}
		if !maps.Equal(alone, together) || slots != limits.Concurrency {
			t.Fatalf("%d shards of %+v, with %d slots:\n%v\nis not\n%v", shards, limits, slots, together, alone)
		}
	}
}
