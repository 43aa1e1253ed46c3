// Package grade checks replies: against references, against schemas, and by a panel of judges.
// It knows nothing of plans, of timing, or of where the replies came from.
package grade

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// The graders, which hold a reply against its references.
const (
	Exact    = "exact"
	Contains = "contains"
	Number   = "number"
	Choice   = "choice"
	WER      = "wer"
	Judge    = "judge"
)

// Graders lists them all.
var Graders = []string{Exact, Contains, Number, Choice, WER, Judge}

var matchers = map[string]func(reply, reference string) bool{
	Exact:    func(reply, reference string) bool { return plain(reply) == plain(reference) },
	Contains: contains,
	Number:   sameNumber,
	Choice:   func(reply, reference string) bool { return chosenLetter(reply) == reference },
}

// Applies reports whether a reply has anything to be checked against.
func Applies(r *record.Reply) bool { return r.Grader != "" || r.ToolsOffered || r.Format != nil }

// Check gives a successful reply its grade, but for what only judges can say. Any other reply gets none.
func (s *Schemas) Check(line *record.ReplyLine) {
	line.Grade = nil
	line.Cause = ""
	if line.Error != "" || !Applies(&line.Reply) {
		return
	}
	line.Grade = &record.Grade{
		RowID:        line.RowID,
		KeptCold:     line.KeptCold,
		Cut:          wasCut(line),
		Grader:       line.Grader,
		ToolsOffered: line.ToolsOffered,
		// A request may have both tools and a format, and a reply that calls a tool is not held to the format.
		JSONAsked: line.Format != nil && len(line.ToolCalls) == 0,
	}
	checkAnswer(line)
	if line.Grade.Cut {
		return
	}
	s.checkToolCalls(line)
	if line.Grade.JSONAsked {
		line.Grade.ValidJSON = s.passes(line, "the reply", line.Text, line.Format)
	}
}

// wasCut does not go by the finish reason alone, since vLLM gives "tool_calls" for a call that the limit cut.
func wasCut(line *record.ReplyLine) bool {
	if line.Finish == "length" {
		return true
	}
	calls := line.ToolCalls
	return line.AtLimit && len(calls) > 0 && !json.Valid([]byte(calls[len(calls)-1].Arguments))
}

func checkAnswer(line *record.ReplyLine) {
	answer := withoutThinking(line.Text)
	g := line.Grade
	switch {
	case line.Grader == WER:
		g.WordErrors, g.Words = leastWordErrors(answer, line.References)
	case line.Grader == Judge && strings.TrimSpace(answer) == "":
		g.Correct = new(false)
	case matchers[line.Grader] != nil:
		matches := func(reference string) bool { return matchers[line.Grader](answer, reference) }
		g.Correct = new(slices.ContainsFunc(line.References, matches))
	}
}

// withoutThinking drops the reasoning that a server with no reasoning parser leaves in the text.
func withoutThinking(text string) string {
	if _, answer, closed := strings.Cut(text, "</think>"); closed {
		return answer
	}
	if strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		return ""
	}
	return text
}

func (s *Schemas) checkToolCalls(line *record.ReplyLine) {
	line.Grade.ToolCalls = len(line.ToolCalls)
	for _, call := range line.ToolCalls {
		if call.Schema == nil {
			noteProblem(line, record.UnknownTool, "no tool is called "+call.Name)
			continue
		}
		arguments := call.Arguments
		if arguments == "" { // A stream has no piece of an empty object.
			arguments = "{}"
		}
		if s.passes(line, "the call of "+call.Name, arguments, call.Schema) {
			line.Grade.ValidToolCalls++
		}
	}
}

// passes reports whether a text is JSON that passes a schema, and otherwise notes why not.
func (s *Schemas) passes(line *record.ReplyLine, what, text string, schema json.RawMessage) bool {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		noteProblem(line, record.NotJSON, what+" is not JSON: "+err.Error())
		return false
	}
	if err := s.validate(schema, value); err != nil {
		noteProblem(line, record.FailsSchema, what+" fails its schema: "+err.Error())
		return false
	}
	return true
}

func noteProblem(line *record.ReplyLine, problem, cause string) {
	if line.Grade.Problem == "" {
		line.Grade.Problem = problem
		line.Cause = Excerpt(cause, 300)
	}
}

// Excerpt returns a text, or its start and its end if it has more than that many bytes.
func Excerpt(text string, most int) string {
	if len(text) <= most {
		return text
	}
	start := strings.ToValidUTF8(text[:most/4], "")
	end := strings.ToValidUTF8(text[len(text)-3*most/4:], "")
	return start + " […] " + end
}
