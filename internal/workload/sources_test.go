package workload

import (
	"errors"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestSeveralDatasetsAreFilteredAsOne(t *testing.T) {
	const rows = `{"text": "one", "language": "en"}` + "\n" + `{"text": "deux", "language": "fr"}`
	values := plan.Values{
		"dataset":       file(t, "a.jsonl", rows),
		"more_datasets": []string{file(t, "b.csv", "text\nthree\n")},
		"where":         map[string]any{"language": "en"},
		"requests":      2,
	}
	var texts []string
	for _, item := range drawn(t, values, Draw{}) {
		texts = append(texts, item.Text())
	}
	slices.Sort(texts)
	if !slices.Equal(texts, []string{"one", "three"}) {
		t.Errorf("drew %q", texts)
	}
	delete(values, "more_datasets")
	values["where"] = map[string]any{"language": "de"}
	if _, err := open(t, values); !errors.Is(err, ErrNoRows) {
		t.Errorf("with no row left: %v", err)
	}
}

func TestEstimateByWords(t *testing.T) {
	for text, want := range map[string]int{"": 0, "a": 2, "a b\nc": 4, "a b c d": 6} {
		got, _ := GuessByWords().count(text)
		if got != want {
			t.Errorf("%q has %d tokens, want %d", text, got, want)
		}
	}
}
