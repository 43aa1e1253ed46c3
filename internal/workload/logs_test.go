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
