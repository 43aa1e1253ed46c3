//go:build lab

package html

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/store"
)

func TestLabACellShowsItsQualityAndItsRepliesAsText(t *testing.T) {
	const markup = `</script><b id="bold">no</b>`
	run := saved(t, sweep(2, 0))
	c := &run.Cells[0]
	c.Quality = &measure.Quality{Accuracy: new(0.75), Checked: 4, Evidence: map[string]measure.Evidence{
		"accuracy": {Count: 3, Total: 4, Rows: 4, Interval: [2]float64{0.3, 0.95}},
	}}
	c.SLO = &measure.SLOResult{Limits: []measure.LimitResult{{Name: "accuracy", Limit: 0.8, Value: new(0.75)}}}
	line := record.ReplyLine{Grade: &record.Grade{Correct: new(false)}}
	line.Text = markup
	put(t, filepath.Join(run.Path, c.Dir, store.RepliesFile), append(encode(t, line), '\n'))
	path := filepath.Join(t.TempDir(), store.ReportFile)
	put(t, path, written(t, run))

	b := newBrowser(t)
	b.open(desktop, path+"#cell="+c.ID)
	b.await(`dialog.open`)
	b.save("quality", chromedp.FullScreenshot(100))
	text := ask[string](b, `dialog.innerText`)
	for _, want := range []string{"75.0 (30.0 to 95.0) %: 3 of 4", "80%", "wrong", markup} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
