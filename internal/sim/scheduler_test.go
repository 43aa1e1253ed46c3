package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// roundConfig has costs that are easy to add up by hand.
func roundConfig() Config {
	cfg := Default()
	cfg.MaxBatch = 2
	cfg.Step = 100 * ms
	cfg.StepPerSequence = 10 * ms
	cfg.PrefillPerToken = ms
	return cfg
}

// words returns n words that no other stem shares.
func words(stem string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s-%d ", stem, i)
	}
	return b.String()
}

func sequenceOf(text string, length int) *sequence {
	var p prompt
	p.addText(text)
	return newSequence(p, length)
}

// drain steps s until it is idle, and returns the times of each sequence's tokens.
func drain(s *scheduler, seqs ...*sequence) [][]time.Duration {
	times := make([][]time.Duration, len(seqs))
	for end, ok := s.begin(); ok; end, ok = s.begin() {
		s.finish()
		for i, seq := range seqs {
			if seq.generated > len(times[i]) {
				times[i] = append(times[i], end)
			}
		}
	}
	return times
}

func TestTimeline(t *testing.T) {
	type job struct {
		at, in int
		tokens []int // when each is due, in milliseconds like at
	}
	for name, jobs := range map[string][]job{
		"alone":                        {{0, 5, []int{115, 225, 335}}},
		"a batch shares its steps":     {{0, 5, []int{132, 252}}, {0, 7, []int{132, 252, 362}}},
		"an arrival joins next step":   {{0, 5, []int{115, 242, 352}}, {50, 7, []int{242}}},
		"no service before arrival":    {{0, 5, []int{115, 225, 352}}, {116, 7, []int{352}}},
		"idle time is not made up for": {{0, 5, []int{115}}, {1000, 5, []int{1115}}},
		"first in, first out": {
			{0, 1, []int{122}}, {0, 1, []int{122, 243, 364}}, {0, 1, []int{243}}, {0, 1, []int{364}},
		},
		"a long prompt takes several steps": {
			{0, 48, []int{2168, 4336, 4556}}, {0, 2000 + 2048 + 100, []int{4556}},
		},
		"a spent budget holds the queue": {{0, 2048, []int{2158}}, {0, 1, []int{2269}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScheduler(roundConfig())
			var seqs []*sequence
			for i, j := range jobs {
				seqs = append(seqs, sequenceOf(words(fmt.Sprint(i), j.in), len(j.tokens)))
				s.submit(seqs[i], time.Duration(j.at)*ms)
			}
			for i, got := range drain(s, seqs...) {
				var want []time.Duration
				for _, n := range jobs[i].tokens {
					want = append(want, time.Duration(n)*ms)
				}
				if !slices.Equal(got, want) {
					t.Errorf("request %d got tokens at %v, want %v ms", i, got, jobs[i].tokens)
				}
			}
		})
	}
}

func TestQueueLimit(t *testing.T) {
	for maxQueue, want := range map[int]int{0: 100, 1: 3, 5: 7} {
		cfg := roundConfig()
		cfg.MaxQueue = maxQueue
		s := newScheduler(cfg)
		accepted := 0
		for range 100 {
			if s.submit(sequenceOf("a", 1), 0) {
				accepted++
			}
		}
		if accepted != want {
			t.Errorf("MaxQueue %d accepted %d requests, want %d", maxQueue, accepted, want)
		}
	}
}

func TestPrefixCache(t *testing.T) {
	a := words("a", 16)
	b := words("b", 16)
	c := words("c", 16)
	for _, tc := range []struct {
		name    string
		size    int
		earlier []string
		prompt  string
		cached  int
	}{
		{"cold", 64, nil, a + b + "x", 0},
		{"repeated", 64, []string{a + b + "x"}, a + b + "x", 32},
		{"the last token is computed", 64, []string{a + b}, a + b, 16},
		{"shared prefix", 64, []string{a + b}, a + c + "x", 16},
		{"same block after another prefix", 64, []string{a + b, c}, c + b + "x", 16},
		{"the oldest is evicted", 32, []string{a, b, c}, a + "x", 0},
		{"use keeps a block", 32, []string{a, b, a + "x", c}, a + "x", 16},
		{"the tail goes first", 32, []string{a + b + c}, a + b + c + "x", 32},
		{"off", 0, []string{a}, a + "x", 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cfg := roundConfig()
			cfg.CacheTokens = tc.size
			s := newScheduler(cfg)
			for _, text := range tc.earlier {
				s.submit(sequenceOf(text, 1), s.now)
				drain(s)
			}
			seq := sequenceOf(tc.prompt, 1)
			s.submit(seq, s.now)
			ttft := drain(s, seq)[0][0] - seq.arrived
			want := 110*ms + time.Duration(seq.prompt.tokens-tc.cached)*ms
			if seq.cached != tc.cached || ttft != want {
				t.Errorf("%d cached with TTFT %v, want %d and %v", seq.cached, ttft, tc.cached, want)
			}
		})
	}
}

// The demo relies on this curve.
func TestDefaultsSaturate(t *testing.T) {
	var rate, ttft []float64
	for _, clients := range []int{1, 8, 32, 64} {
		s := newScheduler(Default())
		seqs := make([]*sequence, clients)
		for i := range seqs {
			seqs[i] = sequenceOf(words(fmt.Sprint(i), 128), 32)
			s.submit(seqs[i], 0)
		}
		ttft = append(ttft, drain(s, seqs...)[clients-1][0].Seconds())
		rate = append(rate, float64(s.totals.generated)/s.now.Seconds())
	}
	if rate[1] < 4*rate[0] || rate[2] < 1.5*rate[1] || rate[3] > 1.05*rate[2] {
		t.Errorf("tokens/s %.0f should rise up to 32 clients, then level off", rate)
	}
	if !slices.IsSorted(ttft) || ttft[3] < 3*ttft[2] {
		t.Errorf("TTFT %.3f should rise, and jump beyond 32 clients", ttft)
	}
}
