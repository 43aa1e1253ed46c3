package torchserve

import (
	"math"
	"strconv"
	"strings"
)

// A parser turns the lines of a log into events. A worker's metric may be logged twice, first as the worker printed
// it and then as the server took it. The parser counts it once.
type parser struct {
	model   string             // if set, other models' events are left out
	printed map[origin]float64 // values that a worker has printed, and the server has not yet logged
}

type origin struct{ thread, metric string }

// parse returns a line's event, if it has one. A metric's line is "… THREAD LOGGER - NAME.UNIT:VALUE|…".
func (p *parser) parse(line string) (Event, bool) {
	head, message, _ := strings.Cut(line, " - ")
	head, logger := cutLastWord(head)
	_, thread := cutLastWord(head)
	message, printed := strings.CutPrefix(message, "result=[METRICS]")
	if !printed && logger != "MODEL_METRICS" && logger != "TS_METRICS" {
		return Event{}, false
	}
	reading, _, whole := strings.Cut(message, "|")
	metric, number, _ := strings.Cut(reading, ":")
	name, _, _ := strings.Cut(metric, ".")
	if !whole || !known[name] || !p.wants(thread) {
		return Event{}, false
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return Event{}, false
	}

	from := origin{thread, name}
	if printed {
		p.remember(from, value)
	} else if p.isEcho(from, value) {
		return Event{}, false
	}
	return Event{Name: strings.Clone(name), Value: value}, true
}

func (p *parser) remember(from origin, value float64) {
	if p.printed == nil {
		p.printed = map[origin]float64{}
	}
	p.printed[from] = value
}

// isEcho reports whether the server logs a value that the worker has just printed. It then forgets the printed one.
func (p *parser) isEcho(from origin, value float64) bool {
	printed, ok := p.printed[from]
	delete(p.printed, from)
	return ok && printed == value
}

func cutLastWord(text string) (rest, word string) {
	i := strings.LastIndexByte(text, ' ')
	return text[:max(i, 0)], text[i+1:]
}

// wants reports whether a thread's events count: all do but those of another model's workers. A worker's thread is
// named W-<port>-<model>_<version>, and a workflow's models are named <workflow>__<node>.
func (p *parser) wants(thread string) bool {
	worker, isWorker := strings.CutPrefix(thread, "W-")
	_, model, _ := strings.Cut(worker, "-")
	nameEnd := strings.LastIndexByte(model, '_')
	if p.model == "" || !isWorker || nameEnd < 0 {
		return true
	}
	return model[:nameEnd] == p.model || strings.HasPrefix(model, p.model+"__")
}
