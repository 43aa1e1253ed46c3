package load_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
)

// The model makes 101 tokens, 20 ms apart. Its server holds the first few back, and sends the rest in fours.
func TestALongFirstChunkIsSaidToLowerTPOT(t *testing.T) {
	for _, c := range []struct {
		opening, reasoning int
		slo                string
		verdict            measure.Verdict
		says               string
	}{
		{opening: 1, verdict: measure.Valid},
		{opening: 5, verdict: measure.Valid},
		{opening: 13, verdict: measure.Valid, says: "12% below"},
		{opening: 13, slo: "tpot_p50=19ms", verdict: measure.Suspect, says: "12% below"},
		{opening: 41, verdict: measure.Suspect, says: "40% below"},
		{opening: 41, reasoning: 300, verdict: measure.Suspect, says: "40% below"},
	} {
		given := asking(101 + c.reasoning)
		if c.slo != "" {
			given["slo"] = c.slo
		}
		r := try(t, given, func(call *call) {
			if c.reasoning > 0 {
				call.at(100*ms, delta(`"reasoning":"A summary of what was thought."`))
			}
			call.tokens(c.opening-1, c.opening, `"content":"`+strings.Repeat(" word", c.opening)+`"`)
			for last := c.opening + 3; last < 101; last += 4 {
				call.tokens(last, last+1, `"content":" word word word word"`)
			}
			call.at(0, finish, fmt.Sprintf(`{"usage":{"prompt_tokens":128,"completion_tokens":%d,`+
				`"completion_tokens_details":{"reasoning_tokens":%d}}}`, 101+c.reasoning, c.reasoning), "[DONE]")
		})
		want(t, "TPOT", r.TPOT.Mean, 20*float64(101-c.opening)/100)
		var said string
		for _, w := range r.Warnings {
			if w.Code == "long_first_chunk" {
				said = w.Message
			}
		}
		if r.Verdict != c.verdict || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%+v: %s with %+v", c, r.Verdict, r.Warnings)
		}
	}
}
