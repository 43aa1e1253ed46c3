package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

// agentShapes is how many sessions' lengths are drawn. A longer cell goes through them again, with other text.
const agentShapes = 2048

// agents are made-up sessions. All share the start of a system prompt and of a list of tools.
type agents struct {
	// shapes number the draws that fit the context.
	shapes []int
}

// An agentShape is all of one session but its text.
type agentShape struct {
	system, tools int
	requests      []agentRequest
}

type agentRequest struct {
	node
	// input is the tokens of the agent's task, or of what a later turn adds.
	input, output int
	// context is the longest that its prompt and reply can be together, but for the head.
	context int
}

func (w *Workload) openAgents() error {
	w.agents = &agents{}
	var sizes []int
	for number := range agentShapes {
		shape := w.spec.agentShape(number)
		if w.omitted.fits(w.spec.headTokens(shape)+shape.longestContext(), &w.spec) {
			w.agents.shapes = append(w.agents.shapes, number)
			sizes = append(sizes, len(shape.requests))
		}
	}
	w.setSizes(sizes)
	if sizes == nil {
		return fmt.Errorf("no session fits --context-tokens %d: lower the turns or the lengths", w.spec.ContextTokens)
	}
	return nil
}

// agentShape draws a session. Its sub-agents start after one of its turns, and the next turn waits for them all.
func (s *Spec) agentShape(number int) *agentShape {
	rng := generator(fmt.Sprint(s.Seed, "agent"), number)
	shape := &agentShape{tools: s.Tools.Draw(rng)}
	if !s.SystemTokens.IsZero() {
		shape.system = s.SystemTokens.Draw(rng)
	}
	turns := s.Turns.Draw(rng)
	delegatesAfter := 1 + rng.IntN(max(1, turns-1))
	subagents := s.FanOut.Draw(rng)

	latest := shape.addTask(s, rng, 0, nil)
	for turn := 1; turn < turns; turn++ {
		after := []int{latest}
		for agent := 1; turn == delegatesAfter && agent <= subagents; agent++ {
			last := shape.addTask(s, rng, agent, []int{latest})
			for range s.SubagentTurns.Draw(rng) - 1 {
				last = shape.addTurn(s, rng, []int{last})
			}
			after = append(after, last)
		}
		latest = shape.addTurn(s, rng, after)
	}
	return shape
}

// addTask adds an agent's first request, and returns its place.
func (a *agentShape) addTask(s *Spec, rng *rand.Rand, agent int, after []int) int {
	r := agentRequest{node: node{after: after, agent: agent}, input: s.InputTokens.Draw(rng)}
	return a.add(r, s, rng)
}

// addTurn adds the request that continues after[0], and returns its place.
func (a *agentShape) addTurn(s *Spec, rng *rand.Rand, after []int) int {
	previous := a.requests[after[0]]
	r := agentRequest{
		node:    node{after: after, agent: previous.agent, continues: true, delay: s.ThinkTime.Draw(rng)},
		input:   cmp.Or(s.ToolResultTokens, s.InputTokens).Draw(rng),
		context: previous.context,
	}
	return a.add(r, s, rng)
}

func (a *agentShape) add(r agentRequest, s *Spec, rng *rand.Rand) int {
	r.output = s.OutputTokens.Draw(rng)
	r.context += r.input + r.output
	a.requests = append(a.requests, r)
	return len(a.requests) - 1
}

func (a *agentShape) longestContext() int {
	longest := 0
	for _, r := range a.requests {
		longest = max(longest, r.context)
	}
	return longest
}

// toolOverhead is about how many tokens a tool's name and schema take in a prompt.
const toolOverhead = 50

// headTokens returns about how long the system prompt and the tools are.
func (s *Spec) headTokens(shape *agentShape) int {
	tokens := shape.system
	for tool := range shape.tools {
		tokens += s.toolTokens(tool) + toolOverhead
	}
	return tokens
}

func (s *Spec) toolTokens(tool int) int {
	return s.ToolTokens.Draw(generator(fmt.Sprint(s.Seed, "tool"), tool))
}

// agentNodes writes each request's text only when its turn comes.
func (s *Sequence) agentNodes(index int) []node {
	shape := s.w.spec.agentShape(s.w.agents.shapes[s.shapeOf(index)])
	head := s.agentHead(shape)
	nodes := make([]node, len(shape.requests))
	for i, r := range shape.requests {
		nodes[i] = r.node
		nodes[i].item = func() (Item, error) {
			purpose := fmt.Sprint("request ", i)
			text := s.words(r.input, s.rng(purpose, index), s.salt(purpose, index))
			item := s.w.vocabulary.item(text, r.input)
			item.MaxTokens = r.output
			switch {
			case !r.continues:
				item = withHead(head, item, index > 0 || i > 0)
			case s.w.spec.Tools.Max > 0 || !s.w.spec.ToolResultTokens.IsZero():
				item.Messages = []api.Message{api.ToolResultMessage(api.Part{}, text)}
			}
			return item, nil
		}
	}
	return nodes
}

// withHead puts the system prompt and the tools before an agent's task.
func withHead(head, task Item, seenBefore bool) Item {
	if head.Tokens == 0 {
		return task
	}
	if seenBefore {
		task.Fresh = task.Tokens
	}
	task.Messages = slices.Concat(head.Messages, task.Messages)
	task.Fields = head.Fields
	task.Tokens += head.Tokens
	task.AskedInput = task.Tokens
	if head.Fields != nil { // How a template writes tools is not known here.
		task.AskedInput = 0
		task.Counted = false
	}
	return task
}

// agentHead returns a session's system prompt and tools. A shorter one is the start of a longer one.
func (s *Sequence) agentHead(shape *agentShape) Item {
	head := Item{Tokens: s.w.spec.headTokens(shape)}
	if shape.system > 0 {
		text := s.words(shape.system, s.rng("system", 0), s.salt("system", 0))
		head.Messages = []api.Message{api.TextMessage("system", text)}
	}
	if shape.tools == 0 {
		return head
	}
	tools := make([]string, shape.tools)
	for i := range tools {
		text := s.words(s.w.spec.toolTokens(i), s.rng("tool", i), s.salt("tool", i))
		tools[i] = fmt.Sprintf(toolFormat, i+1, text)
	}
	head.Fields = api.Fields{"tools": json.RawMessage("[" + strings.Join(tools, ",") + "]")}
	return head
}

const toolFormat = `{"type":"function","function":{"name":"tool_%d","description":%q,` +
	`"parameters":{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}}}`

// words returns a text of that many tokens.
func (s *Sequence) words(tokens int, rng, salt *rand.Rand) string {
	var text strings.Builder
	s.w.vocabulary.write(&text, tokens, rng, salt)
	return text.String()
}
