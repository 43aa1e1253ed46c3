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

// dealt returns the due time of each request, by what its source was asked for: below zero in the warm-up.
func dealt(t *testing.T, job Job, into map[int]time.Duration) {
	var began time.Duration
	for _, p := range []Phase{job.Warmup, job.Measured} {
		due := p.Schedule()
		for i := 0; (i < p.Requests || p.Requests == 0 && p.Duration > 0) && (p.Duration == 0 || due < p.Duration); i, due = i+1, p.Schedule() {
			session, _ := p.Source(i)
			item := session.First()
			if _, twice := into[item.Tokens]; twice {
				t.Fatalf("request %d is sent twice", item.Tokens)
			}
			into[item.Tokens] = began + due
		}
		began += due
	}
}

func TestSharesAddUpToTheWhole(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		concurrency, requests, warmup := rng.IntN(12), rng.IntN(40), rng.IntN(12)
		duration, warmTime := time.Duration(rng.IntN(2))*time.Second, time.Duration(0)
		if requests == 0 {
			duration = time.Second
		}
		if warmup > 9 {
			warmup, warmTime = 0, 300*time.Millisecond
		}
		whole := func() Job {
			schedule := func(seed uint64) pace.Schedule { return pace.Arrivals{Rate: 20, Burstiness: 1, Seed: seed}.Schedule() }
			return Job{
				Concurrency: concurrency,
				Warmup:      Phase{func(i int) (Session, error) { return numbered(-1 - i), nil }, schedule(1), warmup, warmTime},
				Measured:    Phase{func(i int) (Session, error) { return numbered(i), nil }, schedule(2), requests, duration},
			}
		}
		alone, together := map[int]time.Duration{}, map[int]time.Duration{}
		dealt(t, whole(), alone)
		shards, slots := MostShards(concurrency, requests, 1+rng.IntN(7)), 0
		for i := range shards {
			job := whole()
			job.Share(i, shards)
			dealt(t, job, together)
			slots += job.Concurrency
		}
		if !maps.Equal(alone, together) || slots != concurrency {
			t.Fatalf("%d shards of %d requests after %d, at concurrency %d, with %d slots:\n%v\nis not\n%v", shards, requests, warmup, concurrency, slots, together, alone)
		}
	}
}
