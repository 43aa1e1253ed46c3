package workload

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// A Session is what load.Session describes. Both are aliases of one type, so that Sequence.Session is a load.Source.
type Session = interface {
	First() Step
	Next(last Reply) []Step
}

// A Step is one request of a session.
type Step struct {
	Item
	// ID tells the step from the session's others.
	ID int
	// Turn is 1 for a session's first request, and then one more than that of the request before.
	// It is 0 for a request that stands alone.
	Turn int
	// Agent numbers the session's sub-agents, from 1. It is 0 for the main agent.
	Agent int
	// SessionRequests is how many requests complete the session. Only the first has it.
	SessionRequests int
	// Delay is the time from the end of the reply that led to this step until it is due.
	Delay time.Duration
	// Continues says that the session wants this request's reply, because more may follow it.
	Continues bool
	// Err says why the request could not be made, which ends the run.
	Err error
}

// A Reply is what a session is told of a request that succeeded.
type Reply struct {
	// ID and Turn are those of the step.
	ID, Turn          int
	Answer, Reasoning string
	ToolCalls         []record.ToolCall
	// InputTokens and OutputTokens are the server's counts, or else the client's.
	InputTokens, OutputTokens int
	// Took is the time from when the request was due until its reply ended.
	Took time.Duration
}

// Session returns a new session for an index, from 0.
func (s *Sequence) Session(index int) (Session, error) {
	nodes, err := s.nodes(index)
	if err != nil {
		return nil, err
	}
	s.notePrompts(nodes)
	first, err := nodes[0].item()
	if err != nil {
		return nil, err
	}
	first.Header = s.sessionHeader(index)
	if s.draw.Warmup || !s.w.HasSessions() {
		return oneRequest{first}, nil
	}
	return newGraph(nodes, first, s.requestsOf(index)), nil
}

// nodes returns the requests of a session, or at least the first.
func (s *Sequence) nodes(index int) ([]node, error) {
	switch {
	case s.w.agents != nil:
		return s.agentNodes(index), nil
	case s.w.trace != nil:
		return s.traceNodes(index), nil
	}
	return s.conversationNodes(index)
}

// conversationNodes returns one turn after another, of a dataset's row or of made-up text.
func (s *Sequence) conversationNodes(index int) ([]node, error) {
	item, err := s.Item(index)
	if err != nil {
		return nil, err
	}
	later := item.Next
	item.Next = nil
	nodes := []node{{item: ready(item)}}
	if len(later) == 0 {
		return nodes, nil
	}
	pauses := s.rng("think", index)
	for i, turn := range later {
		delay := s.w.spec.delay(turn.Pause, pauses)
		nodes = append(nodes, node{after: []int{i}, delay: delay, continues: true, item: ready(turn)})
	}
	return nodes, nil
}

// sessionHeader returns the header that tells a router which requests belong together, or nil.
// Its value is ours and not a log's, since each play of a session is a new one.
func (s *Sequence) sessionHeader(index int) http.Header {
	name := s.w.spec.SessionHeader
	if name == "" {
		return nil
	}
	id := sha256.Sum256(fmt.Append(nil, s.w.spec.Seed, s.draw.Salt, s.draw.Warmup, index))
	return http.Header{http.CanonicalHeaderKey(name): {fmt.Sprintf("%x", id[:16])}}
}

// oneRequest is the session of an item that nothing follows.
type oneRequest struct{ item Item }

func (r oneRequest) First() Step { return Step{Item: r.item} }

func (oneRequest) Next(Reply) []Step { return nil }
