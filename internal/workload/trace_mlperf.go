package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/dataset"
)

// A conversation gathers the lines of MLPerf's agentic format, each of which is a message.
type conversation struct {
	id     string
	first  dataset.Row
	script script
	// replied says that the latest turn has had its reply, so that the next line begins another.
	replied bool
}

func (r *traceReader) readMLPerf(c columns) error {
	id := c.traceValue("conversation_id").name()
	if id != r.conversation.id {
		if err := r.endConversation(); err != nil {
			return err
		}
		r.conversation = conversation{id: id, first: dataset.Row{Path: r.row.Path, Line: r.row.Line}}
	}
	c = columnsOf(strings.Clone(r.row.JSON)) // The conversation outlives the row's buffer.
	c.find("conversation_id")
	c.find("turn") // The order of the lines says the same.
	line := row{spec: &r.w.spec, all: c, request: c}
	err := r.conversation.add(&line)
	for _, name := range line.unused() {
		r.conversation.script.Unused = appendNew(r.conversation.script.Unused, name)
	}
	return err
}

func (v *conversation) add(line *row) error {
	c, s := line.all, &v.script
	if s.Turns == nil {
		s.Fields = line.fields()
	}
	role := strings.ToLower(c.text("role"))
	if role == "assistant" {
		if s.Turns != nil {
			s.Turns[len(s.Turns)-1].Reply += c.text("reasoning_content") + c.text("content") + c.find("tool_calls").Raw
			v.replied = true
		}
		return nil
	}
	pause, err := c.traceValue("delay_seconds").duration(time.Second)
	if err != nil {
		return err
	}
	if s.Turns == nil || v.replied {
		s.Turns = append(s.Turns, turn{Pause: pause})
		v.replied = false
	}
	var messages []api.Message
	if len(s.Turns) == 1 {
		messages = line.system()
	}
	for _, result := range decoded(c.find("tool_results")).Array() {
		messages = append(messages, api.ToolResultMessage(api.Part{}, textOf(result.Get("content"))))
	}
	if text := textOf(c.find("content")); text != "" || messages == nil {
		messages = append(messages, api.TextMessage(cmp.Or(role, "user"), text))
	}
	latest := &s.Turns[len(s.Turns)-1]
	latest.Messages = slices.Concat(latest.Messages, messages)
	return nil
}

// endConversation makes a session of the lines that have been gathered, if there are any.
func (r *traceReader) endConversation() error {
	v := r.conversation
	r.conversation = conversation{}
	if v.script.Turns == nil {
		return nil
	}
	r.sessions = append(r.sessions, recordedSession{start: noTime})
	if err := r.addScript(v.script, len(r.sessions)-1, node{}); err != nil {
		return fmt.Errorf("the conversation at %s: %w", v.first.Where(), err)
	}
	return nil
}
