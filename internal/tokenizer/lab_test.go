//go:build lab

package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
)

var labTokenizers = []struct {
	name  string
	added int
}{{"llama3", 0}, {"qwen3", 0}, {"llama2", 1}, {"gemma3", 1}, {"tiny", 0}}

func loadLab(t testing.TB, name string) *Tokenizer {
	t.Helper()
	elem := []string{"tokenizers", name}
	if name == "tiny" {
		elem = []string{"model"}
	}
	b, err := Load(labtest.Path(t, elem...))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestLabIDsEqualTheReference(t *testing.T) {
	cases := referenceCases(t)
	for _, lab := range labTokenizers {
		t.Run(lab.name, func(t *testing.T) {
			b := loadLab(t, lab.name)
			if b.Added() != lab.added {
				t.Errorf("Added() = %d, want %d", b.Added(), lab.added)
			}
			wantIDs(t, b, lab.name, cases)
		})
	}
}

func TestLabWordPieceAndUnigramEqualTheReference(t *testing.T) {
	cases := readCases(t, labtest.Path(t, "encoders", "cases.jsonl"))
	for _, name := range []string{"bert", "bert-cased", "xlm-roberta", "albert-with-bytes"} {
		t.Run(name, func(t *testing.T) {
			loaded, err := Load(labtest.Path(t, "encoders", name))
			if err != nil {
				t.Fatal(err)
			}
			wantIDs(t, loaded, name, cases)
		})
	}
}

func wantIDs(t *testing.T, loaded *Tokenizer, name string, cases []referenceCase) {
	t.Helper()
	for _, c := range cases {
		if got := loaded.Encode(c.Text); !slices.Equal(got, c.IDs[name]) {
			t.Errorf("%q:\n got %v\nwant %v", c.Text, got, c.IDs[name])
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, lab := range labTokenizers {
		b.Run(lab.name, func(b *testing.B) {
			for b.Loop() {
				loadLab(b, lab.name)
			}
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, lab := range labTokenizers {
		loaded := loadLab(b, lab.name)
		for _, input := range []struct{ name, text string }{
			{"prose", prose(4 << 20)},
			{"one-word", strings.Repeat("benchmarking", 1<<20/12)},
		} {
			b.Run(lab.name+"/"+input.name, func(b *testing.B) {
				b.SetBytes(int64(len(input.text)))
				for b.Loop() {
					loaded.encode(loaded.encoder(), input.text) // never put back, so the cache starts cold
				}
			})
		}
	}
}

// prose draws from 50,000 made-up words, as unevenly as a language does.
func prose(size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	syllables := strings.Fields("the in er an re on at en st or ing al is ed ly con pro ter a o")
	zipf := rand.NewZipf(random, 1.1, 2, 50_000)
	var text strings.Builder
	for text.Len() < size {
		for n := int(zipf.Uint64()) + 1; n > 0; n /= len(syllables) {
			text.WriteString(syllables[n%len(syllables)])
		}
		if random.IntN(12) == 0 {
			text.WriteByte('.')
		}
		text.WriteByte(' ')
	}
	return text.String()
}
