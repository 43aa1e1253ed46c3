package workload

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
)

// A trace is recorded traffic: a published trace, a request log, or a file of sessions.
// Its requests' contents wait in the spool.
type trace struct {
	layout
	// sessions are in the order of their starts. A request that stands alone is a session of one.
	sessions []recordedSession
	// hasBlocks says that some prompt is made from hash ids.
	hasBlocks bool
}

type recordedSession struct {
	start    time.Duration // after the first session's
	requests []recorded
}

// A recorded request is what is kept of it in memory.
type recorded struct {
	content                 blob
	at                      time.Duration // noTime where the file gives none
	input, output, reusable int32
	// place is its node in the session, less the item. It is nil for the first.
	place *node
}

const noTime time.Duration = -1

// content is a recorded request's prompt, which is messages or else made-up text of a length.
type content struct {
	Messages []api.Message `json:",omitempty"`
	Counted  bool          `json:",omitempty"`
	Model    string        `json:",omitempty"`
	Fields   api.Fields    `json:",omitempty"`
	Blocks   blockList     `json:",omitempty"`
}

func (w *Workload) storeContent(c content) (blob, error) {
	if c.Messages == nil && c.Model == "" && len(c.Fields) == 0 && len(c.Blocks) == 0 {
		return blob{}, nil
	}
	data, err := json.Marshal(c)
	if err != nil {
		return blob{}, err
	}
	return w.spool.put(data)
}

func (w *Workload) loadContent(b blob) (content, error) {
	var c content
	if b.size == 0 {
		return c, nil
	}
	data, err := w.spool.get(b)
	if err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c)
	return c, err
}

// Untimed reports whether the workload is a trace that does not say when its sessions start.
func (w *Workload) Untimed() bool { return w.spec.Trace != "" && w.trace.timeColumn == "" }

// Time returns when a trace's session began, after its first.
// Past its end, as in a long warm-up, the trace starts again a second later.
func (w *Workload) Time(index int) time.Duration {
	sessions := w.trace.sessions
	n := len(sessions)
	period := sessions[n-1].start + time.Second
	return time.Duration(index/n)*period + sessions[index%n].start
}

// traceNodes returns a recorded session. Each pass through the file has a salt of its own, and so starts cold.
func (s *Sequence) traceNodes(index int) []node {
	sessions := s.w.trace.sessions
	requests := sessions[index%len(sessions)].requests
	lap := index / len(sessions)
	writers := map[int]*blockWriter{}
	pauses := s.rng("think", index)
	nodes := make([]node, len(requests))
	for i, r := range requests {
		if r.place != nil {
			nodes[i] = *r.place
			nodes[i].delay = s.w.spec.delay(time.Duration(min(float64(r.place.delay)/s.w.spec.Speed, 1<<62)), pauses)
			nodes[i].fromStart = r.place.fromStart && s.w.spec.ThinkTime.Max == 0
		}
		agent := nodes[i].agent
		if writers[agent] == nil {
			writers[agent] = &blockWriter{sequence: s, lap: lap}
		}
		writer := writers[agent]
		nodes[i].item = func() (Item, error) { return s.replayed(r, writer, index, i) }
	}
	return nodes
}

// replayed returns the request at a place in the session of an index.
func (s *Sequence) replayed(r recorded, writer *blockWriter, index, place int) (Item, error) {
	c, err := s.w.loadContent(r.content)
	if err != nil {
		return Item{}, err
	}
	var suffix string
	if place > 0 {
		suffix = fmt.Sprint(" of request ", place)
	}
	item := Item{Request: api.Request{Messages: c.Messages}, Tokens: int(r.input), Counted: c.Counted}
	if c.Messages == nil {
		tokens := max(1, item.Tokens)
		text := writer.write(c.Blocks.ids(), tokens, s.rng("words"+suffix, index), s.salt("text"+suffix, index))
		item = s.w.vocabulary.item(text, tokens)
	}
	item.Model = c.Model
	item.Fields = c.Fields
	item.Reusable = int(r.reusable)
	switch {
	case !s.w.spec.OutputTokens.IsZero():
		item.MaxTokens = s.w.spec.OutputTokens.Draw(s.rng("output"+suffix, index))
	case s.w.spec.Generates:
		item.MaxTokens = int(r.output)
	}
	continues := r.place != nil && r.place.continues
	if c.Messages != nil && !continues {
		err = s.saltRequest(&item, new(strings.Builder), writer.lap)
	}
	return item, err
}
