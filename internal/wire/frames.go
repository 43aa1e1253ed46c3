package wire

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
)

// A Framing is a way to cut a body into messages.
type Framing int

const (
	Whole    Framing = iota // the body is one message
	SSE                     // server-sent events; a body that is a JSON document is taken whole
	Lines                   // messages end in a line break or NUL
	LooseSSE                // server-sent events, among which bare JSON objects are messages too
)

const (
	maxFrame = 16 << 20
	maxWhole = 64 << 20
	// Buffers up to this size are not counted. Larger ones share maxShared, so that
	// many endless lines at once cannot exhaust the machine.
	smallBuffer = 64 << 10
	maxShared   = 512 << 20
)

// ErrTooLarge ends a body with a message that is too large to hold.
var ErrTooLarge = errors.New("the reply is too large to hold " +
	"(16 MiB an event, 64 MiB a whole body, 512 MiB for all streams together)")

// sharedInUse is how much of maxShared all streams have reserved.
var sharedInUse atomic.Int64

// A Frame is one message. Its bytes are valid until the next is read.
type Frame struct {
	Data  []byte
	Error bool // the framing itself marks it as an error
	Cut   bool // the body ended before the message's terminator
}

// Frames reads a body message by message. It reads only when it holds no whole
// message, so the reader's latest stamp is the time of the message returned.
type Frames struct {
	r        io.Reader
	framing  Framing
	err      error
	buf      []byte
	start    int  // buf[start:] is not yet consumed
	scanned  int  // buf[start:start+scanned] holds no terminator
	afterCR  bool // the last line ended in CR, so an LF that comes next belongs to it
	begun    bool
	data     []byte // the data lines of the event being read
	reserved int64  // this stream's part of sharedInUse
}

// Reset starts on a new body, keeping small buffers.
func (f *Frames) Reset(r io.Reader, framing Framing) {
	if f.reserved > 0 {
		sharedInUse.Add(-f.reserved)
		f.buf = nil
		f.data = nil
	}
	*f = Frames{r: r, framing: framing, buf: f.buf[:0], data: f.data[:0]}
}

// Framing returns how the body is being cut, which may differ from what was expected.
func (f *Frames) Framing() Framing { return f.framing }

// Next returns the next message, or io.EOF at the body's clean end.
func (f *Frames) Next() (Frame, error) {
	if !f.begun {
		f.begin()
	}
	switch f.framing {
	case SSE, LooseSSE:
		return f.nextEvent()
	case Lines:
		return f.nextLine()
	}
	return f.wholeBody()
}

// nextLine skips blank lines.
func (f *Frames) nextLine() (Frame, error) {
	for {
		line, cut, err := f.readLine(0)
		if err != nil || len(bytes.TrimSpace(line)) > 0 {
			return Frame{Data: bytes.TrimSuffix(line, []byte("\r")), Cut: cut}, err
		}
	}
}

func (f *Frames) wholeBody() (Frame, error) {
	for f.err == nil {
		f.fill()
	}
	if f.err != io.EOF || f.start == len(f.buf) { //nolint:errorlint // Only a clean end.
		return Frame{}, f.err
	}
	data := f.buf[f.start:]
	f.start = len(f.buf)
	return Frame{Data: data}, nil
}

// begin drops a byte order mark, and notices a server that ignored the request to stream.
func (f *Frames) begin() {
	const mark = "\xef\xbb\xbf"
	f.begun = true
	// Read until there is more than white space and the start of a mark.
	for f.err == nil && bytes.HasPrefix([]byte(mark), bytes.TrimSpace(f.buf)) {
		f.fill()
	}
	if bytes.HasPrefix(f.buf, []byte(mark)) {
		f.start = len(mark)
	}
	text := bytes.TrimSpace(f.buf[f.start:])
	if f.framing == SSE && len(text) > 0 && text[0] == '{' {
		f.framing = Whole
	}
}

