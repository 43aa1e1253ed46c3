package measure

import (
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// Images counts those of the measured requests that were sent.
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

// A Turn has the figures of the successful requests at one place in their conversations.
type Turn struct {
	Turn   int      `json:"turn"`
	OK     int64    `json:"ok"`
	Input  *float64 `json:"mean_input_tokens"`
	Cached *float64 `json:"mean_cached_tokens"`
	TTFT   *Summary `json:"ttft_ms"`
	TPOT   *Summary `json:"tpot_ms"`
	E2E    *Summary `json:"e2e_ms"`
}

// reuse tallies what the workload shared on purpose.
type reuse struct {
	images     Images
	prefixHits int
	reusable   int64
	turns      []turnTally
}

type turnTally struct{ input, cached, ttft, tpot, e2e Histogram }

func (u *reuse) add(r *record.Record) {
	if u.images.Sent += r.Images; !r.ImageHit {
		u.images.Distinct += r.Images
	}
	if r.Error != "" {
		return
	}
	if u.reusable += int64(r.Reusable); r.Reusable > 0 {
		u.prefixHits++
	}
	if r.Turn == 0 {
		return
	}
	for len(u.turns) < r.Turn {
		u.turns = append(u.turns, turnTally{})
	}
	t, s := &u.turns[r.Turn-1], metric.Of(r, false)
	if t.input.Add(float64(r.Input)); r.Cached != nil {
		t.cached.Add(float64(*r.Cached))
	}
	t.ttft.Add(s[metric.TTFT])
	t.tpot.Add(s[metric.TPOT])
	t.e2e.Add(s[metric.E2E])
}

func (u *reuse) report(f *Figures, w WorkloadSpec) {
	if images := u.images; images.Sent > 0 {
		images.HitRate = *ratio(images.Sent-images.Distinct, images.Sent)
		f.Images = &images
	}
	if f.Requests.OK > 0 && (u.reusable > 0 || w.Prefix) {
		f.Prefix = &Prefix{*ratio(u.prefixHits, f.Requests.OK), u.reusable}
	}
	mean := func(h Histogram) *float64 { return ratio(h.mean, min(h.count, 1)) }
	for i, t := range u.turns {
		turn := Turn{i + 1, t.e2e.count, mean(t.input), mean(t.cached), t.ttft.summary(ms), t.tpot.summary(ms), t.e2e.summary(ms)}
		if f.TPOT == nil { // the replies were buffered
			turn.TPOT = nil
		}
		f.Turns = append(f.Turns, turn)
	}
}
