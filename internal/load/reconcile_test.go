package load_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
)

func (r trial) wantNote(t *testing.T, code string) {
	t.Helper()
	r.wantVerdict(t, measure.Valid)
	if !slices.ContainsFunc(r.Warnings, func(w measure.Warning) bool { return w.Code == code }) {
		t.Errorf("%+v lacks %s", r.Warnings, code)
	}
}

func (r trial) wantNoTPOT(t *testing.T) {
	t.Helper()
	if r.TPOT != nil {
		t.Errorf("TPOT is %+v, want none", r.TPOT)
	}
}

func asking(tokens int) flags { return flags{"requests": "2", "output_tokens": fmt.Sprint(tokens)} }

func TestTokensWithoutText(t *testing.T) {
	for _, emptyDeltas := range []bool{true, false} { // vLLM and SGLang
		r := try(t, asking(51), func(c *call) {
			c.tokens(0, 11, word)
			if emptyDeltas {
				c.tokens(11, 50, `"content":""`)
			}
			c.at(1200*ms, finish)
			c.at(1500*ms, usage(51), "[DONE]")
		})
		r.wantVerdict(t, measure.Valid)
		want(t, "TPOT", r.TPOT.Mean, 20)
		want(t, "E2E", r.E2E.Mean, 1200)
		want(t, "gaps", r.ITL.Count, 20)
	}
}

func TestALateFinishIsNoToken(t *testing.T) {
	r := try(t, asking(11), func(c *call) {
		c.tokens(0, 11, word)
		c.at(700*ms, finish, usage(11), "[DONE]")
	})
	r.wantVerdict(t, measure.Valid)
	want(t, "TPOT", r.TPOT.Mean, 20)
	want(t, "E2E", r.E2E.Mean, 700)
}

func TestHiddenReasoning(t *testing.T) {
	r := try(t, asking(111), func(c *call) {
		c.tokens(0, 11, word)
		c.at(0, finish, `{"usage":{"prompt_tokens":128,"completion_tokens":111,`+
			`"completion_tokens_details":{"reasoning_tokens":100}}}`, "[DONE]")
	})
	r.wantNote(t, "reasoning_hidden")
	want(t, "TPOT", r.TPOT.Mean, 20)
	want(t, "tokens", r.Tokens.Output, 222)
	want(t, "reasoning tokens", r.Tokens.Reasoning, 200)

	r = try(t, asking(111), func(c *call) {
		c.tokens(0, 11, word)
		c.end(111)
	})
	r.wantVerdict(t, measure.Suspect, "usage_mismatch")
	r.wantNoTPOT(t)
}

func TestTwoChoices(t *testing.T) {
	const other = `{"choices":[{"index":1,"delta":{"content":" word"}}]}`
	log := filepath.Join(t.TempDir(), "log.jsonl")
	row := `{"model": "m", "prompt": "Name a colour.", "n": 2}` + "\n"
	if err := os.WriteFile(log, []byte(row+row), 0o600); err != nil {
		t.Fatal(err)
	}
	two := flags{"requests": "2", "extra_body": `{"n":2}`}
	for _, given := range []flags{two, {"requests": "2", "dataset": log}} {
		r := try(t, given, func(c *call) {
			for i := range 11 {
				c.tokens(i, i+1, word)
				c.at(0, other)
			}
			c.at(0, `{"choices":[{"index":1,"finish_reason":"length"}]}`)
			c.end(22)
		})
		r.wantVerdict(t, measure.Valid)
		want(t, "TPOT", r.TPOT.Mean, 20)
		want(t, "ITL", r.ITL.Mean, 20)
		want(t, "tokens", r.Tokens.Output, 44)
	}

	r := try(t, two, func(c *call) {
		c.tokens(0, 11, word)
		c.at(0, finish)
	})
	want(t, "replies that ended before their second choice", r.Requests.Failed, 2)
}

func TestUsageThatContradictsTheStream(t *testing.T) {
	for _, chunks := range []int{96, 4} {
		serve := func(c *call) {
			c.tokens(0, chunks, word)
			c.end(32)
		}
		for _, r := range []trial{try(t, asking(32), serve), tryJob(t, time.Hour, asking(32), countWords, serve)} {
			r.wantVerdict(t, measure.Suspect, "usage_mismatch")
			r.wantNoTPOT(t)
		}
	}
}

func TestRepliesWithNothingInThem(t *testing.T) {
	given := flags{"requests": "10", "ignore_eos": "false", "slo": "e2e_mean=1s"}
	for _, endTokens := range []int{0, 1} {
		r := try(t, given, func(c *call) { c.at(5*ms, finish, usage(endTokens), "[DONE]") })
		r.wantVerdict(t, measure.Invalid, "empty_replies")
		want(t, "good requests", r.SLO.Good, 0)
	}

	r := try(t, given, func(c *call) {
		if c.number == 3 {
			c.end(0)
		} else {
			base(c)
		}
	})
	r.wantVerdict(t, measure.Suspect, "empty_replies")

	// To time the prefill alone, people ask for one token. It need not have any text.
	try(t, asking(1), func(c *call) { c.at(200*ms, finish, usage(1), "[DONE]") }).wantVerdict(t, measure.Valid)
}

func TestTokensThatAToolParserHoldsBack(t *testing.T) {
	const name = `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f"}}]}}]`
	serve := func(runningCount string) func(*call) {
		return func(c *call) {
			c.at(200*ms, name+runningCount+"}")
			c.tokens(1, 11, `"tool_calls":[{"function":{"arguments":"a"}}]`)
			c.end(18)
		}
	}
	r := try(t, asking(18), serve(""))
	r.wantNote(t, "tpot_unknown")
	r.wantNoTPOT(t)

	// The tokens that close the call have no chunk either, and their time must not pass for that of all the missing.
	r = try(t, asking(18), func(c *call) {
		c.at(200*ms, name+"}")
		c.tokens(1, 11, `"tool_calls":[{"function":{"arguments":"a"}}]`)
		c.at(500*ms, finish, usage(18), "[DONE]")
	})
	r.wantNote(t, "tpot_unknown")
	r.wantNoTPOT(t)

	r = try(t, asking(18), serve(`,"usage":{"prompt_tokens":128,"completion_tokens":8}`))
	r.wantVerdict(t, measure.Valid)
	want(t, "TPOT", r.TPOT.Mean, 20)
}
