package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// countedRequests is how many of a log's requests a tokenizer counts. The server counts them all in its replies, and
// asking it for a million beforehand would take longer than the replay.
const countedRequests = 2000

// readRequest reads a row that is a request of text or of lengths. Rows with one session id follow one another.
func (r *traceReader) readRequest(c columns) error {
	var id string
	if r.format.namesSessions() {
		id = traceValue{value: c.find(sessionColumns...)}.name()
	}
	session, known := r.named[id]
	at, err := r.time(c, !known)
	if err != nil {
		return err
	}
	if id == "" && r.failed(c) {
		r.w.omitted.failed++
		return nil
	}
	// A log need not be in order, so a session that seemed to start too late may turn out to have an earlier row.
	if !known || session < 0 && at != noTime {
		session, err = r.begin(at)
		if id != "" {
			r.named[id] = session
		}
	}
	if session < 0 {
		return err
	}
	delay := c.traceValue("delay")
	var place node
	place.delay, err = delay.duration(time.Millisecond)
	if err != nil {
		return err
	}
	// Without a delay, the pause is worked out from the times once the session is whole.
	place.fromStart = !delay.given() && at != noTime

	first := len(r.sessions[session].requests)
	found, noText := findRequest(&r.w.spec, c)
	switch {
	case noText == nil && found.prompt.Type == gjson.Number:
		err = fmt.Errorf("%s is a number, and not a prompt\nName the lengths input_length and output_length",
			found.shape.prompt)
	case noText == nil && (r.format.text || found.prompt.String() != ""):
		err = r.readText(found, session, place)
	case r.format.text && c.index(r.format.input) < 0:
		err = noText
	default:
		err = r.readLengths(c, session, place)
	}
	if requests := r.sessions[session].requests; len(requests) > first {
		requests[first].at = at
	}
	return err
}

// failed reports whether a row of lengths records a request that got no reply.
func (r *traceReader) failed(c columns) bool {
	if r.format.text || !r.w.spec.Generates {
		return false
	}
	column := cmp.Or(r.w.spec.LengthColumn, r.format.output)
	length, err := c.traceValue(column).length()
	return err == nil && length == 0
}

// replyLength returns the length to ask for, in a row of lengths.
func (r *traceReader) replyLength(c columns) (int, error) {
	spec := &r.w.spec
	if spec.OutputColumn != "" {
		reply, err := c.need(spec.OutputColumn)
		if err != nil {
			return 0, err
		}
		return r.vocabulary().count(reply.String())
	}
	if spec.LengthColumn != "" {
		given, err := c.need(spec.LengthColumn)
		if err != nil {
			return 0, err
		}
		return traceValue{spec.LengthColumn, given}.length()
	}
	given := c.traceValue(r.format.output)
	if given.value.Exists() {
		return given.length()
	}
	if spec.Generates && spec.OutputTokens.IsZero() {
		r.w.omitted.noLength++
	}
	return plan.DefaultLength, nil
}

// vocabulary returns what counts the tokens of the next request.
func (r *traceReader) vocabulary() *Vocabulary {
	if r.kept >= countedRequests && r.w.spec.ContextTokens == 0 {
		return estimating
	}
	return r.w.vocabulary
}

func (r *traceReader) readLengths(c columns, session int, place node) error {
	request, hasBlocks, err := r.lengths(c)
	if err != nil {
		return err
	}
	// Blocks describe a whole prompt. A bare length is only what the turn adds, as in AIPerf.
	place.continues = !hasBlocks
	return r.extend(session, request, place)
}

// lengths stores a request whose prompt is to be made up.
func (r *traceReader) lengths(c columns) (request recorded, hasBlocks bool, err error) {
	input, err := c.traceValue(r.format.input).length()
	if err != nil {
		return request, false, err
	}
	output, err := r.replyLength(c)
	if err != nil {
		return request, false, err
	}
	ids, err := c.traceValue("hash_ids").ids()
	if err != nil {
		return request, false, err
	}
	asked := row{spec: &r.w.spec, all: c, request: c}
	s := script{Model: c.text("model"), Fields: api.Fields{}}
	asked.addExtraFields(s.Fields)
	s.Unused = asked.unused()
	// A published trace's models say nothing of this server's, so only those that it lists are sent.
	model := r.w.spec.listedModel(s.Model)
	r.w.omitted.add(s, model)
	request, err = r.store(content{Model: model, Fields: s.Fields, Blocks: newBlockList(ids)}, input, max(1, output))
	return request, ids != nil, err
}

// readText adds a row's request, or its several turns, to a session.
func (r *traceReader) readText(found *row, session int, place node) error {
	history := strings.ToLower(found.all.text("assistant_responses"))
	if !slices.Contains([]string{"", "live", "recorded"}, history) {
		return found.all.traceValue("assistant_responses").mustBe("live or recorded")
	}
	found.recorded = true
	s, err := found.script()
	if err != nil {
		return err
	}
	if s.Turns == nil {
		r.w.omitted.blank++
		return nil
	}
	// A whole request holds its own history. A bare text is only what the user adds.
	bareText := found.shape.prompt == "text_input" || found.shape.prompt == "text"
	place.continues = history == "live" || history == "" && bareText && !found.logged
	return r.addScript(s, session, place)
}

func (r *traceReader) addScript(s script, session int, place node) error {
	spec := &r.w.spec
	model := spec.model(s.Model)
	r.w.omitted.add(s, model)
	for i, t := range s.Turns {
		vocabulary := r.vocabulary()
		input, err := vocabulary.count(s.countedText(i))
		if err != nil {
			return err
		}
		if t.Output == 0 && t.Reply != "" {
			t.Output, err = vocabulary.count(t.Reply)
		}
		if err != nil {
			return err
		}
		counted := vocabulary.counter != nil && s.Fields["tools"] == nil
		c := content{Messages: t.Messages, Counted: counted, Model: model, Fields: s.Fields}
		request, err := r.store(c, input, cmp.Or(t.Output, plan.DefaultLength))
		if err != nil {
			return err
		}
		if i > 0 {
			place = node{continues: true, delay: t.Pause}
		}
		if err := r.extend(session, request, place); err != nil {
			return err
		}
	}
	return nil
}

var estimating = Guess()

// readPayloads reads a session of AIPerf's inputs.json, whose requests are whole bodies.
func (r *traceReader) readPayloads(c columns) error {
	payloads := decoded(c.find("payloads"))
	if !payloads.IsArray() {
		return errors.New("payloads must be a list of requests")
	}
	session, err := r.begin(noTime)
	if err != nil {
		return err
	}
	c.find("session_id") // The row is the session.
	r.w.omitted.addUnused(c.unread())
	for _, payload := range payloads.ForEach {
		found, err := findRequest(&r.w.spec, columnsOf(`{"payload":`+payload.Raw+`}`))
		if err != nil {
			return errors.New("a payload is not a request with messages or a prompt")
		}
		if err := r.readText(found, session, node{}); err != nil {
			return err
		}
	}
	return nil
}
