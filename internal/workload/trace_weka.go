package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A wekaSession reads one trace of WEKA's: a coding agent's requests, with those of its sub-agents among them.
type wekaSession struct {
	*traceReader
	session int
	agents  int
	ends    []wekaEnd // of each request so far
	// blocks gives each of the trace's own ids one that no other trace has. It is nil where ids are global.
	blocks map[int64]int64
}

// A wekaEnd is when a request ended in the recording. Where that is not known, it is when it began.
type wekaEnd struct {
	at    time.Duration
	known bool
}

// A wekaAgent is the main agent or a sub-agent, as far as it has been read.
type wekaAgent struct {
	number        int
	kind          string
	tools, system int           // the tokens at the head of its prompts
	offset        time.Duration // from the session's times to its own
	// after is what its next request waits for: its own last, and the sub-agents that were started since.
	after   []int
	started bool
}

// A headBlock is a block of the tools or the system prompt, which sessions share.
type headBlock struct {
	kind                 string
	tools, system, place int
}

func (r *traceReader) readWEKA(c columns) error {
	session, err := r.begin(noTime)
	if err != nil {
		return err
	}
	if err := r.readBlockSize(c.traceValue("block_size")); err != nil {
		return err
	}
	s := wekaSession{traceReader: r, session: session}
	if c.text("hash_id_scope") != "global" {
		s.blocks = map[int64]int64{}
	}
	_, err = s.readAgent(c, &wekaAgent{})
	r.w.omitted.addUnused(c.unread())
	return err
}

func (r *traceReader) readBlockSize(given traceValue) error {
	if !given.given() || r.w.spec.BlockSize > 0 {
		return nil
	}
	size, err := given.length()
	switch {
	case err != nil || size == 0:
		return given.mustBe("a whole number above 0")
	case len(r.sessions) > 1 && size != r.blockSize:
		return given.mustBe(fmt.Sprintf("%d, as in the first trace", r.blockSize))
	}
	r.blockSize = size
	return nil
}

// readAgent adds an agent's requests, and returns those that whoever waits for it must wait for.
func (s *wekaSession) readAgent(c columns, agent *wekaAgent) ([]int, error) {
	agent.tools = int(c.find("tool_tokens").Int())
	agent.system = int(c.find("system_tokens").Int())
	requests := decoded(c.find("requests"))
	if !requests.IsArray() {
		return nil, errors.New("requests must be a list")
	}
	number := 0
	for _, entry := range requests.ForEach {
		number++
		entry := columnsOf(decoded(entry).Raw)
		var err error
		if entry.text("type") == "subagent" {
			err = s.readSubagent(entry, agent)
		} else {
			err = s.readRequest(entry, agent)
		}
		if err != nil {
			return nil, fmt.Errorf("request %d: %w", number, err)
		}
		s.w.omitted.addUnused(entry.unread())
	}
	if !agent.started && len(agent.after) > 0 && agent.number > 0 {
		return agent.after[1:], nil // The first is still its parent's request.
	}
	return agent.after, nil
}

// readSubagent starts a sub-agent after its parent's last request, and has the parent's next one wait for it.
func (s *wekaSession) readSubagent(c columns, parent *wekaAgent) error {
	began, err := c.traceValue("t").duration(time.Second)
	if err != nil {
		return err
	}
	s.agents++
	agent := &wekaAgent{number: s.agents, kind: cmp.Or(c.find("subagent_type").String(), "sub-agent")}
	if parent.started || parent.number > 0 && len(parent.after) > 0 {
		agent.after = []int{parent.after[0]}
	} else if len(s.ends) > 0 { // Sub-agents open the session, and only one request can be its first.
		agent.after = []int{0}
	}
	// The specification counts a sub-agent's times from its start, and some corpora from the session's.
	agent.offset = parent.offset
	first := decoded(c.peek("requests")).Get("0.t")
	if first.Type == gjson.Number && first.Num < began.Seconds() {
		agent.offset += began
	}
	last, err := s.readAgent(c, agent)
	parent.after = append(parent.after, last...)
	return err
}

func (s *wekaSession) readRequest(c columns, agent *wekaAgent) error {
	input, inputErr := c.traceValue("in").length()
	output, outputErr := c.traceValue("out").length()
	ids, idsErr := c.traceValue("hash_ids").ids()
	began, beganErr := c.traceValue("t").duration(time.Second)
	took, tookErr := c.traceValue("api_time").duration(time.Second)
	thought, thoughtErr := c.traceValue("think_time").duration(time.Second)
	if err := cmp.Or(inputErr, outputErr, idsErr, beganErr, tookErr, thoughtErr); err != nil {
		return err
	}
	began += agent.offset

	place := node{after: agent.after, agent: agent.number}
	var last wekaEnd
	for _, earlier := range agent.after {
		if s.ends[earlier].at >= last.at {
			last = s.ends[earlier]
		}
	}
	place.delay = max(0, began-last.at)
	place.fromStart = !last.known
	// think_time runs from the agent's own last reply, so it would count the wait for sub-agents again.
	if c.traceValue("think_time").given() && agent.started && len(agent.after) == 1 {
		place.delay = thought
		place.fromStart = false
	}

	named := script{Model: c.text("model")}
	model := s.w.spec.listedModel(named.Model)
	s.w.omitted.add(named, model)
	request, err := s.store(content{Model: model, Blocks: s.blockList(ids, agent)}, input, max(1, output))
	if err != nil {
		return err
	}
	agent.after = []int{len(s.ends)}
	agent.started = true
	s.ends = append(s.ends, wekaEnd{at: began + took, known: c.traceValue("api_time").given()})
	return s.extend(s.session, request, place)
}

// blockList gives the ids their meaning among all the traces. Only the head of an agent's first prompt is shared.
func (s *wekaSession) blockList(ids []int64, agent *wekaAgent) blockList {
	if s.blocks == nil {
		return newBlockList(ids)
	}
	for i, id := range ids {
		if _, known := s.blocks[id]; !known {
			s.blocks[id] = s.newBlock(i, agent)
		}
		ids[i] = s.blocks[id]
	}
	return newBlockList(ids)
}

func (s *wekaSession) newBlock(place int, agent *wekaAgent) int64 {
	s.lastBlock++
	end := (place + 1) * s.blockSize
	if agent.started || end > agent.tools+agent.system {
		return s.lastBlock
	}
	// A trace gives only the head's lengths, so heads of the same lengths are taken to be the same.
	head := headBlock{kind: strings.Clone(agent.kind), tools: agent.tools, place: place}
	if end > agent.tools {
		head.system = agent.system
	}
	if _, known := s.heads[head]; !known {
		s.heads[head] = s.lastBlock
	}
	return s.heads[head]
}
