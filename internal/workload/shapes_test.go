package workload

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// describe gives an item's messages and its limit.
func describe(item Item) string {
	var parts []string
	for _, m := range item.Messages {
		parts = append(parts, m.Role+": "+promptText(m))
	}
	return fmt.Sprintf("%s (%d)", strings.Join(parts, " | "), item.MaxTokens)
}

func TestFilesAreReadAsTheyAre(t *testing.T) {
	const rules = "system: Keep to the house rules at all times. | "
	for name, want := range map[string][]string{
		"aiperf-multi-turn.jsonl": {"user: Name a river fish. (128)", "user: Name a soft cheese. (128)"},
		"aiperf-output-length.jsonl": {"user: List three kinds of knot. (30)",
			"user: Tell how a canal lock works. (400)", "user: Why does bread go stale? (128)"},
		"alpaca.json": {"user: Name a tool for cutting wood. (4)",
			"user: Put these in order of size.\n\nplum, melon, pea (9)"},
		"evalscope-mixed-qa.jsonl": {"system: Be brief. | user: Which tree bears acorns? (128)",
			"user: Which insect makes honey? (128)"},
		"guidellm-wrapped.json":     {"user: Name a blue flower. (128)", "user: Name a yellow bird. (128)"},
		"messages-with-tools.jsonl": {"user: When is high tide? (128)", "user: When is low tide? (128)"},
		"mt-bench.jsonl": {"user: When should leeks be sown? (128)",
			"user: Why are tracks laid on gravel? (128)"},
		"openai-batch.jsonl":      {"user: How deep is a fathom? (20)", "user: How long is a furlong? (30)"},
		"other-column-name.jsonl": {"user: Describe a kiln. (8)", "user: Describe a windmill. (10)"},
		"sharegpt-system-first.json": {rules + "user: When does the library close? (36)",
			rules + "user: Which bus goes to the harbour? (38)"},
	} {
		var got []string
		values := plan.Values{"dataset": filepath.Join("testdata", "field", name), "requests": len(want)}
		values["turns"] = "first"
		for _, item := range drawn(t, values, Draw{}) {
			got = append(got, describe(item))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func TestShapes(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"mmlu.jsonl", `{"question":"Q?","choices":["x","y"],"answer":1}`, "user: Q?\n\nA. x\nB. y (128)"},
		{"arc.jsonl", `{"question":"Q?","choices":{"text":["x","y"],"label":["A","B"]}}`,
			"user: Q?\n\nA. x\nB. y (128)"},
		{"mmlu.csv", "question,A,B,answer\nQ?,x,y,A\n", "user: Q?\n\nA. x\nB. y (128)"},
		{"qa.csv", "question,a\nQ?,yes\n", "user: Q? (128)"},
		{"squad.jsonl", `{"context":"C.","question":"Q?"}`, "user: C.\n\nQ? (128)"},
		{"orca.jsonl", `{"system_prompt":"S.","question":"Q?","tok_output_length":7}`, "system: S. | user: Q? (7)"},
		{"guidellm.csv", "prompt,output_tokens_count\nP,12\n", "user: P (12)"},
		{"cell.csv", "messages,n\n\"[{\"\"role\"\":\"\"user\"\",\"\"content\"\":\"\"P\"\"}]\",1\n", "user: P (128)"},
		{"brackets.csv", "messages,n\n[INST] P,1\n", "user: [INST] P (128)"},
		{"log.jsonl", `{"payload":{"prompt":"P","max_tokens":4096},"usage":{"completion_tokens":9}}`, "user: P (9)"},
		{"log.jsonl", `{"body":"{\"input\":\"P\",\"instructions\":\"S.\",\"max_output_tokens\":5}"}`,
			"system: S. | user: P (5)"},
		{"log.jsonl", `{"prompt":"P","completion_tokens":0,"max_tokens":6}`, "user: P (6)"},
		{"prefill.jsonl", `{"body":{"messages":[{"role":"user","content":"P"},{"role":"assistant","content":"{"}]}}`,
			"user: P | assistant: { (128)"},
	} {
		items := drawn(t, plan.Values{"dataset": file(t, c.name, c.text), "requests": 1}, Draw{})
		if got := describe(items[0]); got != c.want {
			t.Errorf("%s %s:\n got %q\nwant %q", c.name, c.text, got, c.want)
		}
	}
}

func TestRowsThatCannotBeReadSayWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		`{"frage":"a","id":1}`:                          "frage, id\nName the prompt's with --prompt-column",
		`{"messages":"[{'role': 'user', 'content'"}`:    "a.jsonl:1: the messages are written as Python prints them",
		`{"prompt":"a"}` + "\n" + `{"turns":[{"x":1}]}`: `a.jsonl:2: turn 1: no column "text"`,
	} {
		_, err := open(t, plan.Values{"dataset": file(t, "a.jsonl", text), "requests": 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// sent returns the body of a file's one request, and the notes on it.
func sent(t *testing.T, protocol, name, text string) (gjson.Result, string) {
	t.Helper()
	w, err := open(t, plan.Values{"dataset": file(t, name, text), "requests": 1, "api": protocol})
	if err != nil {
		t.Fatal(err)
	}
	s, err := w.Draw(t.Context(), Draw{Requests: 1})
	if err != nil {
		t.Fatal(err)
	}
	item, err := s.Item(0)
	if err != nil {
		t.Fatal(err)
	}
	body, err := api.Lookup(protocol).Encode(api.Options{Model: "m", Stream: true, IgnoreEOS: true}, item.Request)
	if err != nil {
		t.Fatal(err)
	}
	var notes []string
	for _, note := range w.Notes("m") {
		notes = append(notes, note.Message)
	}
	return gjson.ParseBytes(bytes.Join(body, nil)), strings.Join(notes, "\n")
}

func TestARowsFieldsAreSentOrNamed(t *testing.T) {
	const (
		tools     = `[{"type":"function","function":{"name":"f","parameters":{"type":"object"}}}]`
		flat      = `{"id":7,"prompt":"P","tools":` + tools + `,"tool_choice":"required","temperature":0.5,"seed":"x"}`
		anthropic = `{"request":{"system":[{"type":"text","text":"S"}],"max_tokens":5,"stream":false,` +
			`"tools":[{"name":"f","input_schema":{"type":"object"}}],"tool_choice":{"type":"any"},"messages":[` +
			`{"role":"user","content":"P"},` +
			`{"role":"assistant","content":[{"type":"thinking"},{"type":"tool_use","id":"c","name":"f","input":{}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"R"}]}]}}`
	)
	for _, c := range []struct{ protocol, name, text, paths, want, unsent string }{
		{"chat", "a.jsonl", flat, "[tools,tool_choice,temperature,ignore_eos,seed]",
			`[` + tools + `,"required",0.5]`, `"id", "seed"`},
		{"completions", "a.jsonl", flat, "[tools,temperature,ignore_eos]",
			`[0.5,true]`, `"id", "seed", "tools", "tool_choice"`},
		{"chat", "a.csv", "prompt,temperature,response_format\nP,0,\"{\"\"type\"\":\"\"json_object\"\"}\"\n",
			"[temperature,response_format,ignore_eos]", `[0,{"type":"json_object"}]`, ""},
		{"chat", "a.jsonl", `{"prompt":"P","tools":["hammer"],"tool_choice":"auto","temperature":451}`,
			"[tools,tool_choice,temperature]", `[]`, `"temperature", "tools", "tool_choice"`},
		{"chat", "a.jsonl", `{"url":"/v1/completions","body":{"prompt":"P","max_tokens":5,"seed":9007199254740993}}`,
			"[seed,max_tokens]", `[9007199254740993,5]`, `"url"`},
		{"chat", "a.jsonl", anthropic,
			"[tools,tool_choice,messages.#.role,messages.2.tool_calls.0.id,messages.3.tool_call_id,system]",
			`[` + tools + `,"required",["system","user","assistant","tool"],"c","c"]`,
			`"stream", "thinking in messages"`},
		{"anthropic", "a.jsonl", anthropic, "[system,tools,tool_choice,messages.2.content.0.content]",
			`["S",[{"input_schema":{"type":"object"},"name":"f"}],{"type":"any"},"R"]`,
			`"stream", "thinking in messages"`},
	} {
		body, notes := sent(t, c.protocol, c.name, c.text)
		_, unsent, _ := strings.Cut(notes, "not sent: ")
		if got := body.Get(c.paths).Raw; got != c.want || unsent != c.unsent {
			t.Errorf("%s %s:\n got %s, without %s\nwant %s, without %s",
				c.protocol, c.text, got, unsent, c.want, c.unsent)
		}
	}
}

func TestALoggedRequestWithNoLengthIsNoted(t *testing.T) {
	_, notes := sent(t, "chat", "a.jsonl", `{"body":{"prompt":"P"}}`)
	if !strings.Contains(notes, "1 of the logged requests give no output length") {
		t.Error(notes)
	}
}
