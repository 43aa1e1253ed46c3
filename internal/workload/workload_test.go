package workload

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

// halves is a tokenizer with a token for every two letters of a word, and for each full stop.
type halves struct{}

func (halves) Count(text string) (int, error) {
	n := 0
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ".", " . ")) {
		n += (len(word) + 1) / 2
	}
	return n, nil
}

func open(t *testing.T, values plan.Values) (*Workload, error) {
	t.Helper()
	values["url"] = "mock"
	p, err := plan.Of(values)
	if err != nil {
		t.Fatal(err)
	}
	cells, err := p.Cells()
	if err != nil {
		return nil, err
	}
	v, err := Learn(halves{})
	if err != nil {
		t.Fatal(err)
	}
	w, err := Open(t.Context(), SpecOf(cells[0]), v, nil)
	if err == nil {
		t.Cleanup(w.Close)
	}
	return w, err
}

func drawn(t *testing.T, values plan.Values, d Draw) []Item {
	t.Helper()
	w, err := open(t, values)
	if err != nil {
		t.Fatal(err)
	}
	d.Requests = w.spec.Requests
	s, err := w.Draw(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var items []Item
	for i := range s.Len {
		item, err := s.Item(i)
		if err != nil {
			t.Fatal(err)
		}
		items = append(items, item)
	}
	return items
}

func file(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokens(item Item) int {
	n, _ := halves{}.Count(item.Text())
	return n
}

func countDistinct[T comparable](items []Item, of func(Item) T) int {
	seen := map[T]bool{}
	for _, item := range items {
		seen[of(item)] = true
	}
	return len(seen)
}

func TestSyntheticLengthsAreExactAndTheSaltKeepsThem(t *testing.T) {
	for _, length := range []string{"1..12", "1024", "300~100"} {
		values := plan.Values{"input_tokens": length, "output_tokens": "1..99", "requests": 200}
		a := drawn(t, values, Draw{Salt: "a"})
		b := drawn(t, values, Draw{Salt: "b"})
		for i := range a {
			if tokens(a[i]) != a[i].AskedInput || tokens(b[i]) != a[i].AskedInput || a[i].MaxTokens != b[i].MaxTokens {
				t.Fatalf("%s: %d and %d tokens for %d", length, tokens(a[i]), tokens(b[i]), a[i].AskedInput)
			}
		}
		starts := countDistinct(append(a, b...), func(i Item) string { return fmt.Sprintf("%.20s", i.Text()) })
		if length == "1024" && starts != 400 {
			t.Errorf("%d different starts", starts)
		}
	}
}

// quarters is a tokenizer whose tokens cross spaces.
type quarters struct{}

func (quarters) Count(text string) (int, error) { return len(text) / 4, nil }

func TestTokenizerThatDoesNotAddUpIsRefused(t *testing.T) {
	if _, err := Learn(quarters{}); err == nil {
		t.Error("no error")
	}
}

func TestImageHitRates(t *testing.T) {
	for _, order := range []string{"adjacent", "shuffled"} {
		for rate, right := range map[float64]int{0: 1000, 0.1: 900, 0.3: 700, 0.9: 100, 1: 1} {
			values := plan.Values{
				"images":         "synthetic",
				"image_size":     16,
				"image_hit_rate": rate,
				"hit_order":      order,
				"requests":       1000,
			}
			items := drawn(t, values, Draw{Salt: "a"})
			seen := map[string]string{} // the text that went with each image
			adjacent := 0
			for i, item := range items {
				data := string(item.Messages[0].Images()[0].Base64)
				text, hit := seen[data]
				if hit != item.ImageHit || hit && text != item.Text() {
					t.Fatalf("request %d: a hit is %v, or its text differs", i, hit)
				}
				seen[data] = item.Text()
				if i > 0 && items[i-1].Text() == item.Text() {
					adjacent++
				}
			}
			orderShows := right > 1 && right < 1000
			hitsAreAdjacent := adjacent == 1000-right
			if len(seen) != right || orderShows && hitsAreAdjacent != (order == "adjacent") {
				t.Errorf("%s at %v: %d distinct, %d beside their like", order, rate, len(seen), adjacent)
			}
		}
	}
}

func imageFolder(t *testing.T) string {
	dir := t.TempDir()
	for i, encode := range []func(io.Writer, image.Image) error{
		png.Encode,
		png.Encode, // the same file again
		func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) },
		func(w io.Writer, m image.Image) error { return gif.Encode(w, m, &gif.Options{NumColors: 1}) },
	} {
		m := image.NewRGBA(image.Rect(0, 0, 40, 30))
		m.Set(20, 20, color.White)
		var data bytes.Buffer
		if err := encode(&data, m); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".PNG")), data.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestImagesDigestFollowsContentsAndOrder(t *testing.T) {
	digest := func(images string) string {
		w, err := open(t, plan.Values{"images": images, "requests": 3})
		if err != nil {
			t.Fatal(err)
		}
		return w.ImagesDigest()
	}
	dir := imageFolder(t)
	first := digest(dir)
	if first == "" || digest(imageFolder(t)) != first {
		t.Errorf("the same images in another folder do not have the digest %q", first)
	}
	if err := os.Rename(filepath.Join(dir, "0.PNG"), filepath.Join(dir, "9.PNG")); err != nil {
		t.Fatal(err)
	}
	if digest(dir) == first {
		t.Error("another order has the same digest")
	}
	got := digest(plan.SyntheticImages)
	if got != "" {
		t.Errorf("synthetic images have the digest %q", got)
	}
}

