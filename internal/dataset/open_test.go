package dataset

import (
	"compress/gzip"
	"strings"
	"testing"
)

func zipped(t *testing.T, text string) string {
	t.Helper()
	var out strings.Builder
	w := gzip.NewWriter(&out)
	if _, err := w.Write([]byte(text)); err != nil {
		t.Fatal(err)
	}
	w.Close()
	return out.String()
}

func TestGzipped(t *testing.T) {
	rows := zipped(t, "\ufeff{\"a\":1}\r\n{\"a\":2}\r\n")
	check(t, rowsOf, []fileCase{
		{"a.JSONL.GZ", rows, `1{"a":1}|2{"a":2}`},
		{"a.csv.gz", zipped(t, "a,b\n1,2\n"), `2{"a":"1","b":"2"}`},
		{"a.jsonl.gz", rows[:len(rows)-8], "a.jsonl.gz:1: the gzipped file is cut short"},
		{"a.jsonl.gz", `{"a":"not gzipped"}`, "a.jsonl.gz is not gzipped…"},
		{"a.gz", rows, "a.gz: unknown kind of file…"},
	})
}

func TestRowsInsideAnObject(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 300<<10) + `"}`
	check(t, rowsOf, []fileCase{
		{"a.json", "{\"version\": 1,\n\"data\": [\n{\"a\":1},\n\"b\"], \"z\": {}}\n", `3{"a":1}|4{"text":"b"}`},
		{"a.json", `{"data":[` + long + `,{"a":2}]}`, `1` + long + `|1{"a":2}`},
		{"a.json", `{"data":[{"a":1}]}` + "\n" + `{"data":[{"a":2}]}`, `1{"data":[{"a":1}]}|2{"data":[{"a":2}]}`},
		{"a.json", `{"text":"a","data":[1]}`, `1{"text":"a","data":[1]}`},
		{"a.json", `{"data":[{"a":1}]`, `1{"a":1}|a.json:1: the object around the rows does not end…`},
	})
}

func TestQuotesInTabSeparatedText(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.tsv", "a\tb\n1\t\"Hi\n2\tyou\n3\t5 in\"\n",
			`2{"a":"1","b":"\"Hi"}|3{"a":"2","b":"you"}|4{"a":"3","b":"5 in\""}`},
		{"a.tsv", "a\tb\n\"Hi\t1\r\n\r\nthere\"\t2\r\n", `2{"a":"\"Hi","b":"1"}|4{"a":"there\"","b":"2"}`},
		{"a.tsv", "a\tb\n1\t\"Go\" he said\n2\ta \"b\"\n", `2{"a":"1","b":"\"Go\" he said"}|3{"a":"2","b":"a \"b\""}`},
		// As spreadsheets write them.
		{"a.tsv", "a\tb\n1\t\"x \"\"y\"\"\"\n2\t\"x\ty\"\n", `2{"a":"1","b":"x \"y\""}|3{"a":"2","b":"x\ty"}`},
		{"a.tsv", "a\tb\n1\t\"x\n\ny\"\n\"p\nq\"\t2\n", `2{"a":"1","b":"x\n\ny"}|5{"a":"p\nq","b":"2"}`},
		{"a.tsv", "a\tb\n1\t\"if x:\n\tgo()\"\n", `2{"a":"1","b":"if x:\n\tgo()"}`},
	})
}
