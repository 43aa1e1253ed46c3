package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	// maxDepth keeps gjson, which recurses, far from the end of the stack.
	maxDepth = 200
	// maxValues bounds the memory of a parsed row, in which each value takes a hundred bytes or more.
	maxValues = 1_000_000
)

var (
	errTooDeep  = fmt.Errorf("the row is nested more than %d deep", maxDepth)
	errTooWide  = fmt.Errorf("the row has more than %d values", maxValues)
	errCutShort = errors.New("the file ends in the middle of this row")
)

type jsonReader struct {
	*window
	out     sink
	wrapped []byte // The object that stands for a row which is a bare string.
}

func readJSONLines(file io.Reader, out sink) error {
	r := jsonReader{window: newWindow(file), out: out}
	return r.sequence()
}

func readJSON(file io.Reader, out sink) error {
	r := jsonReader{window: newWindow(file), out: out}
	first, err := r.peek()
	if err != nil && !errors.Is(err, io.EOF) {
		return out.fault(r.line, err)
	}
	if first == '[' {
		return r.array("")
	}
	if start := wrappedRows(r.text); start > 0 {
		r.take(start)
		return r.array(`{"data":[]`)
	}
	return r.sequence()
}

// wrappedRows returns where the rows start in a file that is one object, with its rows in a list named data, as
// GuideLLM's and AIPerf's are. It returns 0 for any other file. The head may end anywhere in the list.
func wrappedRows(head []byte) int {
	if !bytes.HasPrefix(head, []byte{'{'}) {
		return 0
	}
	end, err := valueEnd(head)
	alone := errors.Is(err, errCutShort) || err == nil && len(bytes.TrimSpace(head[end:])) == 0
	if !alone {
		return 0
	}
	list := gjson.GetBytes(head, "data")
	holdsRows := list.IsArray() && wrappedRow.MatchString(list.Raw)
	if !holdsRows || !gjson.Valid(string(head[:list.Index])+"[]}") {
		return 0
	}
	return list.Index
}

var wrappedRow = regexp.MustCompile(`^\[\s*[{"]`)

// sequence reads rows that follow one another, on one line each or several.
func (r *jsonReader) sequence() error {
	for {
		_, err := r.peek()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.out.fault(r.line, err)
		}
		if more, err := r.row(); !more {
			return err
		}
	}
}

// array reads the rows of an array, in which rows and commas must take turns. The array is the whole file, unless
// there is a wrapper, which stands for the text up to its end.
func (r *jsonReader) array(wrapper string) error {
	r.take(1)
	for wantRow := true; ; wantRow = !wantRow {
		next, err := r.peek()
		switch {
		case errors.Is(err, io.EOF):
			return r.out.fault(r.line, errors.New("the file ends before the array's closing ]"))
		case err != nil:
			return r.out.fault(r.line, err)
		case next == ']':
			r.take(1)
			return r.afterArray(wrapper)
		case wantRow:
			if more, err := r.row(); !more {
				return err
			}
		case next == ',':
			r.take(1)
		default:
			return r.out.fault(r.line, errors.New("a comma or ] must follow the row before"))
		}
	}
}

// afterArray checks that nothing follows the rows but the rest of their wrapper.
func (r *jsonReader) afterArray(wrapper string) error {
	if wrapper == "" {
		if _, err := r.peek(); !errors.Is(err, io.EOF) {
			return r.out.fault(r.line, errors.New("there is more after the array's closing ]"))
		}
		return nil
	}
	for !r.ended {
		if err := r.extend(); err != nil {
			return r.out.fault(r.line, err)
		}
	}
	if !json.Valid(append([]byte(wrapper), r.text...)) {
		return r.out.fault(r.line, errors.New("the object around the rows does not end here as JSON must; "+
			"if the file has a row on each line, name it .jsonl"))
	}
	return nil
}

