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
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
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

func FuzzTracesAreOrderedAndInRange(f *testing.F) {
	f.Add(burstGPTHeader + "5,1,2\n7.25,3,4.0\n")
	f.Add(azureHeader + "2023-11-16 23:59:59.97,1,2\n2023-11-17T01:00:02+01:00,5,6\n")
	f.Add(azureHeader + "0001-01-01 00:00:00,1,2\n2023-11-17 01:00:02,5,6\n")
	f.Add(`{"timestamp":1,"input_length":2,"output_length":3,"hash_ids":[0,1.0]}` +
		`{"timestamp":2.5,"input_length":2,"output_length":3}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(io.Reader, sink) error{readCSV, readJSONLines} {
			rows, _ := rowsIn(read, text)
			var trace traceReader
			var last time.Duration
			for _, row := range rows {
				a, err := trace.read(gjson.Parse(row))
				if err != nil {
					break
				}
				ordered := a.At >= last && trace.first.Add(a.At).Equal(trace.last)
				lengthsInRange := min(a.Input, a.Output) >= 0 && max(a.Input, a.Output) <= maxLength
				if !ordered || !lengthsInRange || slices.Min(append(a.Blocks, 0)) < 0 {
					t.Fatalf("%s gave %+v, after %v", row, a, last)
				}
				last = a.At
			}
		}
	})
}
