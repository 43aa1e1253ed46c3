package dataset

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// describe joins a description of each item, and the error that ends them, with bars.
func describe[T any](items iter.Seq2[T, error], path string, one func(T) string) string {
	var parts []string
	for item, err := range items {
		if err != nil {
			parts = append(parts, err.Error())
		} else {
			parts = append(parts, one(item))
		}
	}
	for range items {
		break // A sequence that went on would panic.
	}
	return strings.ReplaceAll(strings.Join(parts, "|"), filepath.Dir(path)+string(filepath.Separator), "")
}

func rowsOf(path string) string {
	return describe(Rows(path), path, func(r Row) string { return fmt.Sprint(r.Line, r.JSON) })
}

// A fileCase is a file and what comes of reading it. A want that ends in … is a prefix.
type fileCase struct{ name, text, want string }

func check(t *testing.T, read func(path string) string, cases []fileCase) {
	t.Helper()
	for _, c := range cases {
		got := read(write(t, c.name, c.text))
		start, isPrefix := strings.CutSuffix(c.want, "…")
		matches := got == c.want || isPrefix && strings.HasPrefix(got, start)
		if !matches {
			t.Errorf("%s %.80q:\n got %.300s\nwant %.300s", c.name, c.text, got, c.want)
		}
	}
}

func TestJSONAndText(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.JSONL", "\ufeff{\"a\":1}\r\n\r\n \"hi\"\r\n{}", `1{"a":1}|3{"text":"hi"}|4{}`},
		{"a.ndjson", `{"a":"}\"\\"}`, `1{"a":"}\"\\"}`},
		{"a.json", "{\"a\":1}\n{\"a\":2}\n", `1{"a":1}|2{"a":2}`},
		{"a.json", "\n[\n {\n\"a\":[1]},\n \"b\"\n]\n", "3{\n" + `"a":[1]}|5{"text":"b"}`},
		{"a.json", `["a",]`, `1{"text":"a"}`},
		{"a.json", "[ ]", ""},
		{"a.json", "", ""},
		{"a.txt", "one \"1\"\r\n \n\n two", `1{"text":"one \"1\""}|4{"text":" two"}`},
		{"a.txt", "\xff\xfeh\x00\xe9\x00\n\x00", `1{"text":"hé"}`},
	})
}

func TestQuotedSeparatorsAreNoValues(t *testing.T) {
	rows, err := rowsIn(readCSV, "id,ids\n1,a\n2,\"\"\""+strings.Repeat("7,", 2*maxValues)+"\"\n3,b\n")
	if len(rows) != 3 || err != nil {
		t.Errorf("%d rows, %v", len(rows), err)
	}
}

func TestBrokenRowsNameTheirLine(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.xlsx", "", "a.xlsx: unknown kind of file; the name must end in .jsonl, …"},
		{"a.jsonl", "{}\n{'a':1}\n{}", `1{}|a.jsonl:2: invalid JSON: invalid character '\''…`},
		{"a.jsonl", "{\"a\":\"b}\n{\"a\":1}\n", `a.jsonl:1: invalid JSON: invalid character '\n' in string…`},
		{"a.jsonl", "{\"a\":1\n{}\n",
			"a.jsonl:1: invalid JSON: invalid character '{' after object key:value pair, on line 2"},
		{"a.jsonl", "{}\n{\"a\":tr", "1{}|a.jsonl:2: the file ends in the middle of this row"},
		{"a.jsonl", "[{}]\n", `a.jsonl:1: a row must be a JSON object or string, but this starts "[{}]"; ` +
			`if the file is one array, name it .json`},
		{"a.json", "[\n12]", "a.json:2: a row must be a JSON object or string…"},
		{"a.json", "[{}\n{}]", "1{}|a.json:2: a comma or ] must follow…"},
		{"a.json", "[{},\n", "1{}|a.json:2: the file ends before…"},
		{"a.json", "[{}]\n[{}]", "1{}|a.json:2: there is more after…"},
		{"a.json", "[{\n\"a\":\n\"\xe9\"}]", "a.json:3: the text is not valid UTF-8…"},
		{"a.txt", "a\rb\r", "a.txt:1: lines end in a bare carriage return…"},
		{"a.txt", "\n\xe9", "a.txt:2: the text is not valid UTF-8…"},
		{"a.jsonl", `{"a":` + strings.Repeat("[", 5<<20), "a.jsonl:1: the row is nested more than 200 deep"},
		{"a.jsonl", `{"a":[` + strings.Repeat("1,", maxValues) + "1]}",
			"a.jsonl:1: the row has more than 1000000 values"},
		{"a.csv", "a,b\n" + strings.Repeat(",", 2*maxValues), "a.csv:2: the row has more than 1000000 values"},
	})
}

func TestEndlessRowIsRefused(t *testing.T) {
	text := "\"" + strings.Repeat("x", maxRow+2<<20)
	check(t, rowsOf, []fileCase{
		{"a.jsonl", text, "a.jsonl:1: the row is over the limit of 64 MiB"},
		{"a.txt", text, "a.txt:1: the row is over the limit of 64 MiB"},
		{"a.csv", "text\n" + text, "a.csv:2: the row is over the limit of 64 MiB"},
	})
}

func TestRowsAcrossBuffers(t *testing.T) {
	texts := make([]string, 400)
	for i := range texts {
		texts[i] = strings.Repeat(`é\"{`, i*7+1)
	}
	texts[200] = strings.Repeat(`\`, 1<<20)
	array, _ := json.MarshalIndent(texts, "", " ")
	for name, text := range map[string]string{"a.json": string(array), "a.txt": "\n" + strings.Join(texts, "\n")} {
		i := 0
		for row, err := range Rows(write(t, name, text)) {
			if err != nil || row.Line != i+2 || gjson.Get(row.JSON, "text").Str != texts[i] {
				t.Fatalf("%s, row %d: line %d, %v", name, i, row.Line, err)
			}
			i++
		}
		if i != len(texts) {
			t.Errorf("%s: %d rows", name, i)
		}
	}
}

func FuzzRowsAreValidObjects(f *testing.F) {
	for _, seed := range []string{`[{"a":["\\\"",1e3]},"b"]`, "{}\n\"a\"", "Title\n\na;b\n1;\"2\"\"\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		out := sink{"a.json", func(row Row) bool {
			if row.JSON[0] != '{' || !json.Valid([]byte(row.JSON)) || !utf8.ValidString(row.JSON) {
				t.Errorf("%q gave %q", text, row.JSON)
			}
			return true
		}}
		_ = readJSON(strings.NewReader(text), out)
		_ = readCSV(strings.NewReader(text), out)
		_ = readText(strings.NewReader(text), out)
	})
}
