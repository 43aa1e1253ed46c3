package workload

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func commonStart(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestPrefixTreeFindsTheLongestSharedStart(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var tree prefixTree
	defer tree.edges.close()
	texts := []string{""}
	for range 500 {
		text := texts[rng.IntN(len(texts))]
		text = text[:min(len(text), rng.IntN(2*len(text)+1))]
		for range rng.IntN(3) * rng.IntN(300) {
			text += "ab"[rng.IntN(2):][:1]
		}
		want := 0
		for _, earlier := range texts {
			want = max(want, commonStart(text, earlier))
		}
		got, err := tree.add("root", text)
		if err != nil || got != want {
			t.Fatalf("text %d shares %d bytes, and got %d, %v", len(texts), want, got, err)
		}
		texts = append(texts, text)
	}
	if got, _ := tree.add("another", texts[9]); got != 0 {
		t.Errorf("two roots share %d bytes", got)
	}
}

func TestTheSaltKeepsTheDatasOwnSharing(t *testing.T) {
	system := strings.Repeat("be so ", 50) // 100 tokens
	var rows strings.Builder
	for i := range 4 {
		fmt.Fprintf(&rows, `{"system":%q,"prompt":"%d","tools":[{"type":"function","function":{"name":"f"}}]}`+"\n",
			system, i)
	}
	values := plan.Values{"dataset": file(t, "a.jsonl", rows.String()), "requests": 8, "reuse_rows": true}
	items := drawn(t, values, Draw{Salt: "one"})
	another := drawn(t, values, Draw{Salt: "two"})

	start := func(item Item) string { return item.Messages[0].Text() }
	tools := func(item Item) string { return string(item.Fields["tools"]) }
	for _, part := range []func(Item) string{start, tools} {
		lap, all := countDistinct(items[:4], part), countDistinct(append(another, items...), part)
		if lap != 1 || all != 4 {
			t.Errorf("a lap has %d openings and two laps of two repeats %d; want 1 and 4", lap, all)
		}
	}
	if !strings.HasSuffix(start(items[0]), "\n"+system) {
		t.Errorf("the system prompt became %q", start(items[0]))
	}
	for i, item := range items {
		own := item.Tokens - item.Reusable
		if opensLap := i%4 == 0; opensLap && item.Reusable != 0 || !opensLap && own != 1 {
			t.Errorf("request %d: %d of %d tokens are reusable", i, item.Reusable, item.Tokens)
		}
	}
}

func TestRowsThatShareNothingDoNotShareTheSalt(t *testing.T) {
	values := plan.Values{"dataset": file(t, "a.txt", "Name a bird.\nCount to ten.\nSing.\n"), "requests": 3}
	items := drawn(t, values, Draw{Salt: "one"})
	salts := countDistinct(items, func(item Item) string { return strings.Split(item.Text(), "\n")[0] })
	if salts != 3 || items[1].Reusable+items[2].Reusable != 0 {
		t.Errorf("%d salts in %+v", salts, items)
	}
}

func TestShufflingTakesNoMemoryByTheRequest(t *testing.T) {
	order := func(window int) *rand.Rand { return generator("order", window) }
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	share(1e8, 0.5, order).of(1e8 - 1)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 16<<20 {
		t.Errorf("took %d bytes", taken)
	}

	const items = 2*shuffleWindow + 1000
	s := share(items, 0.7, order)
	seen := map[int]bool{}
	for i := range items {
		group, hit := s.of(i)
		if hit != seen[group] {
			t.Fatalf("item %d of group %d: hit is %v", i, group, hit)
		}
		seen[group] = true
	}
	if len(seen) != distinct(items, 0.7) {
		t.Errorf("%d groups", len(seen))
	}
}
