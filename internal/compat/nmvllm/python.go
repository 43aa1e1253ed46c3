package nmvllm

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/textfile"
)

// An object is JSON that keeps its keys in order.
type object []field

type field struct {
	key   string
	value any
}

// An integer is a whole number kept as its digits, because Python's integers have no limit.
type integer string

// dumps returns exactly what Python's json.dumps would, because a chart
// is identified by that text. An indent of 0 puts it all on one line.
func dumps(v any, indent int) string { return dumpsAt(v, strings.Repeat(" ", indent), "\n") }

// dumpsAt writes a nested value. The margin is a line break and the indentation of the line that v starts on.
func dumpsAt(v any, indent, margin string) string {
	var items []string
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		return quote(v)
	case float64:
		return repr(v)
	case []any:
		for _, item := range v {
			items = append(items, dumpsAt(item, indent, margin+indent))
		}
		return "[" + joinItems(items, indent, margin) + "]"
	case object:
		for _, f := range v {
			items = append(items, quote(f.key)+": "+dumpsAt(f.value, indent, margin+indent))
		}
		return "{" + joinItems(items, indent, margin) + "}"
	}
	return fmt.Sprint(v)
}

// joinItems lays out what goes between the brackets of a list or an object.
func joinItems(items []string, indent, margin string) string {
	if indent == "" || items == nil {
		return strings.Join(items, ", ")
	}
	newLine := margin + indent
	return newLine + strings.Join(items, ","+newLine) + margin
}

// quote writes a JSON string in ASCII alone, as Python does by default.
func quote(s string) string {
	// Each of the special characters is written as a backslash and the letter at the same index.
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	text := []byte{'"'}
	for _, unit := range utf16.Encode([]rune(s)) {
		i := strings.IndexRune(special, rune(unit))
		switch {
		case i >= 0:
			text = append(text, '\\', letters[i])
		case unit < ' ' || unit > '~':
			text = fmt.Appendf(text, `\u%04x`, unit)
		default:
			text = append(text, byte(unit))
		}
	}
	return string(text) + `"`
}

// repr writes a float as Python does.
func repr(v float64) string {
	size := math.Abs(v)
	switch {
	case math.IsInf(v, 1):
		return "inf"
	case size >= 1e16 || (size > 0 && size < 1e-4):
		return strconv.FormatFloat(v, 'e', -1, 64)
	case v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// loads returns JSON in the types that dumps takes.
func loads(r gjson.Result) any {
	switch {
	case r.IsObject():
		o := object{}
		for key, value := range r.ForEach {
			o = append(o, field{key.Str, loads(value)})
		}
		return o
	case r.IsArray():
		list := []any{}
		for _, item := range r.ForEach {
			list = append(list, loads(item))
		}
		return list
	case r.Type == gjson.Number && !strings.ContainsAny(r.Raw, ".eE"):
		return integer(r.Raw)
	}
	return r.Value()
}

// stringOrNotFinite also matches whole strings, so that the words are not replaced inside one.
var stringOrNotFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Infinity|NaN`)

// readJSON reads a file that Python wrote, whose Infinity and NaN are not JSON.
func readJSON(path string) (gjson.Result, error) {
	text, err := textfile.Read(path, 16<<20)
	if err != nil {
		return gjson.Result{}, err
	}
	strict := stringOrNotFinite.ReplaceAllStringFunc(string(text), func(token string) string {
		switch token {
		case "Infinity":
			return `"inf"`
		case "NaN":
			return "null"
		}
		return token
	})
	err = json.Unmarshal([]byte(strict), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(strict[:syntax.Offset], "\n")
		return gjson.Result{}, fmt.Errorf("%s:%d: %w", path, line, syntax)
	}
	return gjson.Parse(strict), nil
}
