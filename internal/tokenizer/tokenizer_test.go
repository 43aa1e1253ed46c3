package tokenizer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// file returns a small tokenizer.json. Each argument is empty or ends in a comma.
func file(modelOptions, parts string) string {
	return `{` + parts + `"model":{` + modelOptions + `"type":"BPE",
		"vocab":{"<unk>":0,"a":1,"b":2,"c":3,"▁":4,"bc":5,"ab":6,"aa":7,"▁a":8,
			"cab":9,"c▁":10,"<0xC3>":11,"<0xA9>":12,"\ufffd":13},
		"merges":["#version: 0.2","b c",["a","b"],"a a","▁ a","c ▁"]}}`
}

func mustParse(t *testing.T, text string) *Tokenizer {
	t.Helper()
	b, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEncode(t *testing.T) {
	const (
		unknown   = `"unk_token":"<unk>",`
		metaspace = `"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":"first","split":false},`
		llama2    = `"normalizer":{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},
			{"type":"Replace","pattern":{"String":" "},"content":"▁"}]},`
	)
	added := func(flags string) string {
		return `"added_tokens":[{` + flags + `"id":20,"content":"<s>"},{"id":21,"content":"<s>b"}],`
	}
	for _, c := range []struct {
		name, options, parts, text string
		want                       []int
	}{
		{"empty", "", llama2, "", nil},
		{"lowest rank first", "", "", "abc", []int{1, 5}},
		{"leftmost first", "", "", "aaa", []int{7, 1}},
		{"merges only", "", "", "cab", []int{3, 6}},
		{"ignore_merges", `"ignore_merges":true,`, "", "cab", []int{9}},
		{"ignore_merges needs the whole piece", `"ignore_merges":true,`, "", "cab▁a", []int{3, 6, 8}},
		{"a merge across a space", "", llama2, "a c b", []int{8, 4, 10, 2}},
		{"no unknown token", "", "", "a?b", []int{6}},
		{"unknown", unknown, "", "a??b?", []int{1, 0, 0, 2, 0}},
		{"fused unknown", unknown + `"fuse_unk":true,`, "", "a??b", []int{1, 0, 2}},
		{"byte fallback", unknown + `"byte_fallback":true,`, "", "éè", []int{11, 12, 0}},
		{"invalid UTF-8", "", "", "a\xff\xfe", []int{1, 13, 13}},
		{"longest added token", "", added(""), "<s><s>b<s", []int{20, 21}},
		{"prefix after an added token", "", llama2 + added(""), "a<s>a", []int{8, 20, 8}},
		{"prefix at the start only", "", metaspace + added(""), "a<s>a", []int{8, 20, 1}},
		{"lstrip", "", metaspace + added(`"lstrip":true,`), "a  <s> a", []int{8, 20, 8}},
		{"rstrip", "", metaspace + added(`"rstrip":true,`), "a <s>  a", []int{8, 4, 20, 1}},
		{"single_word", "", added(`"single_word":true,`), "a<s> <s>", []int{1, 20}},
		{"normalized", "", llama2 + added(`"normalized":true,`), "<s>a <s>", []int{20, 1, 20}},
		{"truncation is not applied", "", `"truncation":{"max_length":1},`, "cc", []int{3, 3}},
		{"a word of a megabyte", "", "", strings.Repeat("a", 1<<20), slices.Repeat([]int{7}, 1<<19)},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := mustParse(t, file(c.options, c.parts))
			if n, err := b.Count(c.text); n != len(c.want) || err != nil {
				t.Errorf("Count = %d, %v; want %d", n, err, len(c.want))
			}
			if got := b.Encode(c.text); !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got[:min(len(got), 20)], c.want[:min(len(c.want), 20)])
			}
		})
	}
}

func TestEncodeConcurrently(t *testing.T) {
	b := mustParse(t, file("", `"pre_tokenizer":{"type":"WhitespaceSplit"},`))
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			for range 200 {
				got := b.Encode(strings.Repeat("abc ", n))
				if !slices.Equal(got, slices.Repeat([]int{1, 5}, n)) {
					t.Errorf("%d words gave %v", n, got)
				}
				clear(got) // the result is the caller's
			}
		})
	}
	wg.Wait()
}

func TestLoadFileOrFolder(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "tokenizer.json")
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("an empty folder gave %v", err)
	}
	if err := os.WriteFile(path, []byte(file("", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{dir, path} {
		if _, err := Load(name); err != nil {
			t.Error(err)
		}
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	splitBy := func(expr string) string {
		return file("", `"pre_tokenizer":{"type":"Split","behavior":"Isolated","pattern":{"Regex":"`+expr+`"}},`)
	}
	for _, c := range []struct{ text, want string }{
		{"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"},
		{"", "not valid JSON"},
		{file("", "")[:60], "not valid JSON: unexpected end"},
		{`{"tokenizer_class":"LlamaTokenizer"}`, `no "model"`},
		{`[]`, `no "model"`},
		{`{"model":{"type":"WordLevel","vocab":{"a":0}}}`, `model "WordLevel"`},
		{`{"model":{"vocab":{"a":0}}}`, "only BPE, WordPiece and Unigram"},
		{`{"model":{"type":"WordPiece","vocab":{"a":0}}}`, `unknown token "[UNK]" is not in the vocab`},
		{`{"model":{"type":"Unigram","vocab":[["a",0]]}}`, "no unk_id"},
		{`{"model":{"type":"Unigram","unk_id":1,"vocab":[["a",0]]}}`, "no unk_id"},
		{`{"model":{"type":"Unigram","unk_id":0,"vocab":[["a"]]}}`, "entry 1 of the vocab"},
		{`{"model":{"type":"BPE"}}`, "no vocab"},
		{`{"model":{"vocab":{},"merges":[]}}`, "vocab is empty"},
		{`{"model":{"type":"BPE","vocab":{"a":0}}}`, "no merges"},
		{`{"model":{"vocab":{"a":-1},"merges":[]}}`, `"a" has the id -1`},
		{`{"model":{"vocab":{"a":0},"merges":["a a"]}}`, `merge of "a" and "a"`},
		{file(`"dropout":0.1,`, ""), "dropout"},
		{file(`"end_of_word_suffix":"</w>",`, ""), "end_of_word_suffix"},
		{file("", `"normalizer":{"type":"Sequence","normalizers":[{"type":"Odd"}]},`), `normalizer "Odd"`},
		{file("", `"normalizer":{"type":"Precompiled","precompiled_charsmap":"/////w=="},`), "cut short"},
		{file("", `"normalizer":{"type":"Replace"},`), "neither String nor Regex"},
		{file("", `"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"UnicodeScripts"}]},`),
			`pre-tokenizer "UnicodeScripts"`},
		{file("", `"pre_tokenizer":{"type":"Punctuation","behavior":"Odd"},`), `behaviour "Odd"`},
		{file("", `"pre_tokenizer":{"type":"Metaspace"},`), "no replacement"},
		{file("", `"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":"last"},`),
			`prepend_scheme "last"`},
		{file("", `"post_processor":{"type":"Odd"},`), `post-processor "Odd"`},
		{file("", `"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"x"}}]},`),
			`uses "x"`},
		{file("", `"added_tokens":[{"content":"x"}],`), "added token 1"},
		{splitBy(`(`), `pattern "("`},
		{splitBy(`[a-z&&[^b]]`), "uses &&"},
		{splitBy(`[[:alpha:]]`), "uses [:"},
		{splitBy(`a{1,3}+`), "uses {1,3}+"},
	} {
		if _, err := parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.70q: got %v, want %q", c.text, err, c.want)
		}
	}
}
