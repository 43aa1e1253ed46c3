package dataset

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

var fromPyarrow = filepath.Join("testdata", "pyarrow.parquet")

func TestParquetFromPyarrow(t *testing.T) {
	want := `1{"prompt":"say \"é\"\n",` +
		`"messages":[{"content":"hi","role":"user"},{"content":null,"role":"assistant"}],` +
		`"grid":[[1,2],[],null,[null]],"meta":{"ok":true,"score":0.5},"counts":{"1":"a","2":null},` +
		`"big":18446744073709551615,"price":-125e-2,` +
		`"at":"2024-05-10T01:02:03.25Z","day":"2024-05-10","image":{"path":"1.png"}}|` +
		`2{"prompt":null,"messages":[],"grid":null,"meta":null,"counts":{},` +
		`"big":0,"price":null,"at":null,"day":null,"image":null}|` +
		`3{"prompt":"","messages":null,"grid":[[3]],"meta":{"ok":null,"score":null},"counts":null,` +
		`"big":null,"price":null,"at":null,"day":null,"image":{"path":null}}`
	if got := rowsOf(fromPyarrow); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestParquetAcrossPagesAndGroups(t *testing.T) {
	type chat struct {
		ID    int      `parquet:"id" json:"id"`
		Turns []string `parquet:"turns,list" json:"turns"`
		Bare  []int    `parquet:"bare" json:"bare"`
	}
	chats := make([]chat, 500)
	for i := range chats {
		chats[i] = chat{i, slices.Repeat([]string{strings.Repeat("é", i)}, i%90), slices.Repeat([]int{i}, i%3)}
	}
	path := filepath.Join(t.TempDir(), "a.parquet")
	err := parquet.WriteFile(path, chats, parquet.PageBufferSize(1024), parquet.MaxRowsPerRowGroup(170))
	if err != nil {
		t.Fatal(err)
	}
	i := 0
	for row, err := range Rows(path) {
		want, _ := json.Marshal(chats[i])
		if err != nil || row.JSON != string(want) {
			t.Fatalf("row %d: %.200s, %v", i+1, row.JSON, err)
		}
		i++
	}
	if i != len(chats) {
		t.Errorf("%d rows", i)
	}
}

func TestHugePageIsRefusedUnread(t *testing.T) {
	var file bytes.Buffer
	if err := parquet.Write(&file, []struct{ Text string }{{strings.Repeat("a", 100)}}); err != nil {
		t.Fatal(err)
	}
	const small, huge = "\x02", "\xfe\xff\xff\xff\x0f"
	for _, claim := range [][3]string{{huge, small, small}, {small, huge, small}, {small, small, huge}} {
		damaged := bytes.Clone(file.Bytes())
		// A data page's two sizes and its count of values.
		copy(damaged[len("PAR1"):], "\x15\x00\x15"+claim[0]+"\x15"+claim[1]+"\x2c\x15"+claim[2]+"\x00\x00")
		const want = "a.parquet: row 1: corrupt Parquet data: a page claims to be larger than its column"
		check(t, rowsOf, []fileCase{{"a.parquet", string(damaged), want}})
	}
}

func TestCorruptParquetNeverPanics(t *testing.T) {
	whole, err := os.ReadFile(fromPyarrow)
	if err != nil {
		t.Fatal(err)
	}
	check(t, rowsOf, []fileCase{
		{"a.parquet", string(whole[:len(whole)/2]), "a.parquet is not a whole Parquet file…"},
		// A footer that claims two thousand million row groups.
		{"a.parquet", "PAR1\x49\xfc\xff\xff\xff\xff\x07\x00\x08\x00\x00\x00PAR1",
			"a.parquet is not a whole Parquet file…"},
		{"a.parquet", "", "a.parquet is not a whole Parquet file…"},
	})
	path := write(t, "a.parquet", "")
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] ^= 1 << (i % 8)
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		for row, err := range Rows(path) {
			if err == nil && !json.Valid([]byte(row.JSON)) {
				t.Errorf("with byte %d damaged: %s", i, row.JSON)
			}
		}
		imagesOf(path, "")
	}
}
