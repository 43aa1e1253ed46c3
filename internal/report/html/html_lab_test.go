//go:build lab

package html

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/shell"
	"github.com/inferbench/inferbench/internal/store"
)

// A mark is a cell as a chart draws it: its pixel, read back through the axes.
type mark struct {
	Key  string  `json:"key"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
	Left float64 `json:"left"`
	Top  float64 `json:"top"`
}

func (b browser) marks(id string) []mark {
	return ask[[]mark](b, `(() => {
		const c = Chart.getChart('`+id+`'), box = c.canvas.getBoundingClientRect();
		return c.data.datasets.flatMap((set, i) => !set.isSeries ? [] : c.getDatasetMeta(i).data.map((p, j) => ({
			key: set.data[j].key, x: c.scales.x.getValueForPixel(p.x), y: c.scales.y.getValueForPixel(p.y), left: box.left + p.x, top: box.top + p.y,
		})));
	})()`)
}

func TestLabDemoReport(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	// The program is built because clitest, which imports this package, cannot be used from inside it.
	if out, err := exec.Command("go", "run", "../../../cmd/inferbench", "demo", "--out", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r, err := store.ReadResults(dir)
	if err != nil {
		t.Fatal(err)
	}
	b := newBrowser(t)
	b.open(desktop, filepath.Join(dir, store.ReportFile))
	b.save("report", chromedp.CaptureScreenshot())
	b.save("demo", chromedp.FullScreenshot(100))
	if lead := ask[string](b, `byId('lead').innerText`); !strings.Contains(lead, "Simulated") || !strings.Contains(lead, "prices are made up") || !strings.Contains(lead, "meets the SLO") {
		t.Errorf("the report leads with %q", lead)
	}

	plotted := slices.DeleteFunc(slices.Clone(r.Cells), func(c results.Cell) bool { return c.Verdict == measure.Invalid })
	near := func(a, b float64) bool { return a > b*0.9999 && a < b*1.0001 }
	for id, y := range map[string]func(results.Cell) float64{
		"chart-latency":  func(c results.Cell) float64 { return *c.SLO.Limits[0].Value },
		"chart-per-user": func(c results.Cell) float64 { return 1000 / c.TPOT.P50 },
	} {
		marks := b.marks(id)
		for _, c := range plotted {
			if len(marks) != len(plotted) || !slices.ContainsFunc(marks, func(m mark) bool { return m.Key == c.ID && near(m.X, *c.Throughput.Output) && near(m.Y, y(c)) }) {
				t.Errorf("%s lacks %s at %v, %v: it has %v", id, c.ID, *c.Throughput.Output, y(c), marks)
			}
		}
	}
	if at := ask[float64](b, `Chart.getChart('chart-latency').config.plugins[0].lines[0].at`); at != r.Cells[0].SLO.Limits[0].Limit {
		t.Errorf("the SLO's line is at %v", at)
	}

	first := b.marks("chart-per-user")[0]
	b.do(chromedp.MouseClickXY(first.Left, first.Top))
	b.await(`dialog.open && location.hash === '#cell=` + first.Key + `'`)
	b.do(chromedp.Click(chromedp.ID("close")))
	b.await(`!dialog.open && !document.getElementById('chart-ttft')`)

	b.do(chromedp.Focus(chromedp.ID("sort-output_tokens_per_s")))
	var want []string
	for _, sign := range []int{1, -1} {
		b.do(chromedp.KeyEvent(kb.Enter))
		slices.SortStableFunc(r.Cells, func(a, b results.Cell) int { return sign * cmp.Compare(*a.Throughput.Output, *b.Throughput.Output) })
		want = nil
		for _, c := range r.Cells {
			want = append(want, c.ID)
		}
		if got := ask[[]string](b, `[...document.querySelectorAll('#cells tbody tr')].map((row) => row.dataset.key)`); !slices.Equal(got, want) {
			t.Errorf("the rows are %v, want %v", got, want)
		}
	}

	top := r.Cells[0]
	b.do(chromedp.Click(chromedp.CSS("#cells tbody a")))
	b.await(`dialog.open`)
	if median := ask[float64](b, `Chart.getChart('chart-ttft').data.datasets[0].data.find((p) => p.x === 50).y`); median < top.TTFT.P50-0.002 || median > top.TTFT.P50+0.002 {
		t.Errorf("the distribution's median is %v, want %v", median, top.TTFT.P50)
	}
	if got := ask[string](b, `byId('command').innerText`); got != "inferbench run "+shell.Args(top.Flags...) {
		t.Errorf("the command is %q", got)
	}
	b.save("demo-cell", chromedp.CaptureScreenshot())
	b.do(chromedp.KeyEvent(kb.Escape))
	b.await(`location.hash === '#sort=-output_tokens_per_s'`)
}

// sparseRun has what other tools' files and cells that never ran have.
func sparseRun() archive.Run {
	r := sweep(3, 0)
	for i := range r.Cells {
		c := &r.Cells[i]
		*c = results.Cell{Name: c.Name, ID: c.ID, Params: c.Params, Host: c.Host, Result: measure.Result{Verdict: measure.Valid, Figures: measure.Figures{
			Throughput: measure.Throughput{Requests: c.Throughput.Requests}, E2E: &measure.Summary{Mean: c.E2E.Mean},
		}}}
	}
	r.Cells[2].Result = measure.NotRun(measure.Warning{Message: "the server did not start"})
	return r
}

func TestLabEveryKindOfReportFitsItsScreen(t *testing.T) {
	unrun := sparseRun()
	unrun.Cells = unrun.Cells[2:]
	b := newBrowser(t)
	for name, runs := range map[string][]archive.Run{
		"0": {sweep(0, 0)}, "1": {saved(t, sweep(1, 0))}, "12": {saved(t, sweep(12, 0))}, "500": {sweep(500, 0)},
		"history": nights(12, 20), "hostile": {hostileRun(), hostileRun()}, "sparse": {sparseRun(), sparseRun()}, "unrun": {unrun, unrun},
	} {
		path := filepath.Join(t.TempDir(), store.ReportFile)
		put(t, path, written(t, runs...))
		cells := runs[0].Cells
		for _, s := range []screen{desktop, phone} {
			check := func(part string) {
				if !ask[bool](b, `[document.documentElement, dialog].every((e) => e.scrollWidth <= e.clientWidth)`) {
					t.Errorf("the %s of %s is wider than a %s", part, name, s.name)
				}
				if text := ask[string](b, `document.body.innerText`); strings.Contains(text, "undefined") || strings.Contains(text, "NaN") ||
					name == "hostile" && !strings.Contains(text, hostile) {
					t.Errorf("the %s of %s reads:\n%.3000s", part, name, text)
				}
				if !ask[bool](b, `!document.images.length && Object.values(Chart.instances).every((c) => c.scales.x.options.title.text && c.scales.y.options.title.text)`) {
					t.Errorf("the %s of %s has an image, or an axis with no title", part, name)
				}
			}
			b.open(s, path)
			check("page")
			b.save(name+"-"+s.name, chromedp.FullScreenshot(100))
			if len(cells) > 0 {
				s.height = 2400
				b.open(s, path+"#metrics=all&repeat=2&cell="+cells[min(7, len(cells)-1)].ID)
				b.await(`dialog.open`)
				check("cell")
				b.save(fmt.Sprint(name, "-", s.name, "-cell"), chromedp.CaptureScreenshot())
			}
		}
	}
}
