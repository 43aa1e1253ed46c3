package tokenizer

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// A referenceCase holds the ids that Python's tokenizers 0.23.3 gives a text.
type referenceCase struct {
	Text string
	IDs  map[string][]int
}

func referenceCases(t *testing.T) []referenceCase { return readCases(t, "testdata/cases.jsonl") }

func readCases(t *testing.T, path string) []referenceCase {
	t.Helper()
	var cases []referenceCase
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var c referenceCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) != 300 {
		t.Fatalf("read %d cases, want 300", len(cases))
	}
	return cases
}

func TestScannersEqualTheirRegexes(t *testing.T) {
	var texts []string
	for _, c := range referenceCases(t) {
		texts = append(texts, c.Text)
	}
	alphabet := []rune("'''sSſtrevmlLd é中12½   \t\r\n\u00a0\u0085\u2028\u200b\u0301.!😀\ufffd")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := make([]rune, random.IntN(10))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		texts = append(texts, string(text))
	}
	matches := func(find pattern, text string) (found []string) {
		find(text, func(start, end int) { found = append(found, text[start:end]) })
		return found
	}
	for expr, scan := range scanners {
		re, err := regex(expr)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range texts {
			got := matches(scan.pattern, text)
			want := matches(re, text)
			if !slices.Equal(got, want) {
				t.Fatalf("%s on %q:\n got %q\nwant %q", expr, text, got, want)
			}
		}
	}
}
