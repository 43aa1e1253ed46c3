//go:build lab

package html

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/inferbench/inferbench/internal/store"
)

func TestLabATuningShowsItsCourseEffectsAndCrashes(t *testing.T) {
	path := filepath.Join(t.TempDir(), store.ReportFile)
	put(t, path, written(t, tunedRun()))
	b := newBrowser(t)
	b.open(desktop, path)
	b.save("tuning", chromedp.FullScreenshot(100))
	text := ask[string](b, `byId('lead').innerText + byId('tuning').innerText`)
	for _, want := range []string{"The best setting is n=2.", "server: {args: {n: 2}}", "-25.0%", "out of memory <"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	if lines := ask[int](b, `Chart.getChart('chart-tuning').data.datasets.length`); lines != 6 {
		t.Errorf("the chart has %d series", lines)
	}
}
