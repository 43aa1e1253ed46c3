package dataset

import (
	"bytes"
	"errors"
	"io"
)

// A window holds the unread text of a file, and grows to fit one row.
type window struct {
	source io.Reader
	buffer []byte
	text   []byte // The unread part of buffer.
	line   int    // The line on which text starts.
	ended  bool   // Nothing follows text.
}

func newWindow(source io.Reader) *window {
	return &window{source: source, buffer: make([]byte, 256<<10), line: 1}
}

// extend reads until the buffer is full, and doubles the buffer if it is full already.
// The doubling keeps the total time linear, although a long row is scanned again from its start each time.
func (w *window) extend() error {
	if len(w.text) > maxRow {
		return errTooLong
	}
	if len(w.text) == len(w.buffer) {
		size := 2 * len(w.buffer)
		if size >= maxRow {
			size = maxRow + 1
		}
		w.buffer = make([]byte, size)
	}
	kept := copy(w.buffer, w.text)
	n, err := io.ReadFull(w.source, w.buffer[kept:])
	w.text = w.buffer[:kept+n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		w.ended = true
		return nil
	}
	return err
}

// take consumes n bytes, which stay valid until the window is extended.
func (w *window) take(n int) []byte {
	taken := w.text[:n]
	w.text = w.text[n:]
	w.line += newlines(taken)
	return taken
}

// peek skips white space and returns the byte after it, or io.EOF.
func (w *window) peek() (byte, error) {
	for {
		w.take(len(w.text) - len(bytes.TrimLeft(w.text, " \t\r\n")))
		if len(w.text) > 0 {
			return w.text[0], nil
		}
		if w.ended {
			return 0, io.EOF
		}
		if err := w.extend(); err != nil {
			return 0, err
		}
	}
}

func newlines(text []byte) int {
	return bytes.Count(text, []byte{'\n'})
}
