package workload

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

// played returns the steps of each session, in the order of one slot whose every reply is given by reply.
func played(t *testing.T, w *Workload, salt string, reply func(Step) Reply) [][]Step {
	t.Helper()
	s, err := w.Draw(t.Context(), Draw{Salt: salt, Requests: w.spec.Requests})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var sessions [][]Step
	for index := range s.Len {
		session, err := s.Session(index)
		if err != nil {
			t.Fatal(err)
		}
		steps := []Step{session.First()}
		for i := 0; i < len(steps); i++ {
			if steps[i].Err != nil {
				t.Fatal(steps[i].Err)
			}
			if steps[i].Continues {
				answer := reply(steps[i])
				answer.ID = steps[i].ID
				steps = append(steps, session.Next(answer)...)
			}
		}
		sessions = append(sessions, steps)
	}
	return sessions
}

func saysYes(step Step) Reply { return Reply{Answer: "yes", InputTokens: step.Tokens, OutputTokens: 2} }

func mustOpen(t *testing.T, values plan.Values) *Workload {
	t.Helper()
	w, err := open(t, values)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// outline gives each session's start, and each request's delay, input, output and ideal reuse.
func outline(t *testing.T, w *Workload) string {
	t.Helper()
	var sessions []string
	for i, steps := range played(t, w, "", saysYes) {
		text := fmt.Sprint(w.Time(i))
		for j, step := range steps {
			if j > 0 {
				text += fmt.Sprint(" +", step.Delay)
			}
			text += fmt.Sprintf(" %d/%d/%d", step.Tokens, step.MaxTokens, step.Reusable)
		}
		sessions = append(sessions, text)
	}
	return strings.Join(sessions, " | ")
}

func noteCodes(w *Workload) string {
	var codes []string
	for _, note := range w.Notes("m") {
		if note.Suspect {
			note.Code += "!"
		}
		codes = append(codes, note.Code)
	}
	return strings.Join(codes, " ")
}

const (
	burstGPTHeader = "Timestamp,Request tokens,Response tokens\n"
	azureHeader    = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
	bailianHeader  = "chat_id,parent_chat_id,timestamp,input_length,output_length\n"
	hi             = `"messages":[{"role":"user","content":"hi"}],"max_tokens":5`
)

func fieldSample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "field", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTraceFormats(t *testing.T) {
	for _, c := range []struct {
		name, file, text string
		given            plan.Values
		want, notes      string
	}{
		{name: "Mooncake", text: `{"timestamp":1715300000001,"input_length":1300,"output_length":5,"hash_ids":[0,1,2]}
			{"timestamp":1715300000001,"input_length":600,"output_length":1,"hash_ids":[0.0,9007199254740993]}
			{"timestamp":1715300000251.5,"input_length":3,"output_length":1}`,
			want: "0s 1300/5/0 | 0s 600/1/512 | 250.5ms 3/1/0"},
		{name: "BurstGPT", file: "a.csv", text: "timestamp,Session ID,Model,REQUEST_TOKENS,response tokens\n" +
			"5,s,GPT-4,10,20\n6,s,GPT-4,0,0\n7.1,s,GPT-4, 30 ,40.0\n",
			want: "0s 10/20/0 | 2.1s 30/40/0", notes: "unused_columns row_model rows_left_out"},
		{name: "Azure", file: "a.csv", text: azureHeader +
			"2023-11-16 23:59:59.9799600,1,2\n2023-11-17 00:00:01,3,4\n" +
			"2023-11-17 01:00:02.5+01:00,5,6\n2023-11-17T00:00:03Z,7,8\n",
			want: "0s 1/2/0 | 1.02004s 3/4/0 | 2.52004s 5/6/0 | 3.02004s 7/8/0"},
		{name: "Bailian", text: fieldSample(t, "bailian-trace.jsonl"),
			want: "0s 64/4/0 +3s 96/4/64 | 1.5s 64/4/32", notes: "unused_columns"},
		{name: "Bailian's child before its parent, and an id that is equal only by its place", text: `
			{"chat_id":2,"parent_chat_id":1,"timestamp":9,"input_length":32,"output_length":1,"hash_ids":[8,6]}
			{"chat_id":1,"parent_chat_id":-1,"timestamp":7,"input_length":32,"output_length":1,"hash_ids":[5,6]}`,
			want: "0s 32/1/0 +2s 32/1/0"},
		{name: "GuideLLM", text: fieldSample(t, "guidellm-trace.jsonl"),
			want: "0s 40/4/0 | 1.25s 70/6/0", notes: "trace_unit"},
		{name: "a unit by its key", text: fieldSample(t, "guidellm-trace.jsonl"), given: plan.Values{"time_unit": "ms"},
			want: "0s 40/4/0 | 1.25ms 70/6/0"},
		{name: "whole times with no ids", file: "a.csv", text: "timestamp,input_length,output_length\n0,1,1\n250,1,1\n",
			want: "0s 1/1/0 | 250ms 1/1/0", notes: "trace_unit"},
		{name: "a unit in the name", file: "a.csv", text: "time_s,prompt_tokens,completion_tokens\n3,1,1\n0,2,1\n",
			want: "0s 2/1/0 | 3s 1/1/0"},
		{name: "smaller blocks", text: `{"timestamp":0,"input_length":190,"output_length":1,"hash_ids":[1,2,3]}
			{"timestamp":1,"input_length":300,"output_length":1,"hash_ids":[1,2,4,5,6]}`,
			want: "0s 190/1/0 | 1ms 300/1/128", notes: "trace_blocks"},
		{name: "blocks that do not fit",
			text:  `{"timestamp":0,"input_length":190,"output_length":1,"hash_ids":[1,2,3]}`,
			given: plan.Values{"block_size": 256}, want: "0s 190/1/0", notes: "trace_blocks!"},
		{name: "Mooncake's sessions", text: `{"session_id":"a","timestamp":1000,"input_length":10,"output_length":3}
			{"session_id":"b","timestamp":1500,"text_input":"abcd","output_length":4}
			{"session_id":"a","delay":250,"input_length":5,"output_length":3}
			{"session_id":"b","timestamp":2500,"text_input":"ef"}`,
			given: plan.Values{"speed": 2},
			want:  "0s 10/3/0 +125ms 17/3/12 | 500ms 2/4/0 +500ms 5/128/4", notes: "default_length"},
		{name: "a log out of order, cut by time", given: plan.Values{"duration": "3s"}, text: `
			{"ts":"2026-01-01T00:00:09Z",` + hi + `}
			{"ts":"2026-01-01T00:00:02.5Z","body":{` + hi + `}}
			{"ts":"2026-01-01T00:00:00Z","payload":{` + hi + `}}`,
			want: "0s 1/5/0 | 2.5s 1/5/0"},
		{name: "a log cut by number", given: plan.Values{"requests": 2, "output_tokens": 9}, text: `
			{"created":1767225605,` + hi + `}{"created":1767225607,` + hi + `}{"created":1767225603,` + hi + `}
			{"created":1767225609,` + hi + `}{"created":1767225600,` + hi + `}`,
			want: "0s 1/9/0 | 3s 1/9/0"},
		{name: "a log's session, newest first", given: plan.Values{"max_think_time": "2s"}, text: `
			{"timestamp":1767225609000,"session_id":7,"prompt":"abcdef","max_tokens":3}
			{"timestamp":1767225601000,"session_id":7,"prompt":"abcd","max_tokens":2}
			{"timestamp":1767225600000,"session_id":7,"prompt":"ab","max_tokens":1}`,
			want: "0s 1/1/0 +1s 2/2/0 +2s 3/3/0"},
		{name: "a context", given: plan.Values{"context_tokens": 99}, text: fieldSample(t, "bailian-trace.jsonl"),
			want: "0s 64/4/0", notes: "unused_columns sessions_left_out"},
		{name: "a batch file", text: fieldSample(t, "openai-batch.jsonl"),
			want: "0s 10/20/0 | 0s 10/30/0", notes: "unused_columns"},
		{name: "AIPerf's inputs", file: "a.json", text: `{"data":[{"session_id":"a","payloads":[{` + hi + `},{` +
			hi + `}]}]}`,
			want: "0s 1/5/0 +0s 1/5/0"},
		{name: "MLPerf", text: `{"conversation_id":"a","turn":1,"role":"user","content":"ab","system":"cd"}
			{"conversation_id":"a","turn":2,"role":"assistant","content":"abcdef"}
			{"conversation_id":"a","turn":3,"role":"tool","delay_seconds":1.5,"tool_results":[{"content":"abcd"}]}
			{"conversation_id":"b","turn":1,"role":"user","content":"ab"}`,
			want: "0s 2/3/0 +1.5s 6/128/4 | 0s 1/128/0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.file == "" {
				c.file = "a.jsonl"
			}
			values := plan.Values{"trace": file(t, c.file, c.text)}
			maps.Copy(values, c.given)
			w := mustOpen(t, values)
			if got := outline(t, w); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if got := noteCodes(w); got != c.notes {
				t.Errorf("the notes are %q, want %q: %v", got, c.notes, w.Notes("m"))
			}
		})
	}
}

