package report

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

func markdownOf(t *testing.T, r *results.Results) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return Markdown(w, r) })
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"input_tokens=128 a.b-c":   "input_tokens=128 a.b-c",
		"a|b":                      `a\|b`,
		"*bold* _it_ ~no~ `code`":  "\\*bold\\* \\_it\\_ \\~no\\~ \\`code\\`",
		"<img src=x> &amp;":        `\<img src=x\> \&amp;`,
		"![a](b) #12 $x$":          `\!\[a\](b) \#12 \$x\$`,
		`back\slash`:               `back\\slash`,
		"@someone":                 "@&#8203;someone",
		" two\n\nlines\tand\x1b[m": `two lines and \[m`,
		strings.Repeat("é", 501):   strings.Repeat("é", 500),
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestMarkdown(t *testing.T) {
	missing := warned(judged(cellAt(8, 10), false), measure.Suspect, "errors", "<b>|")
	missing = warned(missing, measure.Valid, "few_samples", "only a note")
	r := runOf(judged(cellAt(1, 5), true), missing)
	r.Run.Complete = false
	r.Searches = []results.Search{{Key: "concurrency", Capacity: new(1.0), Above: new(2.0)}}
	checkText(t, markdownOf(t, r), `
**Capacity: concurrency 1, confirmed. 2 misses the SLO.**

**The fastest cell that meets the SLO is c1: 500 output tokens a second.**

- The run was cut short, so a better cell may be missing.

- c8: Every limit was kept, but the server did not keep up with the rate.
- c8 is suspect (errors): \<b\>\|

model=m

| concurrency | ok | req/s | tok/s out | SLO | verdict |
| :-- | --: | --: | --: | :-- | :-- |
| 1 | 100 | 5.00 | 500 | met | valid |
| 8 | 100 | 10.0 | 1000 | **missed** | suspect |
`)
	checkText(t, markdownOf(t, runOf()), "")
}

func TestMarkdownLeavesOutTheLeastUsefulColumns(t *testing.T) {
	const want = "| concurrency | ok | req/s | tok/s out | TTFT p50 ms | TTFT p99 ms | TPOT p50 ms " +
		"| E2E p50 ms | E2E p99 ms | verdict |\n"
	if got := markdownOf(t, runOf(streamed(cellAt(1, 2)))); !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant the heading:\n%s", got, want)
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	const cells = 2000
	r := runOf()
	for i := range cells {
		r.Cells = append(r.Cells, warned(cellAt(i, 2), measure.Suspect, "errors", "some failed"))
	}
	got := markdownOf(t, r)
	if len(got) > 65_536 {
		t.Errorf("the comment has %d bytes", len(got))
	}
	warnings := strings.Count(got, " is suspect (errors): some failed\n")
	rows := strings.Count(got, "| suspect |\n")
	for _, want := range []string{
		fmt.Sprintf("\n- and %d more\n", cells-warnings),
		fmt.Sprintf("\n%d more rows would not fit a comment.\n", cells-rows),
	} {
		if rows == 0 || !strings.Contains(got, want) {
			t.Errorf("a comment with %d warnings and %d rows lacks %q", warnings, rows, want)
		}
	}
}
