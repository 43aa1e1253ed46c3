package yamlfile_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// plain is a tree as its readers see it, with every scalar as text.
func plain(n *yaml.Node) any {
	switch n.Kind {
	case yaml.MappingNode:
		m := map[string]any{}
		for key, value := range yamlfile.Pairs(n) {
			m[key.Value] = plain(value)
		}
		return m
	case yaml.SequenceNode:
		list := []any{}
		for _, item := range n.Content {
			list = append(list, plain(item))
		}
		return list
	}
	return n.Value
}

// allText reports whether the library made nothing but strings of a document's scalars.
func allText(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, item := range v {
			if !allText(item) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !allText(item) })
	}
	_, isText := v.(string)
	return isText
}

func FuzzAliasesAgreeWithTheLibrary(f *testing.F) {
	f.Add("a: &a {b: c, d: [e]}\nf: &f {<<: *a, b: g}\nh: {i: *a, <<: [*f, {b: j, k: l}]}")
	f.Add("a: &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := yamlfile.Parse("f", []byte(text))
		if err != nil || strings.Contains(text, "!") { // A tag can make the library decode a string.
			return
		}
		var want any
		if yaml.Unmarshal([]byte(text), &want) != nil || !allText(want) {
			return
		}
		if got := plain(documents[0]); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzJSONAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{
		"{\n\t\"a\": [\"\\ud83d\\ude00\\\\ud83d\", {\"<<\": {}}]\n}",
		`{"url": "http:\/\/a"}`,
		"\t[\"a\"]",
		"[\"a \u0085 b\u2028 c\x7f\"]",
		"{\"a\"\n: \"b\"}",
		`["\ud83d"]`,
		`{"` + strings.Repeat("k", 1100) + `": "v"}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mayNestTooDeep := strings.Count(text, "[")+strings.Count(text, "{") > 100
		if mayNestTooDeep || !utf8.ValidString(text) {
			return
		}
		var want any
		if json.Unmarshal([]byte(text), &want) != nil || !allText(want) {
			return
		}
		documents, err := yamlfile.Parse("f", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := plain(documents[0]); !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAliasesCountTowardsTheSize(t *testing.T) {
	text := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a]"
	_, err := yamlfile.Parse("f", []byte(text))
	if err == nil || !strings.Contains(err.Error(), "over the limit of 4096 KiB") {
		t.Error(err)
	}
}