func TestBrokenTraces(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n":                                    "a.csv:2: not a known trace: its columns are a, b",
		burstGPTHeader + "-1,1,1\n":                     `a.csv:2: Timestamp is "-1", but must be a number`,
		burstGPTHeader + "NaN,1,1\n":                    `a.csv:2: Timestamp is "NaN"`,
		burstGPTHeader + "1e30,1,1\n":                   `a.csv:2: Timestamp is "1e30"`,
		burstGPTHeader + "1,1,1\n,1,1\n":                `a.csv:3: Timestamp is ""`,
		burstGPTHeader + "1,-1,1\n":                     `a.csv:2: Request tokens is "-1"`,
		burstGPTHeader + "1,1.5,1\n":                    `a.csv:2: Request tokens is "1.5"`,
		burstGPTHeader + "1,12.000,1\n":                 `a.csv:2: Request tokens is "12.000"`,
		burstGPTHeader + "1,1,10000001\n":               `a.csv:2: Response tokens is "10000001"`,
		burstGPTHeader + "1,1,\n":                       `a.csv:2: Response tokens is ""`,
		azureHeader + "01/02/2024 10:00,1,1\n":          `a.csv:2: TIMESTAMP is "01/02/2024 10:00", but must be a date`,
		bailianHeader + "1,-1,0,1,1\n2,7,1,1,1\n":       "a.csv:3: parent_chat_id is 7, and no row has that chat_id",
		bailianHeader + "1,-1,0,1,1\n1,-1,1,1,1\n":      "a.csv:3: chat_id 1 is also that of line 2",
		bailianHeader + "2,3,0,1,1\n3,2,1,1,1\n":        "a.csv:2: the parents of chat_id 2 form a cycle",
		`{"input_length":1,"hash_ids":[1,null]}`:        "a.jsonl:1: hash_ids is",
		`{"ts":0,"input_length":1}` + "\n" + `{"ts":0}`: "a.jsonl:2: input_length is missing",
		`{"prompt":"a"}` + "\n" + `{"x":0}`:             "a.jsonl:2: no column is known to hold a prompt",
		`{"requests":[{"in":1,"out":1},{"in":1}]}`:      "a.jsonl:1: request 2: out is missing",
		`{"turns":[{"text":"a","spawns":["b"]}]}`:       "a.jsonl:1: turn 1: forks and spawns are not read",
	} {
		name := "a.csv"
		if text[0] == '{' {
			name = "a.jsonl"
		}
		_, err := open(t, plan.Values{"trace": file(t, name, text)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, want)
		}
	}
}

