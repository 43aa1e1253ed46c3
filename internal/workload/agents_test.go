package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
)

// transcript gives each message's role, its text unless that is long, and its calls.
func transcript(messages []api.Message) string {
	var lines []string
	for _, m := range messages {
		line := m.Role
		if len(m.Text()) < 12 {
			line += ":" + m.Text()
		}
		for _, call := range m.ToolCalls() {
			line += fmt.Sprintf("[%s %s %s]", call.ID, call.Name, call.Text)
		}
		if m.Role == "tool" {
			line += "<" + m.Parts[0].ID + ">"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " ")
}

func TestRepliesGoBackAsAClientSendsThem(t *testing.T) {
	agent := plan.Values{"turns": 2, "requests": 2, "tools": 2, "system_tokens": 20}
	chat := plan.Values{"turns": 2, "requests": 2}
	calls := []record.ToolCall{{Name: "f", Arguments: `{"a":1}`}, {Name: "g", Arguments: `{"cut`}}
	for name, c := range map[string]struct {
		given plan.Values
		reply Reply
		want  string
	}{
		"calls": {agent, Reply{ToolCalls: calls},
			`system user assistant:[c00002000 f {"a":1}][c00002001 g {}] tool<c00002000> tool:ok<c00002001>`},
		"no call": {agent, Reply{Answer: "no"}, "system user assistant:no user"},
		"a call in a chat": {chat, Reply{ToolCalls: calls[:1]},
			`user assistant:[c00001000 f {"a":1}] tool:ok<c00001000> user`},
		"reasoning, a reply": {chat, Reply{Reasoning: "hm", Answer: "yes"}, "user assistant:yes user"},
		"only reasoning":     {chat, Reply{Reasoning: "hm"}, "user assistant:hm user"},
		"nothing":            {chat, Reply{}, "user assistant:... user"},
	} {
		steps := played(t, mustOpen(t, c.given), "salt", func(Step) Reply { return c.reply })[0]
		if got := transcript(steps[1].Messages); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
		if string(steps[1].Fields["tools"]) != string(steps[0].Fields["tools"]) {
			t.Errorf("%s: the tools changed", name)
		}
	}
}

func TestAgentsDrawWithinTheirRanges(t *testing.T) {
	w := mustOpen(t, plan.Values{
		"turns": "2..5", "fan_out": "0..3", "subagent_turns": 2, "think_time": "1s..2s", "requests": 500,
		"system_tokens": 50, "input_tokens": 10, "tool_result_tokens": "20..30", "output_tokens": 2,
		"session_header": "x-session-id",
	})
	sessions := played(t, w, "salt", saysYes)
	seen := map[string]bool{}
	ids := map[string]bool{}
	requests := 0
	for index, steps := range sessions {
		requests += len(steps)
		turns, agents := 0, 0
		for _, step := range steps {
			agents = max(agents, step.Agent)
			if step.Agent == 0 {
				turns++
			}
			opens := len(step.Messages) == 2
			if !opens && (step.Delay < time.Second || step.Delay > 2*time.Second) {
				t.Errorf("a pause is %v", step.Delay)
			}
			if added := step.Tokens - step.Reusable; !opens && (added < 20 || added > 30) {
				t.Errorf("a turn adds %d tokens", added)
			}
			if opens && index > 0 && step.ReusableOf(64) != 54 {
				t.Errorf("of a prompt with a template, %d tokens are reusable", step.ReusableOf(64))
			}
			if step.Messages[0].Text() != sessions[0][0].Messages[0].Text() {
				t.Fatal("the system prompt is not shared")
			}
			ids[fmt.Sprint(index, step.Header.Get("X-Session-Id"))] = true
			ids[step.Header.Get("X-Session-Id")] = true
		}
		if len(steps) == steps[0].SessionRequests {
			seen[fmt.Sprint(turns, agents)] = true
			if len(steps) != turns+2*agents {
				t.Errorf("%d turns and %d sub-agents made %d requests", turns, agents, len(steps))
			}
		}
	}
	if requests != 500 || len(seen) != 4*4 || len(ids) != 2*len(sessions) {
		t.Errorf("%d requests, of the shapes %v, with %d ids in %d sessions", requests, seen, len(ids)/2, len(sessions))
	}
	again := played(t, w, "pepper", saysYes)
	if sharedWords(sessions[0][0], again[0][0]) > 0 || len(again) != len(sessions) {
		t.Error("another salt must give the same lengths, and share nothing")
	}
}

func TestSessionsTooLongAreLeftOutAndCounted(t *testing.T) {
	w := mustOpen(t, plan.Values{
		"turns": "1..4", "input_tokens": 8, "output_tokens": 2, "context_tokens": 20, "requests": 99,
	})
	for _, steps := range played(t, w, "", saysYes) {
		if steps[0].SessionRequests > 2 {
			t.Fatalf("a session has %d turns", steps[0].SessionRequests)
		}
	}
	if left := w.omitted.tooLong; left < 900 || left > 1150 || noteCodes(w) != "sessions_left_out" {
		t.Errorf("%d of %d were left out, with the notes %v", left, w.omitted.tried, w.Notes("m"))
	}
	if _, err := open(t, plan.Values{"turns": 2, "context_tokens": 20}); err == nil {
		t.Error("no session fits, and there is no error")
	}
}

func TestRowsAreWholeConversations(t *testing.T) {
	rows := file(t, "a.jsonl", `{"messages":[{"role":"user","content":"a"},
		{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"x","content":"r"},{"role":"assistant","content":"b"},
		{"role":"user","content":"c"}]}`)
	listed := file(t, "b.jsonl", `{"turns":[{"text":"a"},{"text":"b","delay":1500}]}`)
	for _, c := range []struct {
		given plan.Values
		want  string
	}{
		{plan.Values{"dataset": rows, "turns": "all", "requests": 3},
			"0s user:a assistant:yes user:r assistant:yes user:c"},
		{plan.Values{"dataset": listed, "requests": 2}, "1.5s user:a assistant:yes user:b"},
		{plan.Values{"dataset": listed, "requests": 2, "think_time": "1s"}, "1s user:a assistant:yes user:b"},
		{plan.Values{"dataset": listed, "requests": 1, "turns": "first"}, "0s user:a"},
	} {
		sessions := played(t, mustOpen(t, c.given), "", saysYes)
		last := sessions[0][len(sessions[0])-1]
		if got := fmt.Sprint(last.Delay, " ", transcript(last.Messages)); got != c.want || len(sessions) != 1 {
			t.Errorf("%v: %d sessions, ending in %s; want %s", c.given, len(sessions), got, c.want)
		}
	}
}
