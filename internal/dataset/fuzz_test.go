package dataset

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func rowsIn(read func(io.Reader, sink) error, text string) (rows []string, err error) {
	err = read(strings.NewReader(text), sink{"a.json", func(row Row) bool {
		rows = append(rows, strings.Clone(row.JSON))
		return true
	}})
	return rows, err
}

func FuzzArraysAgreeWithEncodingJSON(f *testing.F) {
	f.Add(`[{"a":["\\\"}",1e3,{}]}, "b\\"]`)
	f.Fuzz(func(t *testing.T, text string) {
		var items []json.RawMessage
		isArray := json.Unmarshal([]byte(text), &items) == nil && items != nil
		mayBeTooDeep := strings.Count(text, "[")+strings.Count(text, "{") > maxDepth
		if !isArray || !utf8.ValidString(text) || mayBeTooDeep {
			return
		}
		var want []string
		for _, item := range items {
			if item[0] == '"' {
				item = fmt.Appendf(nil, `{"text":%s}`, item)
			} else if item[0] != '{' {
				break
			}
			want = append(want, string(item))
		}
		got, err := rowsIn(readJSON, text)
		allAreRows := len(want) == len(items)
		if !slices.Equal(got, want) || (err == nil) != allAreRows {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

// A table may be refused, but no guess at its separator or title may change what it holds.
func FuzzTablesAreReadAsWritten(f *testing.F) {
	for style := range uint8(12) {
		f.Add("a, b; c", "say \"é\"\nthen\tgo", "12", style)
	}
	f.Fuzz(func(t *testing.T, a, b, c string, style uint8) {
		if strings.Contains(a+b+c, "\r") { // encoding/csv drops it before a line feed
			return
		}
		var text strings.Builder
		if style&1 > 0 {
			text.WriteString("My prompts\n\n")
		}
		w := csv.NewWriter(&text)
		w.UseCRLF = style&2 > 0
		w.Comma = rune(",;\t"[style/4%3])
		if err := w.WriteAll([][]string{{"id", "prompt", "reply"}, {"1", a, b}, {"2", c, a}}); err != nil {
			t.Fatal(err)
		}
		rows, err := rowsIn(readCSV, text.String())
		if err != nil {
			return
		}
		var got []map[string]string
		if err := json.Unmarshal([]byte("["+strings.Join(rows, ",")+"]"), &got); err != nil {
			t.Fatal(err)
		}
		want := []map[string]string{{"id": "1", "prompt": a, "reply": b}, {"id": "2", "prompt": c, "reply": a}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %q", &text, got)
		}
	})
}
