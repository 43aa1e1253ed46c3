package api

import (
	"fmt"
	"slices"
	"testing"
)

func TestNegotiationLeavesOutOnlyWhatItMust(t *testing.T) {
	type has = func(string) bool
	// when returns a server that gives the message to a request with all those fields.
	when := func(message string, fields ...string) func(has) string {
		return func(sent has) string {
			if slices.ContainsFunc(fields, func(name string) bool { return !sent(name) }) {
				return ""
			}
			return message
		}
	}
	const quoted = "extra_forbidden in {max_tokens, max_completion_tokens, ignore_eos, stream_options}"
	var (
		eos = when("Unrecognized request argument supplied: ignore_eos", "ignore_eos")
		two = when("Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
			"max_tokens", "max_completion_tokens")
		newName = when("Unrecognized request argument supplied: max_completion_tokens", "max_completion_tokens")
		oldName = when("'max_tokens' is not supported with this model. Use 'max_completion_tokens'.", "max_tokens")
	)
	for name, c := range map[string]struct {
		rules []func(has) string
		want  string
		tries int
	}{
		"vLLM":                 {nil, "[]", 1},
		"OpenAI":               {[]func(has) string{eos, oldName}, "[max_tokens ignore_eos]", 3},
		"Azure":                {[]func(has) string{two, eos}, "[max_tokens ignore_eos]", 3},
		"an old Azure":         {[]func(has) string{newName, eos}, "[max_completion_tokens ignore_eos]", 3},
		"one, the old name":    {[]func(has) string{two, newName}, "[max_completion_tokens]", 3},
		"the request quoted":   {[]func(has) string{when(quoted, "ignore_eos")}, "[ignore_eos]", 4},
		"a limit too high":     {[]func(has) string{when("'max_tokens' or 'max_completion_tokens' is high")}, "[]", 3},
		"then something else":  {[]func(has) string{eos, when("no such model")}, "[ignore_eos]", 2},
		"nothing ever pleases": {[]func(has) string{when(quoted)}, "[]", 12},
	} {
		n := Negotiate(chat.Added(Options{Stream: true, IgnoreEOS: true}))
		refusal := func() string {
			for _, rule := range c.rules {
				if message := rule(func(name string) bool { return !slices.Contains(n.Omit(), name) }); message != "" {
					return message
				}
			}
			return ""
		}
		tries := 1
		for n.Refused(refusal()) {
			tries++
		}
		if got := fmt.Sprint(n.Omit()); got != c.want || tries != c.tries {
			t.Errorf("%s: left out %s after %d requests, want %s after %d", name, got, tries, c.want, c.tries)
		}
	}
}

func TestTheUsersFieldsAreNotOurs(t *testing.T) {
	for want, o := range map[string]Options{
		"[]":                      {LengthField: "max_tokens"},
		"[max_completion_tokens]": {IgnoreEOS: true, Extra: object{"max_tokens": 5, "ignore_eos": true}},
		"[stream_options]":        {Stream: true, Extra: object{"max_tokens": nil}},
	} {
		if got := fmt.Sprint(chat.Added(o)); got != want {
			t.Errorf("%+v: got %s, want %s", o, got, want)
		}
	}
}

func TestMostOutputFollowsTheExtraBody(t *testing.T) {
	r := Request{MaxTokens: 10}
	if got := chat.MostOutput(Options{Extra: object{"n": 3, "max_completion_tokens": 500}}, r); got != 1500 {
		t.Errorf("got %d", got)
	}
	if got := ollama.MostOutput(Options{Extra: object{"options": object{"num_predict": 70}}}, r); got != 70 {
		t.Errorf("got %d", got)
	}
	one, both := object{"max_tokens": nil}, object{"max_tokens": nil, "max_completion_tokens": nil}
	if !chat.LimitsOutput(Options{Extra: one}) || chat.LimitsOutput(Options{Extra: both}) {
		t.Error("a request has a limit while one of its names is left")
	}
}
