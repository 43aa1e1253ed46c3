package load

import (
	"cmp"
	"time"

	"github.com/inferbench/inferbench/internal/pace"
)

// A Share is one shard's part of a job, which it works out alone. Requests are dealt to the
// slots in turn, and slots to the shards, so that a shard with more slots has more to send.
type Share struct{ Index, Of, slots int }

// MostShards returns how many shards a job can keep busy.
func MostShards(concurrency, items, limit int) int {
	return min(limit, cmp.Or(concurrency, limit), cmp.Or(items, limit))
}

// own returns how many of each round of slots are the shard's.
func (s Share) own(slots int) int { return (slots - s.Index + s.Of - 1) / s.Of }

// count returns how many of the first n requests are the shard's.
func (s Share) count(n int) int { return n/s.slots*s.own(s.slots) + s.own(n%s.slots) }

// Whole returns the index in the whole job of one of the shard's requests.
func (s Share) Whole(index int) int {
	own := s.own(s.slots)
	return index/own*s.slots + index%own*s.Of + s.Index
}

// Share cuts the job down to one of so many shards, of which there may be no more than MostShards.
func (j *Job) Share(index, of int) Share {
	s := Share{index, of, cmp.Or(j.Concurrency, of)}
	if j.Concurrency > 0 {
		j.Concurrency = s.own(s.slots)
	}
	j.Warmup, j.Measured = s.phase(j.Warmup), s.phase(j.Measured)
	return s
}

func (s Share) phase(whole Phase) Phase {
	p := Phase{Requests: s.count(whole.Requests), Duration: whole.Duration}
	p.Source = func(index int) (Session, error) { return whole.Source(s.Whole(index)) }
	if whole.Schedule != nil {
		p.Schedule = s.schedule(whole)
	}
	return p
}

// schedule skips the others' arrivals. Past the phase's end it gives the first arrival that
// is, whoever's that was, so that every shard begins its next phase at the same time.
func (s Share) schedule(whole Phase) pace.Schedule {
	var own, next int
	var due time.Duration
	over := func() bool {
		return next > 0 && (whole.Requests > 0 && next > whole.Requests || whole.Duration > 0 && due >= whole.Duration || whole.Requests == 0 && whole.Duration == 0)
	}
	return func() time.Duration {
		for ; next <= s.Whole(own) && !over(); next++ {
			due = whole.Schedule()
		}
		own++
		return due
	}
}
