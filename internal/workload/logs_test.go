package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestTheLogsOfSeveralServersAreReplayedTogether(t *testing.T) {
	var logs [2]string
	for server := range logs {
		for i := range surveyRows + 100 {
			logs[server] += fmt.Sprintf(`{"ts_ms":%d,"prompt_tokens":9,"completion_tokens":2}`+"\n", 100*i+50*server)
		}
	}
	folder := t.TempDir()
	for server, text := range logs {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(server, ".jsonl")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{folder, file(t, "joined.jsonl", logs[0]+logs[1])} {
		for key, value := range map[string]any{"duration": "200ms", "requests": 4} {
			got := outline(t, mustOpen(t, plan.Values{"trace": path, key: value}))
			if want := "0s 9/2/0 | 50ms 9/2/0 | 100ms 9/2/0 | 150ms 9/2/0"; got != want {
				t.Errorf("%s by %s: got %s, want %s", path, key, got, want)
			}
		}
	}
}

func TestALogThatIsUnlikeItsTrafficIsNoted(t *testing.T) {
	const masked = `{"ts_s":1,"messages":[{"role":"user","content":"masked"}],"completion_tokens":2,`
	for text, want := range map[string]string{
		masked + `"usage":{"prompt_tokens":3000}}`:                            "unused_columns text_missing!",
		masked + `"usage":{"prompt_tokens":30}}`:                              "unused_columns",
		`{"ts_s":1,"prompt":"P","max_tokens":4096}`:                           "limit_as_length",
		`{"ts_s":1,"prompt":"P","max_tokens":4096,"completion_tokens":2000}`:  "",
		`{"ts_s":1,"body":{"prompt":"P","max_tokens":4096,"functions":[{}]}}`: "",
	} {
		if got := noteCodes(mustOpen(t, plan.Values{"trace": file(t, "a.jsonl", text)})); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestALogWithNoTextIsReplayedByItsLengths(t *testing.T) {
	path := file(t, "a.csv", "ts_s,prompt,prompt_tokens,completion_tokens\n1,,300,4\n2,,200,5\n")
	if got := outline(t, mustOpen(t, plan.Values{"trace": path})); got != "0s 300/4/0 | 1s 200/5/0" {
		t.Error(got)
	}
}

func TestWhatIsNoPromptIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"ts":1,"input":512,"output":64}`:                 "a.jsonl:1: input is a number",
		`{"ts":1,"input":["a","b"]}`:                       "a.jsonl:1: the prompt is a list of texts",
		`{"ts":1,"prompt":[1,2]}`:                          "a.jsonl:1: the prompt is a list of token ids",
		`{"ts":1,"messages":[{"role":"user","parts":[]}]}`: "a.jsonl:1: a message of the user's has no content",
	} {
		_, err := open(t, plan.Values{"trace": file(t, "a.jsonl", text)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestOtherProtocolsFieldsAreTranslated(t *testing.T) {
	const format = `{"format":{"type":"json_schema","name":"n","schema":{}}}`
	for _, c := range []struct{ protocol, body, want string }{
		{"chat", `{"input":"P","text":` + format + `}`,
			`[{"type":"json_schema","json_schema":{"name":"n","schema":{}}}]`},
		{"chat", `{"prompt":"P","stop_sequences":["x"]}`, `[["x"],true]`},
	} {
		body, _ := sent(t, c.protocol, "a.jsonl", `{"body":`+c.body+`}`)
		if got := body.Get("[response_format,text,stop,stop_sequences,ignore_eos]").Raw; got != c.want {
			t.Errorf("%s: got %s, want %s", c.body, got, c.want)
		}
	}
}

func TestARowOfLengthsFollowsTheColumnFlags(t *testing.T) {
	path := file(t, "a.csv", "ts_s,input_tokens,made,reply\n1,10,7,abcd\n2,10,0,ab\n3,10,9,abcdef\n")
	for _, c := range []struct{ key, column, want string }{
		{"length_column", "made", "0s 10/7/0 | 2s 10/9/0"},
		{"output_column", "reply", "0s 10/2/0 | 1s 10/1/0 | 2s 10/3/0"},
	} {
		got := outline(t, mustOpen(t, plan.Values{"trace": path, c.key: c.column}))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.key, got, c.want)
		}
		_, err := open(t, plan.Values{"trace": path, c.key: "absent"})
		if err == nil || !strings.Contains(err.Error(), `a.csv:2: no column "absent"`) {
			t.Errorf("%s: a column that is not there gave %v", c.key, err)
		}
	}
}

func TestASessionIsKeptThoughALateRowOfItComesFirst(t *testing.T) {
	path := file(t, "a.jsonl", `{"ts_s":0,"session_id":"a","prompt":"ab","max_tokens":1}
		{"ts_s":100,"session_id":"b","prompt":"ab","max_tokens":2}
		{"ts_s":1,"session_id":"b","prompt":"ab","max_tokens":3}`)
	got := outline(t, mustOpen(t, plan.Values{"trace": path, "duration": "10s"}))
	if got != "0s 1/1/0 | 1s 1/3/0" {
		t.Error(got)
	}
}

func TestAnAssumedUnitIsJudgedByTheWholeSpan(t *testing.T) {
	text := "timestamp,input_length,output_length\n"
	for i := range 40 {
		text += fmt.Sprintf("%d,1,1\n", i%39) // The last is as early as the first, as in logs that were joined.
	}
	if got := noteCodes(mustOpen(t, plan.Values{"trace": file(t, "a.csv", text)})); got != "trace_unit!" {
		t.Errorf("the notes are %q", got)
	}
}

func TestWhereLeadsIntoABody(t *testing.T) {
	path := file(t, "a.jsonl", `{"ts_s":0,"body":{"model":"a","prompt":"ab","max_tokens":1}}
		{"ts_s":1,"body":{"model":"b","prompt":"ab","max_tokens":2}}`)
	w := mustOpen(t, plan.Values{"trace": path, "where": map[string]any{"body.model": "b"}})
	if got := outline(t, w) + noteCodes(w); got != "0s 1/2/0" {
		t.Error(got)
	}
}

func TestASettingWithNothingToActOnIsNoted(t *testing.T) {
	path := file(t, "a.jsonl", `{"prompt":"ab","max_tokens":1}`)
	dated := file(t, "a.csv", "timestamp,input_length,output_length\n2026-01-01 10:00:00,9,1\n")
	weka := file(t, "a.json", `{"requests":[{"t":0,"in":9,"out":1}]}`)
	hashed := file(t, "b.jsonl", `{"timestamp":0,"input_length":16,"output_length":1,"hash_ids":[1]}`)
	if got := noteCodes(mustOpen(t, plan.Values{"trace": hashed, "time_unit": "s", "block_size": 16})); got != "" {
		t.Errorf("settings that apply gave the notes %q", got)
	}
	for _, values := range []plan.Values{
		{"dataset": path, "where": map[string]any{"tongue": "en"}},
		{"trace": path, "where": map[string]any{"tongue": "en"}},
		{"dataset": path, "think_time": "1s"},
		{"trace": path, "max_think_time": "1s"},
		{"trace": path, "speed": 2},
		{"dataset": path, "time_unit": "s"},
		{"dataset": path, "block_size": 16},
		{"trace": path, "time_unit": "s"},
		{"trace": dated, "time_unit": "s"},
		{"trace": dated, "block_size": 16},
		{"trace": weka, "time_unit": "ms"},
		{"trace": weka, "length_column": "made"},
	} {
		if got := noteCodes(mustOpen(t, values)); got != "setting_unused" {
			t.Errorf("%v: the notes are %q", values, got)
		}
	}
}

func TestShareGPTsSpeakersMatchInAnyCase(t *testing.T) {
	const row = `{"conversations":[{"from":"System","value":"house rules"},{"from":"Human ","value":"which bus"},
		{"from":"GPT","value":"the number nine"}]}`
	body, _ := sent(t, "chat", "a.jsonl", row)
	if got := body.Get("messages.#.role").Raw; got != `["system","user"]` {
		t.Error(got)
	}
}

func TestRowsOutsideShareGPTsDefaultBoundsAreCounted(t *testing.T) {
	const row = `{"conversations":[{"from":"human","value":"%s"},{"from":"gpt","value":"the number nine"}]}`
	path := file(t, "a.jsonl", fmt.Sprintf(row, "which bus goes")+fmt.Sprintf(row, strings.Repeat("ab ", 1500)))
	notes := mustOpen(t, plan.Values{"dataset": path}).Notes("m")
	if len(notes) != 1 || !strings.HasSuffix(notes[0].Message, "left out 1 of the rows that were drawn, and kept 1") {
		t.Errorf("the notes are %v", notes)
	}
	if got := noteCodes(mustOpen(t, plan.Values{"dataset": path, "max_input_tokens": 99})); got != "" {
		t.Errorf("the user's own bound gave %q", got)
	}
}

func TestWhatAMessageLosesInAnotherProtocolIsNamed(t *testing.T) {
	for row, want := range map[string]string{
		`{"messages":[{"role":"user","content":"P","name":"bob"}]}`:             `"name in messages"`,
		`{"messages":[{"role":"user","content":[{"type":"text","text":"P"}]}]}`: "",
	} {
		_, notes := sent(t, "anthropic", "a.jsonl", row)
		_, named, _ := strings.Cut(notes, ": ")
		if named != want {
			t.Errorf("%s: the notes are %q, want %s", row, notes, want)
		}
	}
}

func TestCacheMarksAreSentOrNamed(t *testing.T) {
	const (
		mark   = `"cache_control":{"type":"ephemeral","ttl":"1h"}`
		plain  = `{"text":"A","type":"text"}`
		marked = `{` + mark + `,"text":"B","type":"text"}`
		blocks = `[` + plain + `,` + marked + `,` + plain + `]`
		call   = `{` + mark + `,"id":"c","input":{},"name":"f","type":"tool_use"}`
		result = `{` + mark + `,"content":"B","tool_use_id":"c","type":"tool_result"}`
		tool   = `{` + mark + `,"input_schema":{"type":"object"},"name":"t"}`
	)
	says := func(role, block string) string {
		return `"messages":[{"role":"` + role + `","content":[` + block + `]}]`
	}
	for _, c := range []struct{ row, path, want string }{
		{`"prompt":"P","system":` + blocks, "system", blocks},
		{says("user", plain+","+marked+","+plain), "messages.0.content", blocks},
		{says("assistant", plain+","+call), "messages.0.content.1", call},
		{says("user", result), "messages.0.content.0", result},
		{says("user", `{"type":"tool_result","tool_use_id":"c","content":[`+marked+`]}`),
			"messages.0.content.0", result},
		{`"prompt":"P","tools":[` + tool + `]`, "tools.0", tool},
		{`"prompt":"P","tools":[{"function":{"name":"t","parameters":{"type":"object"}},` + mark + `}]`,
			"tools.0", tool},
		{`"prompt":"P",` + mark, "{cache_control}", "{" + mark + "}"},
	} {
		body, notes := sent(t, "anthropic", "a.jsonl", "{"+c.row+"}")
		if got := body.Get(c.path).Raw; got != c.want || notes != "" {
			t.Errorf("%s: sent %s, with the notes %q", c.row, got, notes)
		}
		body, notes = sent(t, "responses", "a.jsonl", "{"+c.row+"}")
		if strings.Contains(body.Raw, cacheControl) || !strings.Contains(notes, cacheControl) {
			t.Errorf("%s: responses sent %s, with the notes %q", c.row, body.Raw, notes)
		}
	}
	// The next request of the session has moved the mark on, and must still have the same blocks.
	body, _ := sent(t, "anthropic", "a.jsonl", "{"+says("user", plain+","+plain)+"}")
	if got := body.Get("messages.0.content").Raw; got != "["+plain+","+plain+"]" {
		t.Errorf("blocks with no mark were sent as %s", got)
	}
}

func TestWhatAFileLosesIsNoted(t *testing.T) {
	const weka = `{"totals":1,"requests":[{"type":"s","t":0,"in":9,"out":1,"stop":"end_turn"},
		{"type":"subagent","t":1,"subagent_type":"x","status":"done","requests":[{"t":0,"in":9,"out":1,"ttft":1}]}]}`
	for _, c := range []struct {
		text  string
		turns int
		want  string
	}{
		{`{"prompt":"P"} {"prompt":" "} {"prompt":null} {"messages":[]}`, 1, "an empty prompt left out 3 of"},
		{`{"turns":["a","b"]} {"turns":["a"]}`, 2, "too few turns or documents left out 1 of"},
		{weka, 1, `not sent: "stop", "ttft", "status", "totals"`},
		{`{"session_id":"a","tenant":"b","payloads":[{"prompt":"P","max_tokens":1}]}`, 1, `not sent: "tenant"`},
	} {
		notes := mustOpen(t, plan.Values{"dataset": file(t, "a.jsonl", c.text), "turns": c.turns}).Notes("m")
		if len(notes) != 1 || !strings.Contains(notes[0].Message, c.want) {
			t.Errorf("%s: the notes are %v, want %s", c.text, notes, c.want)
		}
	}
}

func TestASpreadsheetsDatesAreNotTakenForSecondsInSilence(t *testing.T) {
	path := file(t, "a.csv", "timestamp,input_tokens,output_tokens\n46083.375,9,1\n46083.5,9,1\n")
	notes := mustOpen(t, plan.Values{"trace": path}).Notes("m")
	if len(notes) != 1 || !notes[0].Suspect || !strings.Contains(notes[0].Message, "46083.375 may be a spreadsheet's") {
		t.Errorf("the notes are %v", notes)
	}
	if got := noteCodes(mustOpen(t, plan.Values{"trace": path, "time_unit": "s"})); got != "" {
		t.Errorf("with a unit, the notes are %q", got)
	}
}

func TestARowThatListsTextsToEmbedIsABatch(t *testing.T) {
	const row = `{"method":"POST","url":"/v1/embeddings","body":{"input":["abab","cdcdcd","ef"]}}`
	body, notes := sent(t, "embeddings", "a.jsonl", row)
	if got := body.Get("input").Raw; got != `["abab","cdcdcd","ef"]` || notes != "" {
		t.Errorf("sent %s, with the notes %q", got, notes)
	}
	values := plan.Values{"dataset": file(t, "a.jsonl", row), "api": "embeddings", "requests": 1}
	w := mustOpen(t, values)
	if plain := played(t, w, "", saysYes)[0][0]; plain.Texts != 3 || plain.Tokens != 6 {
		t.Errorf("the batch has %d texts and %d tokens", plain.Texts, plain.Tokens)
	}
	for i, text := range played(t, w, "salt", saysYes)[0][0].Batch {
		if !strings.HasSuffix(text, "\n"+body.Get("input").Array()[i].Str) {
			t.Errorf("%q has no salt", text)
		}
	}
	values["batch_size"] = 2
	if _, err := open(t, values); err == nil || !strings.Contains(err.Error(), "cannot go with --batch-size") {
		t.Errorf("with a batch size, got %v", err)
	}
}

func TestTheSummaryOfASparseTrace(t *testing.T) {
	path := file(t, "a.csv", "ts_s,input_tokens,output_tokens\n0,1,1\n7200,1,1\n")
	got := mustOpen(t, plan.Values{"trace": path}).Summary()
	if !strings.Contains(got, "at 0.500 requests an hour") || !strings.Contains(got, "Prompts have 1 token,") {
		t.Error(got)
	}
}