func TestSaltChangesPixels(t *testing.T) {
	values := plan.Values{"images": imageFolder(t), "images_per_request": 3, "requests": 1}
	seen := map[string]bool{}
	for _, d := range []Draw{{Salt: "a"}, {Salt: "b"}, {Salt: "a", Warmup: true}, {Warmup: true}} {
		for _, sent := range drawn(t, values, d)[0].Messages[0].Images() {
			m, format, err := image.Decode(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(sent.Base64)))
			if err != nil || "image/"+format != sent.MIME || m.Bounds().Dx() != 40 {
				t.Fatalf("%v: a %s sent as %s", err, format, sent.MIME)
			}
			seen[fmt.Sprint(m)] = true
		}
	}
	if len(seen) != 12 {
		t.Errorf("%d different images of 12", len(seen))
	}
}

func TestSharedPrefix(t *testing.T) {
	values := plan.Values{"prefix_tokens": 100, "prefix_hit_rate": 0.8, "input_tokens": 30, "requests": 50}
	items := drawn(t, values, Draw{Salt: "a"})
	reusable := 0
	for _, item := range items {
		reusable += item.Reusable
		if tokens(item) != 130 || item.AskedInput != 130 {
			t.Fatalf("%d tokens", tokens(item))
		}
	}
	prefixes := countDistinct(items, func(i Item) string { return i.Text()[:150] })
	if prefixes != 10 || reusable != 4000 || countDistinct(items, Item.Text) != 50 {
		t.Errorf("%d prefixes, %d reusable tokens", prefixes, reusable)
	}
}

// shareGPT writes a file of 3,000 rows, of which only every tenth is short enough for the default filter.
func shareGPT(t *testing.T) string {
	const row = `{"conversations": [{"from": "human", "value": %q}, {"from": "gpt", "value": %q}]}`
	var rows []string
	for i := range 3000 {
		words := 1100
		if i%10 == 0 {
			words = 10
		}
		prompt := fmt.Sprintf("row %d", i) + strings.Repeat(" ab", words)
		reply := strings.Repeat("ab ", 5+i%7)
		rows = append(rows, fmt.Sprintf(row, prompt, reply))
	}
	return file(t, "sharegpt.json", `[{"conversations": []},`+strings.Join(rows, ",\n")+"]")
}

func TestShareGPT(t *testing.T) {
	path := shareGPT(t)
	numbers := func(values plan.Values) []int {
		var all []int
		values["dataset"] = path
		for _, item := range drawn(t, values, Draw{}) {
			var n int
			_, err := fmt.Sscanf(item.Text(), "row %d", &n)
			if err != nil || n%10 != 0 || item.Tokens != tokens(item) {
				t.Fatalf("%.30q with %d tokens", item.Text(), item.Tokens)
			}
			asked, _ := values["output_tokens"].(int)
			if item.MaxTokens != max(asked, 5+n%7) {
				t.Fatalf("row %d asks for %d tokens", n, item.MaxTokens)
			}
			all = append(all, n)
		}
		return all
	}
	all := numbers(plan.Values{"requests": 300})
	sorted := slices.Sorted(slices.Values(all))
	if len(slices.Compact(sorted)) != 300 || slices.IsSorted(all) {
		t.Errorf("the rows are not each there once, shuffled: %v", all)
	}
	few := numbers(plan.Values{"requests": 20, "output_tokens": 50})
	if !slices.Equal(few, all[:20]) {
		t.Errorf("a shorter run sends other rows: %v", few)
	}
	other := numbers(plan.Values{"requests": 20, "seed": 1})
	if slices.Equal(other, all[:20]) {
		t.Error("the seed changes nothing")
	}
	early := numbers(plan.Values{"requests": 20, "sample_space": 40})
	if slices.Max(early) > 390 || slices.Max(early) < 200 {
		t.Errorf("a sample space of 40 gave %v", early)
	}
}

