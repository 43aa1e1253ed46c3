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
		const chart = Chart.getChart('`+id+`');
		const box = chart.canvas.getBoundingClientRect();
		const marksOf = (set, i) => chart.getDatasetMeta(i).data.map((p, j) => ({
			key: set.data[j].key,
			x: chart.scales.x.getValueForPixel(p.x),
			y: chart.scales.y.getValueForPixel(p.y),
			left: box.left + p.x,
			top: box.top + p.y,
		}));
		return chart.data.datasets.flatMap((set, i) => (set.isSeries ? marksOf(set, i) : []));
	})()`)
}

func TestLabDemoReport(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	// The program is built because clitest, which imports this package, cannot be used from inside it.
	out, err := exec.Command("go", "run", "../../../cmd/inferbench", "demo", "--out", dir).CombinedOutput()
	if err != nil {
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
	lead := ask[string](b, `byId('lead').innerText`)
	for _, want := range []string{"Simulated", "prices are made up", "meets the SLO"} {
		if !strings.Contains(lead, want) {
			t.Errorf("the report leads with %q, which lacks %q", lead, want)
		}
	}
	b.checkCharts(r.Cells)
	b.checkMarkOpensItsCell()
	top := b.checkSorting(r.Cells)
	b.checkDetail(top)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.await(`location.hash === '#sort=-output_tokens_per_s'`)
}

// checkCharts wants a mark in the right place for each cell that is not invalid, and the line of the SLO.
func (b browser) checkCharts(cells []results.Cell) {
	plotted := slices.DeleteFunc(slices.Clone(cells), func(c results.Cell) bool { return c.Verdict == measure.Invalid })
	near := func(a, b float64) bool { return a > b*0.9999 && a < b*1.0001 }
	for id, yOf := range map[string]func(results.Cell) float64{
		"chart-latency":  func(c results.Cell) float64 { return *c.SLO.Limits[0].Value },
		"chart-per-user": func(c results.Cell) float64 { return 1000 / c.TPOT.P50 },
	} {
		marks := b.marks(id)
		for _, c := range plotted {
			x, y := *c.Throughput.Output, yOf(c)
			isCell := func(m mark) bool { return m.Key == c.ID && near(m.X, x) && near(m.Y, y) }
			if len(marks) != len(plotted) || !slices.ContainsFunc(marks, isCell) {
				b.t.Errorf("%s lacks %s at %v, %v: it has %v", id, c.ID, x, y, marks)
			}
		}
	}
	at := ask[float64](b, `Chart.getChart('chart-latency').config.plugins[0].lines[0].at`)
	if at != cells[0].SLO.Limits[0].Limit {
		b.t.Errorf("the SLO's line is at %v", at)
	}
}

func (b browser) checkMarkOpensItsCell() {
	first := b.marks("chart-per-user")[0]
	b.do(chromedp.MouseClickXY(first.Left, first.Top))
	b.await(`dialog.open && location.hash === '#cell=` + first.Key + `'`)
	b.do(chromedp.Click(chromedp.ID("close")))
	b.await(`!dialog.open && !document.getElementById('chart-ttft')`)
}

// checkSorting sorts the table by output, up and then down, and returns the cell that is left on top.
func (b browser) checkSorting(cells []results.Cell) results.Cell {
	b.do(chromedp.Focus(chromedp.ID("sort-output_tokens_per_s")))
	cells = slices.Clone(cells)
	for _, sign := range []int{1, -1} {
		b.do(chromedp.KeyEvent(kb.Enter))
		slices.SortStableFunc(cells, func(a, b results.Cell) int {
			return sign * cmp.Compare(*a.Throughput.Output, *b.Throughput.Output)
		})
		var want []string
		for _, c := range cells {
			want = append(want, c.ID)
		}
		got := ask[[]string](b, `[...document.querySelectorAll('#cells tbody tr')].map((row) => row.dataset.key)`)
		if !slices.Equal(got, want) {
			b.t.Errorf("the rows are %v, want %v", got, want)
		}
	}
	return cells[0]
}

// checkDetail opens the table's first row, and leaves it open.
func (b browser) checkDetail(top results.Cell) {
	b.do(chromedp.Click(chromedp.CSS("#cells tbody a")))
	b.await(`dialog.open`)
	median := ask[float64](b, `Chart.getChart('chart-ttft').data.datasets[0].data.find((p) => p.x === 50).y`)
	if median < top.TTFT.P50-0.002 || median > top.TTFT.P50+0.002 {
		b.t.Errorf("the distribution's median is %v, want %v", median, top.TTFT.P50)
	}
	if got := ask[string](b, `byId('command').innerText`); got != "inferbench run "+shell.Args(top.Flags...) {
		b.t.Errorf("the command is %q", got)
	}
	b.save("demo-cell", chromedp.CaptureScreenshot())
}

// sparseRun has only what other tools' files have, and a cell that never ran.
func sparseRun() archive.Run {
	r := sweep(3, 0)
	for i, full := range r.Cells {
		c := results.Cell{Name: full.Name, ID: full.ID, Params: full.Params, Host: full.Host}
		c.Verdict = measure.Valid
		c.Throughput.Requests = full.Throughput.Requests
		c.E2E = &measure.Summary{Mean: full.E2E.Mean}
		r.Cells[i] = c
	}
	r.Cells[2].Result = measure.NotRun(measure.Warning{Message: "the server did not start"})
	return r
}

func TestLabEveryKindOfReportFitsItsScreen(t *testing.T) {
	unrun := sparseRun()
	unrun.Cells = unrun.Cells[2:]
	b := newBrowser(t)
	for name, runs := range map[string][]archive.Run{
		"0":       {sweep(0, 0)},
		"1":       {saved(t, sweep(1, 0))},
		"12":      {saved(t, sweep(12, 0))},
		"500":     {sweep(500, 0)},
		"history": nights(12, 20),
		"hostile": {hostileRun(), hostileRun()},
		"sparse":  {sparseRun(), sparseRun()},
		"unrun":   {unrun, unrun},
	} {
		path := filepath.Join(t.TempDir(), store.ReportFile)
		put(t, path, written(t, runs...))
		cells := runs[0].Cells
		for _, s := range []screen{desktop, phone} {
			b.open(s, path)
			b.checkView("page", name, s)
			b.save(name+"-"+s.name, chromedp.FullScreenshot(100))
			if len(cells) == 0 {
				continue
			}
			s.height = 2400
			b.open(s, path+"#metrics=all&repeat=2&cell="+cells[min(7, len(cells)-1)].ID)
			b.await(`dialog.open`)
			b.checkView("cell", name, s)
			b.save(fmt.Sprint(name, "-", s.name, "-cell"), chromedp.CaptureScreenshot())
		}
	}
}

// checkView checks the part of the named report that is showing.
func (b browser) checkView(part, name string, s screen) {
	if !ask[bool](b, `[document.documentElement, dialog].every((e) => e.scrollWidth <= e.clientWidth)`) {
		b.t.Errorf("the %s of %s is wider than a %s", part, name, s.name)
	}
	text := ask[string](b, `document.body.innerText`)
	garbled := strings.Contains(text, "undefined") || strings.Contains(text, "NaN")
	lostMarkup := name == "hostile" && !strings.Contains(text, hostile)
	if garbled || lostMarkup {
		b.t.Errorf("the %s of %s reads:\n%.3000s", part, name, text)
	}
	const axesHaveTitles = `Object.values(Chart.instances)
		.every((c) => c.scales.x.options.title.text && c.scales.y.options.title.text)`
	if !ask[bool](b, `!document.images.length && `+axesHaveTitles) {
		b.t.Errorf("the %s of %s has an image, or an axis with no title", part, name)
	}
}
