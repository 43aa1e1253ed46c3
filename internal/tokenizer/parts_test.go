package tokenizer

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestPreTokenizers(t *testing.T) {
	dash := func(behaviour string) string {
		return `{"type":"Split","pattern":{"String":"-"},"behavior":"` + behaviour + `"}`
	}
	for _, c := range []struct{ part, text, want string }{
		{dash("Isolated"), "-a--b-", "-|a|-|-|b|-"},
		{dash("Removed"), "-a--b-", "a|b"},
		{dash("MergedWithPrevious"), "-a--b-", "-|a-|-|b-"},
		{dash("MergedWithNext"), "-a--b-", "-a|-|-b|-"},
		{dash("Contiguous"), "-a--b-", "-|a|--|b|-"},
		{`{"type":"Split","pattern":{"Regex":"\\p{L}+"},"behavior":"Removed","invert":true}`,
			"é1中文 b", "é|中文|b"},
		{`{"type":"Split","pattern":{"Regex":" ?[^(\\s|[.,])]+"},"behavior":"Isolated"}`, "a, b.c", "a|,| b|.|c"},
		{`{"type":"Split","pattern":{"Regex":"(?=(\\d{3})+(?!\\d))"},"behavior":"Isolated"}`,
			"1234567", "1|234|567"},
		{`{"type":"Digits","individual_digits":true}`, "a12b", "a|1|2|b"},
		{`{"type":"Digits"}`, "a12b", "a|12|b"},
		{`{"type":"Punctuation"}`, "a+b¿€", "a|+|b|¿|€"},
		{`{"type":"Whitespace"}`, "a_1,, b", "a_1|,,|b"},
		{`{"type":"WhitespaceSplit"}`, " a,\n b", "a,|b"},
		{`{"type":"ByteLevel","add_prefix_space":true}`, "it's é\n", "Ġit|'s|ĠÃ©|Ċ"},
		{`{"type":"ByteLevel","use_regex":false}`, "a \x7f\u00ad", "aĠġÂŃ"},
		{`{"type":"Metaspace","replacement":"▁"}`, "a  b", "▁a|▁|▁b"},
		{`{"type":"Metaspace","replacement":"▁","add_prefix_space":false}`, "a b", "a|▁b"},
		{`{"type":"Metaspace","replacement":"▁","prepend_scheme":"never","split":false}`, "a b", "a▁b"},
		{`{"type":"Sequence","pretokenizers":[{"type":"Digits"},
			{"type":"Metaspace","replacement":"▁","prepend_scheme":"first"}]}`, "a1b", "▁a|1|b"},
	} {
		stages, err := parsePreTokenizer(gjson.Parse(c.part))
		if err != nil {
			t.Fatal(err)
		}
		var pieces []string
		input := sink(func(piece string, _ bool) { pieces = append(pieces, piece) })
		for _, stage := range slices.Backward(stages) {
			input = stage(input)
		}
		input(c.text, true)
		if got := strings.Join(pieces, "|"); got != c.want {
			t.Errorf("%s on %q: got %q, want %q", c.part, c.text, got, c.want)
		}
	}
}

func TestNormalizers(t *testing.T) {
	marks := "x" + strings.Repeat("\u0301", 40) + "\u034f"
	for _, c := range []struct{ part, text, want string }{
		{`{"type":"NFC"}`, "e\u0301", "é"},
		{`{"type":"NFC"}`, marks, marks},
		{`{"type":"NFKD"}`, "ﬁé", "fie\u0301"},
		{`{"type":"Lowercase"}`, "Aİ", "ai\u0307"},
		{`{"type":"Strip","strip_right":true}`, " a ", " a"},
		{`{"type":"Replace","pattern":{"Regex":" {2,}"},"content":"$0"}`, "é b   c", "é b$0c"},
		{`{"type":"Sequence","normalizers":[{"type":"Strip","strip_left":true},
			{"type":"Prepend","prepend":"▁"}]}`, " ", ""},
	} {
		normalise, err := parseNormalizer(gjson.Parse(c.part))
		if err != nil {
			t.Fatal(err)
		}
		if got := normalise(c.text); got != c.want {
			t.Errorf("%s on %q: got %q, want %q", c.part, c.text, got, c.want)
		}
	}
}

func TestPostProcessors(t *testing.T) {
	const template = `{"type":"TemplateProcessing",
		"single":[{"SpecialToken":{"id":"<s>"}},{"Sequence":{"id":"A"}},{"SpecialToken":{"id":"e.nd"}}],
		"special_tokens":{"<s>":{"ids":[1]},"e.nd":{"ids":[2,3]}}}`
	for part, want := range map[string]int{
		`null`:                         0,
		`{"type":"RobertaProcessing"}`: 2,
		`{"type":"Sequence","processors":[{"type":"ByteLevel"},` + template + `]}`: 3,
	} {
		if got := mustParse(t, file("", `"post_processor":`+part+`,`)).Added(); got != want {
			t.Errorf("%s adds %d, want %d", part, got, want)
		}
	}
}
