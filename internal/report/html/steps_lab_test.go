//go:build lab

package html

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/inferbench/inferbench/internal/store"
)

func TestLabTheDashboardSaysStepsAndCarriedRuns(t *testing.T) {
	runs := append(nights(2, 20), sweep(1, 20)) // a fifth slower from the 16th night, and then a partial run
	path := filepath.Join(t.TempDir(), store.ReportFile)
	put(t, path, written(t, runs...))
	b := newBrowser(t)
	b.open(desktop, path)
	b.save("steps", chromedp.FullScreenshot(100))
	for id, want := range map[string]string{
		"history": "with the run " + runs[15].FullTitle(),
		"cells":   runs[19].FullTitle(),
		"lead":    "1 from earlier runs",
	} {
		if text := ask[string](b, `byId('`+id+`').innerText`); !strings.Contains(text, want) {
			t.Errorf("%q is not in the %s:\n%s", want, id, text)
		}
	}
}