// row sends the value at the start of the window, and reports whether to go on.
func (r *jsonReader) row() (bool, error) {
	line := r.line
	first := r.text[0]
	if first != '{' && first != '"' {
		start, _, _ := bytes.Cut(r.text[:min(len(r.text), 20)], []byte{'\n'})
		cause := fmt.Errorf("a row must be a JSON object or string, but this starts %q", start)
		if first == '[' && extension(r.out.path) != ".json" {
			cause = fmt.Errorf("%w; if the file is one array, name it .json", cause)
		}
		return false, r.out.fault(line, cause)
	}
	end, err := r.extendToValueEnd()
	if err != nil {
		return false, r.explain(r.text[:end], err)
	}
	text := r.text[:end]
	if !utf8.Valid(text) {
		return false, r.out.fault(line+invalidLine(text), errNotUTF8)
	}
	if !gjson.ValidBytes(text) {
		return false, r.explain(text, errors.New("invalid JSON"))
	}
	object := r.take(end)
	if first == '"' {
		r.wrapped = append(r.wrapped[:0], textKey...)
		r.wrapped = append(r.wrapped, object...)
		r.wrapped = append(r.wrapped, '}')
		object = r.wrapped
	}
	return r.out.send(line, object), nil
}

// extendToValueEnd is valueEnd for the window, which it extends until the whole value is in it.
func (r *jsonReader) extendToValueEnd() (int, error) {
	for {
		end, err := valueEnd(r.text)
		if !errors.Is(err, errCutShort) || r.ended {
			return end, err
		}
		if err := r.extend(); err != nil {
			return end, err
		}
	}
}

// explain prefers a syntax error to cause: a lost quote or brace makes a row
// look endless or deep, which is only the symptom.
func (r *jsonReader) explain(text []byte, cause error) error {
	// With a space appended, an error that only says that the text ends early has an offset beyond the text.
	padded := append(slices.Clip(text), ' ')
	err := json.Unmarshal(padded, new(struct{}))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && int(syntax.Offset) <= len(text) {
		cause = fmt.Errorf("invalid JSON: %w", syntax)
		if below := newlines(text[:syntax.Offset-1]); below > 0 {
			cause = fmt.Errorf("%w, on line %d", cause, r.line+below)
		}
	}
	return r.out.fault(r.line, cause)
}

// valueEnd finds the end of the object or string that text starts with, without
// validating it. With an error, it returns how far it looked.
func valueEnd(text []byte) (int, error) {
	depth, commas := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			open := i
			i = closingQuote(text, i)
			if i < 0 {
				return len(text), errCutShort
			}
			// A long session has millions of ids, which are never parsed into values of their own.
			if string(text[open:i]) == `"hash_ids` {
				commas -= idsAfter(text[i+1:])
			}
		case '{', '[':
			depth++
			if depth > maxDepth {
				return i, errTooDeep
			}
		case '}', ']':
			depth--
		case ',':
			commas++
			if commas == maxValues {
				return i, errTooWide
			}
		}
		if depth == 0 {
			return i + 1, nil
		}
	}
	return len(text), errCutShort
}

// idsAfter counts the commas in the list of whole numbers that follows a member's name.
func idsAfter(text []byte) int {
	list := bytes.TrimLeft(text, ": \t\r\n")
	list, isList := bytes.CutPrefix(list, []byte{'['})
	if !isList {
		return 0
	}
	rest := bytes.TrimLeft(list, "0123456789, \t\r\n")
	return bytes.Count(list[:len(list)-len(rest)], []byte{','})
}

// closingQuote returns the index of the quote that ends a string, or -1.
// It searches for quotes and does not look at each byte, since strings are nearly all of a dataset.
func closingQuote(text []byte, open int) int {
	for i := open; ; {
		gap := bytes.IndexByte(text[i+1:], '"')
		if gap < 0 {
			return -1
		}
		i += gap + 1
		slashes := 0
		for text[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i
		}
	}
}

// appendKey writes the name of an object's member, and the colon after it.
func appendKey(object []byte, name string) []byte {
	object = gjson.AppendJSONString(object, name)
	return append(object, ':')
}
