package measure

import (
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

// warningOf returns the verdict of one code over 100 requests, or nothing if it is not given.
func warningOf(code string, spec Spec, change func(i int, r *record.Record)) Verdict {
	records := oneSlot(100)
	for i, r := range records {
		change(i, r)
	}
	for _, w := range meterOf(spec, record.Outcome{}, records...).Result().Warnings {
		if w.Code == code {
			return w.Verdict
		}
	}
	return ""
}

func TestFilteredRepliesAreNotTheModels(t *testing.T) {
	for _, c := range []struct {
		finish  string
		replies int
		want    Verdict
	}{
		{"stop", 100, ""},
		{"content_filter", 5, Valid},
		{"content_filter", 6, Suspect},
		{"guardrail_intervened", 100, Suspect},
		{"refusal", 100, Suspect},
		{"safety", 100, Suspect},
	} {
		got := warningOf("replies_filtered", chat(), func(i int, r *record.Record) {
			if i < c.replies {
				r.Finish = c.finish
			}
		})
		if got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestSpeechMustBeLongEnoughForItsText(t *testing.T) {
	for _, c := range []struct {
		speaks bool
		length record.Micros
		want   Verdict
	}{
		{true, 32e6, ""}, // 128 tokens at a usual pace
		{true, 8e6, ""},  // and four times as fast
		{true, 2e6, Suspect},
		{false, 2e6, ""}, // a chat about a short clip
	} {
		spec := Spec{Repeats: 1, Protocol: ProtocolSpec{Speaks: c.speaks, Generates: !c.speaks}}
		got := warningOf("speech_short", spec, func(_ int, r *record.Record) {
			r.Audio = &record.Audio{Length: c.length}
		})
		if got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
