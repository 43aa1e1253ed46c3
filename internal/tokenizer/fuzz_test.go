package tokenizer

import (
	"slices"
	"strings"
	"testing"
)

func TestEndlessNestingIsRefused(t *testing.T) {
	if _, err := parse(strings.Repeat("[", 20<<20)); err == nil || !strings.Contains(err.Error(), "max depth") {
		t.Error(err)
	}
}

// The word cache and the cuts at spaces are only for speed, so neither may change an id.
func FuzzShortCutsChangeNoID(f *testing.F) {
	for _, parts := range []string{
		`"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":"first","split":false},`,
		`"normalizer":{"type":"Sequence","normalizers":[{"type":"NFC"},{"type":"Prepend","prepend":"▁"},` +
			`{"type":"Replace","pattern":{"String":" "},"content":"▁"}]},`,
		`"pre_tokenizer":{"type":"Sequence","pretokenizers":[` +
			`{"type":"Split","pattern":{"Regex":"\\s+(?!\\S)|b*"},"behavior":"Isolated"},` +
			`{"type":"Digits"},{"type":"ByteLevel"}]},`,
		`"added_tokens":[{"id":20,"content":"<s>","lstrip":true,"rstrip":true,"normalized":true},` +
			`{"id":21,"content":" ","single_word":true}],`,
		`"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"a"}}],` +
			`"special_tokens":{"a":{"ids":[1]}}},`,
	} {
		const options = `"unk_token":"<unk>","fuse_unk":true,"byte_fallback":true,`
		f.Add(file(options, parts), "a c  bc<s> cab é?12\xff aa aa")
	}
	f.Add(wordPieceFile, "Ább, abc 中a")
	f.Add(unigramFile(`"byte_fallback":true,`), "ab é?? Ab")
	f.Fuzz(func(t *testing.T, text, prompt string) {
		b, err := parse(text)
		if err != nil {
			return
		}
		ids := b.Encode(prompt)
		n, _ := b.Count(prompt)
		cached := b.Encode(prompt)
		if n != len(ids) || !slices.Equal(cached, ids) || slices.Contains(ids, none) {
			t.Errorf("%v, then %v, counted as %d", ids, cached, n)
		}
		uncut := mustParse(t, text)
		if m, ok := uncut.model.(*bpe); ok {
			m.breaks = nil
		}
		if want := uncut.Encode(prompt); !slices.Equal(ids, want) {
			t.Errorf("%v, but uncut %v", ids, want)
		}
	})
}
