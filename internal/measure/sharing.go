package measure

import (
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// Images counts the images in the measured requests that were sent, whether or not those succeeded.
type Images struct {
	Sent     int     `json:"sent"`
	Distinct int     `json:"distinct"`
	HitRate  float64 `json:"hit_rate"`
}

// Prefix is what the successful prompts shared with earlier ones: the most that a cache could have served.
type Prefix struct {
	HitRate        float64 `json:"hit_rate"`
	ReusableTokens int64   `json:"reusable_tokens"`
}

// LastTurn holds all the turns after it too.
const LastTurn = 100

// A Turn has the figures of the successful requests at one place in their conversations, without sub-agents'.
type Turn struct {
	Turn   int      `json:"turn"`
	OK     int64    `json:"ok"`
	Input  *float64 `json:"mean_input_tokens"`
	Cached *float64 `json:"mean_cached_tokens"`
	TTFT   *Summary `json:"ttft_ms"`
	TPOT   *Summary `json:"tpot_ms"`
	E2E    *Summary `json:"e2e_ms"`
}

// A sharingTally adds up what the workload shared on purpose: images, prefixes and the earlier turns of conversations.
type sharingTally struct {
	images         Images
	prefixHits     int
	reusableTokens int64
	turns          []turnTally
	sessions       sessionTally
}

type turnTally struct{ input, cached, ttft, tpot, e2e Histogram }

func (s *sharingTally) add(r *record.Record) {
	s.sessions.add(r)
	s.images.Sent += r.Images
	if !r.ImageHit {
		s.images.Distinct += r.Images
	}
	if r.Error != "" {
		return
	}
	s.reusableTokens += int64(r.Reusable)
	if r.Reusable > 0 {
		s.prefixHits++
	}
	if r.Turn == 0 || r.Agent > 0 {
		return
	}
	turn := min(r.Turn, LastTurn)
	for len(s.turns) < turn {
		s.turns = append(s.turns, turnTally{})
	}
	s.turns[turn-1].add(r)
}

func (t *turnTally) add(r *record.Record) {
	t.input.Add(float64(r.Input))
	if r.Cached != nil {
		t.cached.Add(float64(*r.Cached))
	}
	sample := metric.Of(r, false)
	t.ttft.Add(sample[metric.TTFT])
	t.tpot.Add(sample[metric.TPOT])
	t.e2e.Add(sample[metric.E2E])
}

// addTo sets Images, Prefix, Sessions and Turns in figures that are otherwise complete.
func (s *sharingTally) addTo(f *Figures, w WorkloadSpec) {
	f.Sessions = s.sessions.figures()
	if s.images.Sent > 0 {
		images := s.images
		images.HitRate = *ratio(images.Sent-images.Distinct, images.Sent)
		f.Images = &images
	}
	if f.Requests.OK > 0 && (s.reusableTokens > 0 || w.Prefix) {
		f.Prefix = &Prefix{
			HitRate:        *ratio(s.prefixHits, f.Requests.OK),
			ReusableTokens: s.reusableTokens,
		}
	}
	for i, t := range s.turns {
		turn := Turn{
			Turn:   i + 1,
			OK:     t.e2e.count,
			Input:  t.input.meanOrNil(),
			Cached: t.cached.meanOrNil(),
			TTFT:   t.ttft.summary(ms),
			E2E:    t.e2e.summary(ms),
		}
		if f.TPOT != nil { // A cell whose replies were buffered has none, and so neither do its turns.
			turn.TPOT = t.tpot.summary(ms)
		}
		f.Turns = append(f.Turns, turn)
	}
}
