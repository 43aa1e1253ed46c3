// Package metric is the one table of a request's latencies: what each is called, and how a record gives it.
// SLO limits, figures, tables, exports and comparisons all take their names from here.
package metric

import (
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

// A Latency is one of the times that a request has.
type Latency int

// The latencies. Those "from due" start when the request was due, and so include its wait in the client.
const (
	TTFT Latency = iota
	TTFAT
	TPOT
	ITL
	E2E
	TTFTFromDue
	TTFATFromDue
	E2EFromDue

	// Those of sound. TTFA is the time to first audio. RTF is the latency for each millisecond of sound, so that
	// in milliseconds it is the real-time factor.
	TTFA
	TTFAFromDue
	RTF
	RTFFromDue
	Underrun

	// Count is the number of latencies, so that an array can hold something of each.
	Count
)

var table = [Count]struct {
	name, short, title string
}{
	TTFT:         {"ttft", "TTFT", "TTFT"},
	TTFAT:        {"ttfat", "TTFAT", "TTFAT"},
	TPOT:         {"tpot", "TPOT", "TPOT"},
	ITL:          {"itl", "ITL", "ITL"},
	E2E:          {"e2e", "E2E", "End to end"},
	TTFTFromDue:  {"ttft_from_due", "TTFT from due", "TTFT from due"},
	TTFATFromDue: {"ttfat_from_due", "TTFAT from due", "TTFAT from due"},
	E2EFromDue:   {"e2e_from_due", "E2E from due", "End to end from due"},
	TTFA:         {"ttfa", "TTFA", "First audio"},
	TTFAFromDue:  {"ttfa_from_due", "TTFA from due", "First audio from due"},
	RTF:          {"rtf", "RTF", "Real-time factor"},
	RTFFromDue:   {"rtf_from_due", "RTF from due", "Real-time factor from due"},
	Underrun:     {"underrun", "underrun", "Underrun"},
}

var (
	// Limited are the latencies that an SLO can name.
	Limited = []Latency{TTFT, TTFAT, TPOT, ITL, E2E, TTFA, RTF, Underrun}
	// Charted are those whose whole distribution is kept for charts.
	Charted = []Latency{TTFT, TPOT, ITL, E2E}
	// Exported are those that exports and comparisons have, in the order that they show them.
	Exported = []Latency{TTFT, TPOT, ITL, E2E, TTFTFromDue, E2EFromDue}
	// OfSound are exported too, where a cell has them.
	OfSound = []Latency{TTFA, TTFAFromDue, RTF, RTFFromDue, Underrun}
)

// Name is the latency's name in flags, plans and files, such as "e2e".
func (l Latency) Name() string { return table[l].name }

// Short is its heading in a narrow column, such as "E2E".
func (l Latency) Short() string { return table[l].short }

// Title is its heading where there is room, such as "End to end".
func (l Latency) Title() string { return table[l].title }

// Find returns the latency of that name.
func Find(name string) (Latency, bool) {
	for l := range Count {
		if l.Name() == name {
			return l, true
		}
	}
	return 0, false
}

// FromDue returns the latency that ends at the same moment, but starts at the due time.
// TPOT and ITL do not start at the send, so they stay as they are.
func (l Latency) FromDue() Latency {
	switch l {
	case TTFT:
		return TTFTFromDue
	case TTFAT:
		return TTFATFromDue
	case E2E:
		return E2EFromDue
	case TTFA:
		return TTFAFromDue
	case RTF:
		return RTFFromDue
	}
	return l
}

// NeedsStream reports whether only a streamed reply has the latency.
func (l Latency) NeedsStream() bool { return l.FromDue() != E2EFromDue && !l.IsRatio() }

// IsRatio reports whether the latency is shown and limited as a plain number.
func (l Latency) IsRatio() bool { return l.FromDue() == RTFFromDue }

// Unit is "ms", or "×" for a ratio.
func (l Latency) Unit() string {
	if l.IsRatio() {
		return "×"
	}
	return "ms"
}

// BetweenTokens reports whether the latency is the pace of a reply, which takes two tokens to measure.
func (l Latency) BetweenTokens() bool { return l == TPOT || l == ITL }

// CountsTokens reports whether the latency is divided by a count of tokens, and so is only as exact as that count.
func (l Latency) CountsTokens() bool { return l == TPOT }

// A Sample holds one request's latencies in microseconds, and NaN for each that it lacks.
// Its ITL is the request's longest gap.
type Sample [Count]float64

// Of returns the latencies of a successful request. Only an open loop's requests have those from due.
func Of(r *record.Record, openLoop bool) Sample {
	var s Sample
	for l := range s {
		s[l] = math.NaN()
	}
	s[E2E] = float64(r.End - r.Sent)
	if r.First > 0 {
		s[TTFT] = float64(r.First - r.Sent)
	}
	if took, tokens := r.Decode(); tokens > 0 {
		s[TPOT] = float64(took) / float64(tokens)
	}
	if r.Answer > 0 {
		s[TTFAT] = float64(r.Answer - r.Sent)
	}
	if len(r.Gaps) > 0 {
		s[ITL] = float64(slices.Max(r.Gaps))
	}
	if openLoop {
		wait := float64(r.Sent - r.Due)
		s[TTFTFromDue] = s[TTFT] + wait
		s[TTFATFromDue] = s[TTFAT] + wait
		s[E2EFromDue] = s[E2E] + wait
	}
	if r.Audio != nil {
		s.addSound(r)
	}
	return s
}

// addSound follows the other latencies, so those from due are NaN where theirs are.
func (s *Sample) addSound(r *record.Record) {
	millis := float64(r.Audio.Length) / 1000
	s[RTF] = s[E2E] / millis
	s[RTFFromDue] = s[E2EFromDue] / millis
	if r.Audio.First > 0 {
		s[TTFA] = float64(r.Audio.First)
		s[TTFAFromDue] = s[TTFA] + s[E2EFromDue] - s[E2E]
		s[Underrun] = float64(r.Audio.Underrun)
	}
}
