package sim

import (
	"slices"
	"time"
)

// prefillBudget is the most prompt tokens computed in one step. Longer prompts
// take several, so they slow the rest of the batch without freezing it.
const prefillBudget = 2048

// A sequence is one request on its way through the scheduler.
type sequence struct {
	prompt  prompt
	length  int           // tokens to generate
	arrived time.Duration // on the scheduler's timeline

	cached    int // prompt tokens found in the cache
	prefilled int // prompt tokens cached or computed
	generated int

	// progress is signalled when generated grows. It carries no tokens, so a
	// reader that falls behind costs no memory and blocks nobody.
	progress chan struct{}
}

func newSequence(p prompt, length int) *sequence {
	return &sequence{prompt: p, length: length, progress: make(chan struct{}, 1)}
}

// A scheduler does the arithmetic of continuous batching. It reads no clock and
// takes no lock: its caller alternates begin and finish, and waits in between.
type scheduler struct {
	cfg     Config
	cache   *prefixCache
	now     time.Duration // when the latest step ends
	waiting []*sequence
	running []*sequence
	totals  totals
}

// totals count tokens and finished requests since the engine started.
type totals struct {
	prompt, generated, cacheQueries, cacheHits, finished int64
}

func newScheduler(cfg Config) *scheduler {
	return &scheduler{cfg: cfg, cache: newPrefixCache(cfg.CacheTokens)}
}

// submit queues seq, and reports false if the queue is full.
func (s *scheduler) submit(seq *sequence, at time.Duration) bool {
	// A request that has a free slot only waits for the next step, and does not count as queued.
	freeSlots := s.cfg.MaxBatch - len(s.running)
	queued := len(s.waiting) - freeSlots
	if s.cfg.MaxQueue > 0 && queued >= s.cfg.MaxQueue {
		return false
	}
	seq.arrived = at
	s.waiting = append(s.waiting, seq)
	return true
}

// abort forgets seq, wherever it is.
func (s *scheduler) abort(seq *sequence) {
	same := func(other *sequence) bool { return other == seq }
	s.waiting = slices.DeleteFunc(s.waiting, same)
	s.running = slices.DeleteFunc(s.running, same)
}

// begin starts the next step and returns when it ends, or false if there is no
// work. A step starts where the last one ended, however late the call comes, so
// timer error does not accumulate.
func (s *scheduler) begin() (end time.Duration, ok bool) {
	if len(s.running) == 0 {
		if len(s.waiting) == 0 {
			return 0, false
		}
		s.now = max(s.now, s.waiting[0].arrived)
	}
	// Share out the prefill budget in order, and admit new requests while some of it is left.
	computed := 0
	for i := 0; computed < prefillBudget; i++ {
		if i == len(s.running) && !s.admit() {
			break
		}
		seq := s.running[i]
		n := min(seq.prompt.tokens-seq.prefilled, prefillBudget-computed)
		seq.prefilled += n
		computed += n
	}
	s.now += s.cfg.Step +
		s.cfg.StepPerSequence*time.Duration(len(s.running)) +
		s.cfg.PrefillPerToken*time.Duration(computed)
	return s.now, true
}

// admit moves the head of the queue into the batch. The arrival check keeps a
// loop that is catching up from serving a request before it was sent.
func (s *scheduler) admit() bool {
	if len(s.waiting) == 0 || len(s.running) == s.cfg.MaxBatch || s.waiting[0].arrived > s.now {
		return false
	}
	seq := s.waiting[0]
	s.waiting[0] = nil
	s.waiting = s.waiting[1:]
	s.running = append(s.running, seq)

	// The last prompt token is always computed: it yields the first output.
	reusable := seq.prompt.blocks[:(seq.prompt.tokens-1)/blockTokens]
	seq.cached = s.cache.match(reusable) * blockTokens
	seq.prefilled = seq.cached
	s.totals.cacheQueries += int64(seq.prompt.tokens)
	s.totals.cacheHits += int64(seq.cached)
	return true
}

// finish ends the step: each sequence whose prompt is computed gains a token.
func (s *scheduler) finish() {
	for _, seq := range s.running {
		if seq.prefilled < seq.prompt.tokens {
			continue
		}
		if seq.generated == 0 {
			s.cache.store(seq.prompt.blocks)
			s.totals.prompt += int64(seq.prompt.tokens)
		}
		seq.generated++
		s.totals.generated++
		if seq.generated == seq.length {
			s.totals.finished++
		}
		signal(seq.progress)
	}
	s.running = slices.DeleteFunc(s.running, func(seq *sequence) bool { return seq.generated == seq.length })
}

// kvUsage is the share of the KV cache that is in use. The cache has room for a whole batch of full contexts.
func (s *scheduler) kvUsage() float64 {
	held := 0
	for _, seq := range s.running {
		held += seq.prefilled + seq.generated
	}
	return float64(held) / (float64(s.cfg.MaxBatch) * float64(s.cfg.Context))
}

// signal wakes the receiver of c, which has room for one value, without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