// nextEvent skips events that have no data.
func (f *Frames) nextEvent() (Frame, error) {
	var frame Frame
	f.data = f.data[:0]
	for {
		line, cut, err := f.readLine('\r')
		// A body that ends within an event still gives that event, marked as cut.
		endedInEvent := err == io.EOF && len(f.data) > 0 //nolint:errorlint // Only a clean end.
		if err != nil && !endedInEvent {
			return Frame{}, err
		}
		frame.Cut = frame.Cut || cut || endedInEvent
		if len(line) == 0 {
			frame.Data = bytes.TrimSpace(f.data)
			if len(frame.Data) > 0 {
				return frame, nil
			}
			frame = Frame{}
			f.data = f.data[:0]
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			frame.Error = string(value) == "error"
		case "error": // older llama.cpp
			frame.Error = true
			fallthrough
		case "data":
			f.data, err = f.grow(f.data, len(value)+1)
			if err != nil {
				return Frame{}, err
			}
			f.data = append(f.data, value...)
			f.data = append(f.data, '\n')
		default:
			if f.framing == LooseSSE && line[0] == '{' && len(f.data) == 0 {
				return f.bareObject(line, cut)
			}
		}
	}
}

// bareObject reads the JSON object that a line begins. It is that line alone, or is indented over several.
func (f *Frames) bareObject(line []byte, cut bool) (Frame, error) {
	for {
		var err error
		f.data, err = f.grow(f.data, len(line))
		if err != nil {
			return Frame{}, err
		}
		f.data = append(f.data, line...)
		line = bytes.TrimRight(line, " \t")
		closes := len(line) == 0 || (line[0] == '{' || line[0] == '}') && line[len(line)-1] == '}'
		if closes || cut {
			return Frame{Data: f.data, Cut: cut}, nil
		}
		line, cut, err = f.readLine('\r')
		if err != nil {
			return Frame{}, err
		}
	}
}

// readLine returns the bytes before the next LF or other terminator, and whether the body ended instead.
func (f *Frames) readLine(other byte) (line []byte, cut bool, err error) {
	for {
		if f.afterCR && f.start < len(f.buf) {
			f.afterCR = false
			if f.buf[f.start] == '\n' {
				f.start++
			}
		}
		held := f.buf[f.start:]
		end := len(held)
		for _, terminator := range [...]byte{'\n', other} {
			i := bytes.IndexByte(held[f.scanned:end], terminator)
			if i >= 0 {
				end = f.scanned + i
			}
		}
		switch {
		case end < len(held):
			f.start += end + 1
			f.scanned = 0
			f.afterCR = held[end] == '\r'
			return held[:end], false, nil
		case f.err == io.EOF && len(held) > 0: //nolint:errorlint // Only a clean end.
			f.start = len(f.buf)
			f.scanned = 0
			return held, true, nil
		case f.err != nil:
			return nil, false, f.err
		}
		f.scanned = len(held)
		f.fill()
	}
}

// fill drops the bytes that are consumed, and makes one read.
func (f *Frames) fill() {
	if f.start > 0 {
		kept := copy(f.buf, f.buf[f.start:])
		f.buf = f.buf[:kept]
		f.start = 0
	}
	f.buf, f.err = f.grow(f.buf, 512)
	if f.err != nil {
		return
	}
	n, err := f.r.Read(f.buf[len(f.buf):cap(f.buf)])
	f.buf = f.buf[:len(f.buf)+n]
	f.err = err
}

// grow makes room for n more bytes in b, within the limits.
func (f *Frames) grow(b []byte, n int) ([]byte, error) {
	if cap(b)-len(b) >= n {
		return b, nil
	}
	limit := maxFrame
	if f.framing == Whole {
		limit = maxWhole
	}
	size := min(max(2*cap(b), len(b)+n), limit)
	if len(b)+n > size {
		return b, ErrTooLarge
	}
	if size > smallBuffer {
		more := int64(size - cap(b))
		f.reserved += more
		if sharedInUse.Add(more) > maxShared {
			return b, ErrTooLarge
		}
	}
	return append(make([]byte, 0, size), b...), nil
}