func TestRows(t *testing.T) {
	const chat = `{"prompt": "x", "messages": [{"role": "system", "content": "s"}, ` +
		`{"role": "user", "content": "u1"}, {"role": "assistant", "content": "a a"},` +
		`{"role": "user", "content": [{"type": "text", "text": "u2"}]}, {"role": "assistant", "content": "a a a"}]}`
	for _, c := range []struct {
		name, content string
		values        plan.Values
		right         string
	}{
		{
			"a.csv", "Context;Question;N\nsky;why?;7\n",
			plan.Values{"prompt": "{{{context}}} {question}", "length_column": "n"},
			"{sky} why?:7",
		},
		{"a.csv", "q,a\nwhy?,so it is\n", plan.Values{"prompt_column": "Q", "output_column": "a"}, "why?:3"},
		{"a.csv", "prompt,a\nwhen?,1969\n", plan.Values{"output_column": "a"}, "when?:2"},
		{"a.csv", "Prompt,Output Tokens\nwhen?,19\n", plan.Values{}, "when?:19"},
		{"a.txt", "\nhello\n", plan.Values{}, "hello:128"},
		{
			"a.jsonl", `{"prompt": "a", "max_tokens": 9}` + "\n" + `{"prompt": "a b c"}`,
			plan.Values{"max_input_tokens": 2},
			"a:9",
		},
		{"a.jsonl", chat, plan.Values{}, "s|u1|a a|u2:3"},
		{"a.jsonl", chat, plan.Values{"turns": 2, "requests": 2}, "s|u1:2 u2:3"},
	} {
		c.values["dataset"] = file(t, c.name, c.content)
		if c.values["requests"] == nil {
			c.values["requests"] = 1
		}
		first := drawn(t, c.values, Draw{})[0]
		var got []string
		for _, item := range append([]Item{first}, first.Next...) {
			got = append(got, fmt.Sprint(strings.ReplaceAll(item.Text(), "\n\n", "|"), ":", item.MaxTokens))
		}
		if strings.Join(got, " ") != c.right {
			t.Errorf("%v gave %q, want %q", c.values, got, c.right)
		}
	}
}

func TestMooncakeBlocks(t *testing.T) {
	trace := file(t, "trace.jsonl", `
{"timestamp": 0, "input_length": 1300, "output_length": 5, "hash_ids": [1, 2, 3]}
{"timestamp": 9, "input_length": 1100, "output_length": 6, "hash_ids": [1, 2, 4]}
{"timestamp": 9, "input_length": 600, "output_length": 7, "hash_ids": [5, 6]}`)
	items := drawn(t, plan.Values{"trace": trace}, Draw{Salt: "a"})
	a, b := items[0].Text(), items[1].Text()
	shared := 0
	for a[shared] == b[shared] {
		shared++
	}
	n, _ := halves{}.Count(a[:shared])
	if n < 1024 || n > 1026 || items[1].Reusable != 1024 {
		t.Errorf("%d tokens are shared, and %d said to be", n, items[1].Reusable)
	}
	if items[2].Reusable != 0 || a[:20] == items[2].Text()[:20] {
		t.Error("a request with blocks of its own shares its start")
	}
	if tokens(items[0]) != 1300 || tokens(items[1]) != 1100 || items[2].MaxTokens != 7 {
		t.Error("the lengths are not the trace's")
	}
}

func TestBadInput(t *testing.T) {
	rows := file(t, "rows.jsonl", `{"q": "a", "b": 1}`+"\n"+`{"q": "b", "max_tokens": -5}`+"\n"+`{"b": 2}`)
	huge := file(t, "huge.gif", "GIF89a\xff\xff\xff\xff\x00\x00\x00")
	cut := file(t, "cut.gif", "GIF89a\x08\x00\x08\x00\x00\x00\x00")
	for say, values := range map[string]plan.Values{
		"rows.jsonl:1: no column is known to hold a prompt": {"dataset": rows},
		`no column "z"; there are: q, b`:                    {"dataset": rows, "prompt": "{z}"},
		`rows.jsonl:2: the output length "-5"`:              {"dataset": rows, "prompt_column": "q"},
		"has 300 usable rows, and 301 are needed":           {"dataset": shareGPT(t), "requests": 301},
		"has no usable row":                                 {"dataset": file(t, "a.txt", "a"), "min_input_tokens": 5},
		"has 3 distinct images, and 4 are needed": {"images": imageFolder(t), "requests": 8,
			"image_hit_rate": 0.5},
		"65535x65535 pixels":             {"images": huge, "requests": 1},
		"is not a JPEG":                  {"images": file(t, "a.png", "text"), "requests": 1},
		"has no {column}":                {"dataset": rows, "prompt": "Summarise."},
		"cut.gif: gif:":                  {"images": cut, "requests": 1},
		"from 0 to 1":                    {"images": "synthetic", "image_hit_rate": 1.5},
		"needs --images":                 {"image_hit_rate": 0.5},
		"does not apply to the protocol": {"images": "synthetic", "api": "completions"},
		"set --requests":                 {"images": "synthetic", "duration": "1m"},
	} {
		_, err := open(t, values)
		if err == nil || !strings.Contains(err.Error(), say) {
			t.Errorf("want %q, got %v", say, err)
		}
	}
}
