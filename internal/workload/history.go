package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

const (
	// noResult answers a tool call for which the workload has no result. Servers refuse a call that has none.
	noResult = "ok"
	// noAnswer stands for a reply that held nothing. Servers refuse an empty message.
	noAnswer = "..."
)

// A history is a request and the server's reply, which a later request carries.
type history struct {
	sent  Item
	reply Reply
}

// extend returns the request that adds an item's messages to the history.
func (h *history) extend(next Item) Item {
	answer, tokens := h.answer()
	added := withResults(answer.ToolCalls(), next.Messages)
	next.Messages = slices.Concat(h.sent.Messages, []api.Message{answer}, added)
	next.Model = cmp.Or(next.Model, h.sent.Model)
	if len(next.Fields) == 0 {
		next.Fields = h.sent.Fields
	}
	next.Tokens += h.sent.Tokens + tokens
	next.Counted = next.Counted && h.sent.Counted && len(h.reply.ToolCalls) == 0
	next.AskedInput = 0

	// A cache holds the reply too, but finds it only if it comes back as it was made.
	next.Previous = h.reply.InputTokens
	next.Reusable = h.reply.InputTokens
	if h.reply.Reasoning == "" {
		next.Reusable += tokens
	}
	return next
}

// answer returns the reply as a client sends it back, and about how many tokens that has.
func (h *history) answer() (api.Message, int) {
	r := h.reply
	text := r.Answer
	var calls []api.Part
	size := len(text)
	for _, made := range r.ToolCalls {
		call := api.Part{Kind: api.ToolCallPart, Name: made.Name, Text: made.Arguments}
		size += len(call.Name) + len(call.Text)
		if call.Name == "" {
			text += call.Text
			continue
		}
		// Mistral's templates take only ids of nine letters and digits.
		call.ID = fmt.Sprintf("c%05d%03d", len(h.sent.Messages)%1e5, len(calls)%1e3)
		if !gjson.Valid(call.Text) || !gjson.Parse(call.Text).IsObject() {
			call.Text = "{}" // Our limit cut it short, and the server would refuse it.
		}
		calls = append(calls, call)
	}
	// Reasoning is not sent back, so only the answer's share of the output joins the prompt.
	tokens := r.OutputTokens * size / max(1, size+len(r.Reasoning))
	if strings.TrimSpace(text) == "" && calls == nil {
		// Our limit ended the reply before its answer. The reasoning takes its place, so that the context still grows.
		text = cmp.Or(strings.TrimSpace(r.Reasoning), noAnswer)
		tokens = r.OutputTokens * min(1, len(r.Reasoning))
	}
	message := api.TextMessage("assistant", text)
	message.Parts = append(message.Parts, calls...)
	return message, tokens
}

// withResults fits the tool results at the start of the next messages to the calls that the server really made.
// Each call gets one result. Where there was no call, the user gives the results.
func withResults(calls []api.Part, next []api.Message) []api.Message {
	var results []string
	for len(next) > 0 && next[0].Role == "tool" {
		results = append(results, next[0].Text())
		next = next[1:]
	}
	if len(calls) == 0 && results != nil {
		return slices.Concat(userSays(strings.Join(results, " ")).Messages, next)
	}
	var messages []api.Message
	for i, call := range calls {
		result := noResult
		switch {
		case i < len(results) && i == len(calls)-1:
			result = strings.Join(results[i:], " ")
		case i < len(results):
			result = results[i]
		}
		messages = append(messages, api.ToolResultMessage(call, result))
	}
	return append(messages, next...)
}