func TestUnlikelyRateMakesAnAmbiguousUnitSuspect(t *testing.T) {
	text := "timestamp,input_length,output_length\n"
	for i := range 40 {
		text += fmt.Sprintf("%d,1,1\n", i/4) // four a second, or 4,000
	}
	if got := noteCodes(mustOpen(t, plan.Values{"trace": file(t, "a.csv", text)})); got != "trace_unit!" {
		t.Errorf("the notes are %q", got)
	}
}

func TestSummarySaysWhatWasUnderstood(t *testing.T) {
	w := mustOpen(t, plan.Values{"trace": "testdata/field/bailian-trace.jsonl"})
	want := "testdata/field/bailian-trace.jsonl (Bailian): 3 requests in 2 sessions, which start over 1.5s " +
		"at 0.667 sessions a second, with timestamp read as seconds. " +
		"Prompts have 64 to 96 (mean 75) tokens in blocks of 16, and replies 4."
	if got := w.Summary(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func sharedWords(a, b Step) int {
	x, y := strings.Fields(a.Text()), strings.Fields(b.Text())
	n := 0
	for n < min(len(x), len(y)) && x[n] == y[n] {
		n++
	}
	tokens, _ := halves{}.Count(strings.Join(x[:n], " "))
	return tokens
}

func TestWEKASessionsShareOnlyTheirHead(t *testing.T) {
	const session = `{"id":"x","block_size":32,"tool_tokens":32,"system_tokens":10,"requests":[
		{"type":"s","t":0,"in":100,"out":5,"hash_ids":[1,2,3]},
		{"type":"s","t":9,"in":140,"out":5,"hash_ids":[1,2,3,4],"think_time":2},
		{"type":"s","t":20,"in":70,"out":5,"hash_ids":[1,5],"think_time":0}]}`
	dir := filepath.Dir(file(t, "1.json", session))
	if err := os.WriteFile(filepath.Join(dir, "2.json"), []byte(session), 0o600); err != nil {
		t.Fatal(err)
	}
	w := mustOpen(t, plan.Values{"dataset": dir, "requests": 8, "reuse_rows": true})
	got := played(t, w, "salt", saysYes)
	if len(got) != 3 || len(got[2]) != 2 || got[2][0].SessionRequests != 3 {
		t.Fatalf("8 requests are %d sessions", len(got))
	}
	for name, c := range map[string]struct {
		a, b   Step
		shared int
	}{
		"a turn that extends":  {got[0][0], got[0][1], 96},
		"a turn that forgets":  {got[0][1], got[0][2], 32},
		"two traces":           {got[0][0], got[1][0], 32},
		"a trace played again": {got[0][0], got[2][0], 0},
	} {
		if shared := sharedWords(c.a, c.b); shared != c.shared || c.b.Reusable != c.shared {
			t.Errorf("%s: %d tokens are shared and %d reusable, want %d", name, shared, c.b.Reusable, c.shared)
		}
		if tokens, _ := (halves{}).Count(c.b.Text()); tokens != c.b.AskedInput {
			t.Errorf("%s: the prompt has %d tokens, want %d", name, tokens, c.b.AskedInput)
		}
	}
}

func TestALogsRequestsKeepTheirModelToolsAndSharing(t *testing.T) {
	row := `{"time":%d,"body":{"model":"%s","temperature":0.5,"max_tokens":4,"messages":[
		{"role":"system","content":"a system prompt that is shared"},{"role":"user","content":"%d"}]}}`
	log := file(t, "a.jsonl", fmt.Sprintf(row, 1767225600, "lora", 1)+fmt.Sprintf(row, 1767225601, "lora", 2))
	got := played(t, mustOpen(t, plan.Values{"trace": log}), "salt", saysYes)
	first, second := got[0][0], got[1][0]
	if first.Model != "lora" || string(first.Fields["temperature"]) != "0.5" {
		t.Errorf("the request is %+v", first.Request)
	}
	system := first.Messages[0].Text()
	if system != second.Messages[0].Text() || strings.HasPrefix(system, "a system") || second.Reusable < 14 {
		t.Errorf("the system prompts are %q and %q, with %d reusable", system, second.Messages[0].Text(),
			second.Reusable)
	}
	overridden := played(t, mustOpen(t, plan.Values{"trace": log, "model": "m"}), "salt", saysYes)
	if overridden[0][0].Model != "" {
		t.Error("--model did not override the row's")
	}
}

func TestALongSessionsIDsAreNotTooManyValues(t *testing.T) {
	request := `{"t":0,"in":1,"out":1,"hash_ids":[` + strings.Repeat("1,", 600_000) + `1]}`
	w := mustOpen(t, plan.Values{"trace": file(t, "a.json", `{"requests":[`+request+","+request+`]}`)})
	if !w.Untimed() || w.RequestsPerSession() != 2 {
		t.Errorf("a session has %v requests", w.RequestsPerSession())
	}
}

func FuzzTracesAreOrderedAndPlayable(f *testing.F) {
	f.Add(burstGPTHeader + "5,1,2\n7.25,3,4.0\n")
	f.Add(azureHeader + "2023-11-16 23:59:59.97,1,2\n2023-11-17T01:00:02+01:00,5,6\n")
	f.Add(bailianHeader + "1,-1,0,1,1\n2,1,1,1,1\n3,1,1,1,1\n")
	f.Add(`{"session_id":1,"timestamp":1,"input_length":2,"hash_ids":[0,1.0]}{"session_id":1,"text_input":"a"}`)
	f.Add(`{"requests":[{"type":"subagent","t":1,"requests":[{"in":1,"out":1}]},{"type":"subagent","requests":[]},` +
		`{"t":2,"in":1,"out":1,"api_time":1},{"type":"subagent","requests":[{"in":1,"out":0}]},{"in":1,"out":1}]}`)
	f.Add(`{"conversation_id":"a","turn":1,"role":"tool"}{"conversation_id":"a","turn":2,"role":"assistant"}`)
	f.Fuzz(func(t *testing.T, text string) {
		name := "a.csv"
		if strings.HasPrefix(text, "{") {
			name = "a.jsonl"
		}
		w, err := open(t, plan.Values{"trace": file(t, name, text), "context_tokens": 5000})
		if err != nil {
			return
		}
		var last time.Duration
		for i, steps := range played(t, w, "salt", saysYes) {
			if w.Time(i) < last || len(steps) != w.sizes[i] {
				t.Fatalf("session %d starts at %v, and plays %d of %d requests", i, w.Time(i), len(steps), w.sizes[i])
			}
			last = w.Time(i)
			for _, step := range steps {
				if step.Delay < 0 || step.MaxTokens < 1 {
					t.Fatalf("a step is %+v", step)
				}
			}
		}
	})
}
