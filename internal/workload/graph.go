package workload

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

// A node is one request of a session. Conversations, agents and traces are all lists of nodes.
type node struct {
	// after lists the requests that must have ended, which all stand earlier in the list. The first is the one that
	// this follows on. Only a session's first node has none.
	after []int
	// delay counts from the end of the last of them, or with fromStart from when that one was due.
	delay     time.Duration
	fromStart bool
	// continues says that the item holds only what it adds to the prompt and the real reply of after[0].
	continues bool
	agent     int
	// item is called once, when the request's turn has come, so that a long session takes little memory.
	item func() (Item, error)
}

func ready(item Item) func() (Item, error) { return func() (Item, error) { return item, nil } }

// delay returns the pause before a request: the plan's think time, or else the recorded one within its cap.
func (s *Spec) delay(recorded time.Duration, rng *rand.Rand) time.Duration {
	delay := recorded
	if s.ThinkTime != (plan.Pause{}) {
		delay = s.ThinkTime.Draw(rng)
	}
	if s.MaxThinkTime > 0 {
		delay = min(delay, s.MaxThinkTime)
	}
	return delay
}

// A graph is a session under way. It starts each request once those before it have ended.
type graph struct {
	nodes  []node
	states []nodeState
	first  Step
	header http.Header // of every request
}

type nodeState struct {
	turn    int
	waiting int   // how many of its predecessors have yet to end
	before  []int // the nodes that wait for it
	// history is kept only while a node has yet to continue from it.
	history *history
}

// newGraph plays only the first so many nodes, where the cell's number of requests ends within the session.
func newGraph(nodes []node, first Item, requests int) *graph {
	g := &graph{nodes: nodes, states: make([]nodeState, requests), header: first.Header}
	for i, n := range nodes[:requests] {
		state := &g.states[i]
		state.turn = 1
		state.waiting = len(n.after)
		for _, earlier := range n.after {
			g.states[earlier].before = append(g.states[earlier].before, i)
		}
		if len(n.after) > 0 {
			state.turn += g.states[n.after[0]].turn
		}
		if n.continues {
			g.states[n.after[0]].history = &history{}
		}
	}
	nodes[0].item = nil
	g.first = g.step(0, first)
	g.first.SessionRequests = len(nodes)
	return g
}

func (g *graph) First() Step { return g.first }

func (g *graph) Next(last Reply) []Step {
	g.first = Step{}
	ended := &g.states[last.ID]
	if ended.history != nil {
		ended.history.reply = last
	}
	var steps []Step
	for _, i := range ended.before {
		g.states[i].waiting--
		if g.states[i].waiting == 0 {
			steps = append(steps, g.start(i, last))
		}
	}
	return steps
}

// start returns the step of a node whose last predecessor has just ended.
func (g *graph) start(i int, last Reply) Step {
	n := &g.nodes[i]
	item, err := n.item()
	if err != nil {
		return Step{Err: err}
	}
	n.item = nil
	if n.continues {
		previous := &g.states[n.after[0]]
		item = previous.history.extend(item)
		previous.history = nil
	}
	step := g.step(i, item)
	step.Delay = n.delay
	if n.fromStart {
		step.Delay = max(0, n.delay-last.Took)
	}
	return step
}

func (g *graph) step(i int, item Item) Step {
	state := &g.states[i]
	item.Header = g.header
	if state.history != nil {
		state.history.sent = item
	}
	return Step{Item: item, ID: i, Turn: state.turn, Agent: g.nodes[i].agent, Continues: len(state.before) > 0}
}
