package dataset

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// readText makes a row of each line that is not blank.
func readText(file io.Reader, out sink) error {
	w := newWindow(file)
	if err := w.extend(); err != nil {
		return out.fault(1, err)
	}
	if bareReturns(w.text) {
		return out.fault(1, errBareReturns)
	}
	var object []byte
	for len(w.text) > 0 || !w.ended {
		line := w.line
		end := bytes.IndexByte(w.text, '\n') + 1
		if end == 0 && !w.ended {
			if err := w.extend(); err != nil {
				return out.fault(line, err)
			}
			continue
		}
		if end == 0 {
			end = len(w.text)
		}
		text := bytes.TrimRight(w.take(end), "\r\n")
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		if !utf8.Valid(text) {
			return out.fault(line, errNotUTF8)
		}
		object = append(object[:0], textKey...)
		object = gjson.AppendJSONString(object, alias(text))
		object = append(object, '}')
		if !out.send(line, object) {
			break
		}
	}
	return nil
}

// textKey opens the object that stands for a bare piece of text.
const textKey = `{"text":`

// bareReturns reports whether the lines of head end in carriage returns alone, which would make it one long line.
func bareReturns(head []byte) bool {
	head = bytes.TrimSpace(head)
	return bytes.Contains(head, []byte{'\r'}) && newlines(head) == 0
}

// invalidLine counts the line breaks before the first byte that is not UTF-8.
func invalidLine(text []byte) int {
	n := 0
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) {
			break
		}
		n++
	}
	return n
}
