package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"testing"
)

const wordPieceFile = `{"normalizer":{"type":"BertNormalizer","strip_accents":null},
	"pre_tokenizer":{"type":"BertPreTokenizer"},
	"model":{"max_input_chars_per_word":5,"vocab":{"[UNK]":0,"a":1,"ab":2,"##b":3,",":4,"中":5,"##bb":6}}}`

func unigramFile(options string) string {
	return `{"normalizer":{"type":"Precompiled","precompiled_charsmap":"` + smallCharsMap() + `"},
		"pre_tokenizer":{"type":"Metaspace","replacement":"▁"},
		"model":{` + options + `"unk_id":0,"vocab":[["<unk>",0],["▁",-1],["a",-2],["b",-2],["▁a",-2],["ab",-1],
			["bb",-4],["<0xC3>",-9],["<0xA9>",-9]]}}`
}

// smallCharsMap replaces A with a.
func smallCharsMap() string {
	var trie ['A' + 1]uint32
	trie['A'] = 1<<10 | 1<<8 | 'A'
	trie['A'^1] = 1 << 31
	data, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, 4*uint32(len(trie))), binary.LittleEndian, trie)
	return base64.StdEncoding.EncodeToString(append(data, "a\x00"...))
}

func TestWordPieceAndUnigram(t *testing.T) {
	for _, c := range []struct {
		name, file, text string
		want             []int
	}{
		{"the longest piece first", wordPieceFile, "abbbb", []int{2, 6, 3}},
		{"case, accents and controls", wordPieceFile, "Á\u200bB\u00a0a", []int{2, 1}},
		{"punctuation and ideographs", wordPieceFile, "a,a中中", []int{1, 4, 1, 5, 5}},
		{"a word is unknown as a whole", wordPieceFile, "a abc b", []int{1, 0, 0}},
		{"a word that is too long", wordPieceFile, "abbbbb", []int{0}},

		{"the best score, not the longest piece", unigramFile(""), "ab a", []int{1, 5, 4}},
		{"a tie", unigramFile(""), "bb", []int{1, 6}},
		{"the compiled normalizer", unigramFile(""), "Ab", []int{1, 5}},
		{"unknown characters are fused", unigramFile(""), "é?b?", []int{1, 0, 3, 0}},
		{"byte fallback", unigramFile(`"byte_fallback":true,`), "éb?", []int{1, 7, 8, 3, 0}},
	} {
		if got := mustParse(t, c.file).Encode(c.text); !slices.Equal(got, c.want) {
			t.Errorf("%s: %q gave %v, want %v", c.name, c.text, got, c.want)
		}
	}
}
