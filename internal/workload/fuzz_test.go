package workload

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
	"unicode/utf8"
)

func FuzzTemplatesKeepTextAndValues(f *testing.F) {
	f.Add(`Say {"a": {b}} `, "{prompt} $1 }}", "{")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		if !utf8.ValidString(value) {
			return // no reader gives such a row
		}
		row, _ := json.Marshal(map[string]string{" My Prompt": value})
		escape := strings.NewReplacer("{", "{{", "}", "}}").Replace
		got, err := columnsOf(string(row)).fill(escape(before) + "{my_prompt}" + escape(after))
		want := before + value + after
		if err != nil || got.Str != want {
			t.Errorf("got %q, %v; want %q", got.Str, err, want)
		}
	})
}

func FuzzScriptsCanBeSent(f *testing.F) {
	f.Add(`{"conversations":[{"from":"human","value":"a"},{"from":"gpt","value":"b"},`+
		`{"from":"human","value":"c"}]}`, uint8(1))
	f.Add(`{"messages":[{"role":"system","content":"a"},{"role":"user","content":[{"text":"b"}]},`+
		`{"role":"assistant"}],"max_tokens":"5.0"}`, uint8(0))
	f.Fuzz(func(t *testing.T, row string, turns uint8) {
		if !json.Valid([]byte(row)) || row[0] != '{' {
			return
		}
		spec := &Spec{API: "chat"}
		if turns >= 128 {
			spec.API = "anthropic"
		}
		spec.Turns = plan.FixedTurns(1 + int(turns%3))
		found, err := findRequest(spec, columnsOf(row))
		if err != nil {
			return
		}
		s, err := found.script()
		if err != nil || s.Turns == nil {
			return
		}
		for _, turn := range s.Turns {
			if len(s.Turns) != spec.Turns.Max || len(turn.Messages) == 0 || turn.Output < 0 || turn.Output > 1e7 {
				t.Fatalf("%d turns were asked for: %+v", spec.Turns.Max, s)
			}
			request := api.Request{Messages: turn.Messages, Fields: s.Fields}
			if _, err := spec.protocol().Encode(api.Options{}, request); err != nil {
				t.Fatal(err)
			}
		}
	})
}
