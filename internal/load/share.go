package load

import (
	"cmp"
	"time"

	"github.com/inferbench/inferbench/internal/pace"
)

// A Share is one shard's part of a job, which it works out alone. Requests are dealt to the
// slots in turn, and slots to the shards, so that a shard with more slots has more to send.
// A round is as many requests as the whole job has slots.
type Share struct {
	Index, Of int // the shard's number, from 0, and the number of shards
	slots     int // of the whole job; one for each shard if it has no cap
}

// MostShards returns how many shards a job can keep busy, up to limit. A concurrency or a number of items
// of 0 sets no bound.
func MostShards(concurrency, items, limit int) int {
	return min(limit, cmp.Or(concurrency, limit), cmp.Or(items, limit))
}

// own returns how many of the first so many slots are the shard's.
func (s Share) own(slots int) int { return (slots - s.Index + s.Of - 1) / s.Of }

// count returns how many of the first n requests are the shard's.
func (s Share) count(n int) int {
	rounds, rest := n/s.slots, n%s.slots
	return rounds*s.own(s.slots) + s.own(rest)
}

// Whole returns the index in the whole job of one of the shard's requests.
func (s Share) Whole(index int) int {
	perRound := s.own(s.slots)
	round, place := index/perRound, index%perRound
	return round*s.slots + place*s.Of + s.Index
}

// Share cuts the job down to one of so many shards, of which there may be no more than MostShards.
func (j *Job) Share(index, of int) Share {
	s := Share{Index: index, Of: of, slots: cmp.Or(j.Concurrency, of)}
	if j.Concurrency > 0 {
		j.Concurrency = s.own(s.slots)
	}
	j.Warmup = s.phase(j.Warmup)
	j.Measured = s.phase(j.Measured)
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

// schedule gives the shard's own arrivals, and skips those of the others. Once the phase is over it gives the first
// arrival past the end, whichever shard's that is, so that every shard begins its next phase at the same time.
func (s Share) schedule(whole Phase) pace.Schedule {
	var given, drawn int  // arrivals of this shard, and of the whole job
	var due time.Duration // the latest that was drawn
	over := func() bool {
		noRequestsLeft := whole.Requests > 0 && drawn > whole.Requests
		noTimeLeft := whole.Duration > 0 && due >= whole.Duration
		empty := whole.Requests == 0 && whole.Duration == 0
		return drawn > 0 && (noRequestsLeft || noTimeLeft || empty)
	}
	return func() time.Duration {
		for drawn <= s.Whole(given) && !over() {
			due = whole.Schedule()
			drawn++
		}
		given++
		return due
	}
}
