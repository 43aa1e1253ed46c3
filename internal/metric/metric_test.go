package metric

import (
	"fmt"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestTable(t *testing.T) {
	type row struct {
		name, short, title                       string
		fromDue                                  Latency
		needsStream, betweenTokens, countsTokens bool
	}
	for l, want := range [Count]row{
		TTFT:         {"ttft", "TTFT", "TTFT", TTFTFromDue, true, false, false},
		TTFAT:        {"ttfat", "TTFAT", "TTFAT", TTFATFromDue, true, false, false},
		TPOT:         {"tpot", "TPOT", "TPOT", TPOT, true, true, true},
		ITL:          {"itl", "ITL", "ITL", ITL, true, true, false},
		E2E:          {"e2e", "E2E", "End to end", E2EFromDue, false, false, false},
		TTFTFromDue:  {"ttft_from_due", "TTFT from due", "TTFT from due", TTFTFromDue, true, false, false},
		TTFATFromDue: {"ttfat_from_due", "TTFAT from due", "TTFAT from due", TTFATFromDue, true, false, false},
		E2EFromDue:   {"e2e_from_due", "E2E from due", "End to end from due", E2EFromDue, false, false, false},
		TTFA:         {"ttfa", "TTFA", "First audio", TTFAFromDue, true, false, false},
		TTFAFromDue:  {"ttfa_from_due", "TTFA from due", "First audio from due", TTFAFromDue, true, false, false},
		RTF:          {"rtf", "RTF", "Real-time factor", RTFFromDue, false, false, false},
		RTFFromDue:   {"rtf_from_due", "RTF from due", "Real-time factor from due", RTFFromDue, false, false, false},
		Underrun:     {"underrun", "underrun", "Underrun", Underrun, true, false, false},
	} {
		l := Latency(l)
		got := row{l.Name(), l.Short(), l.Title(), l.FromDue(), l.NeedsStream(), l.BetweenTokens(), l.CountsTokens()}
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		found, ok := Find(want.name)
		if !ok || found != l {
			t.Errorf("Find(%q) is %v, %t", want.name, found, ok)
		}
	}
	for _, name := range []string{"", "TTFT", "ttft_p99"} {
		if _, ok := Find(name); ok {
			t.Errorf("%q was found", name)
		}
	}
}

func TestOf(t *testing.T) {
	// Five tokens come in four chunks, and the first chunk is only reasoning.
	streamed := record.Record{
		Due:    950,
		Sent:   1000,
		First:  1200,
		Answer: 1210,
		Gaps:   []record.Micros{10, 70, 20},
		End:    1300,
		Output: 5,
	}
	oneToken := record.Record{Due: 950, Sent: 1000, First: 1200, Answer: 1200, End: 1200, Output: 1}
	onlyReasoning := record.Record{Due: 950, Sent: 1000, First: 1200, Gaps: []record.Micros{30}, End: 1230, Output: 2}
	whole := record.Record{Due: 950, Sent: 1000, End: 1300, Output: 5}

	for _, c := range []struct {
		name     string
		record   record.Record
		openLoop bool
		want     string // TTFT, TTFAT, TPOT, ITL and E2E, then TTFT, TTFAT and E2E from due
	}{
		{"closed loop", streamed, false, "[200 210 25 70 300 NaN NaN NaN]"},
		{"open loop", streamed, true, "[200 210 25 70 300 250 260 350]"},
		{"one token", oneToken, true, "[200 200 NaN NaN 200 250 250 250]"},
		{"only reasoning", onlyReasoning, true, "[200 NaN 30 30 230 250 NaN 280]"},
		{"not streamed", whole, true, "[NaN NaN NaN NaN 300 NaN NaN 350]"},
	} {
		sample := Of(&c.record, c.openLoop)
		got := fmt.Sprint(sample[:TTFA])
		if got != c.want || fmt.Sprint(sample[TTFA:]) != "[NaN NaN NaN NaN NaN]" {
			t.Errorf("%s: got %v, want %s", c.name, sample, c.want)
		}
	}
}

func TestOfSound(t *testing.T) {
	// Two seconds of sound take one, after half a second in the client's queue.
	r := record.Record{Sent: 500_000, End: 1_500_000, Audio: &record.Audio{Length: 2_000_000, First: 7, Underrun: 9}}
	sample := Of(&r, true)
	if got := fmt.Sprint(sample[TTFA:]); got != "[7 500007 500 750 9]" {
		t.Errorf("TTFA, TTFA from due, RTF and RTF from due in thousandths, and the underrun are %s", got)
	}
}
