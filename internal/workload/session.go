package workload

import (
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/api"
)

// A Session is what load.Session describes. Both are aliases of one type, so that Sequence.Session is a load.Source.
type Session = interface {
	First() Step
	Next(last Reply) []Step
}

// A Step is one request of a session.
type Step struct {
	Item
	// Turn numbers the requests of a conversation, from 1. It is 0 for a request that stands alone.
	Turn int
	// Delay is the time from the end of the reply that led to this step until it is due.
	Delay time.Duration
	// Continues says that the session wants this request's reply, because more may follow it.
	Continues bool
}

// A Reply is what a session is told of a request that succeeded.
type Reply struct {
	// Turn is that of the request.
	Turn int
	// Answer includes the text of any tool calls.
	Answer, Reasoning string
	// InputTokens and OutputTokens are the server's counts, or else the client's.
	InputTokens, OutputTokens int
}

// Session returns a new session for the item of an index, from 0.
func (s *Sequence) Session(index int) (Session, error) {
	item, err := s.Item(index)
	if err != nil {
		return nil, err
	}
	if s.w.spec.Turns > 1 {
		return &conversationSession{latest: item, turn: 1, thinkTime: s.w.spec.ThinkTime}, nil
	}
	return oneRequest{item}, nil
}

// oneRequest is the session of an item that nothing follows.
type oneRequest struct{ item Item }

func (r oneRequest) First() Step { return Step{Item: r.item} }

func (oneRequest) Next(Reply) []Step { return nil }

// A conversationSession sends one turn after another, each with all the earlier turns and the server's real replies.
type conversationSession struct {
	latest    Item // the latest turn, with its whole history and the turns that remain
	turn      int
	thinkTime time.Duration
}

func (c *conversationSession) First() Step { return c.step(0) }

func (c *conversationSession) Next(last Reply) []Step {
	if len(c.latest.Next) == 0 {
		return nil
	}
	// Reasoning is not sent back, so only the answer's share of the output joins the prompt.
	answerTokens := last.OutputTokens * len(last.Answer) / max(1, len(last.Answer)+len(last.Reasoning))
	answer := []api.Message{api.TextMessage("assistant", last.Answer)}

	next := c.latest.Next[0]
	next.Messages = slices.Concat(c.latest.Messages, answer, next.Messages)
	next.Next = c.latest.Next[1:]
	next.Tokens += c.latest.Tokens + answerTokens
	next.AskedInput = 0
	next.Reusable = last.InputTokens

	c.latest = next
	c.turn++
	return []Step{c.step(c.thinkTime)}
}

func (c *conversationSession) step(delay time.Duration) Step {
	return Step{Item: c.latest, Turn: c.turn, Delay: delay, Continues: len(c.latest.Next) > 0}
}
