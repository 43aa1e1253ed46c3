//go:build lab

package html

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"image/png"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	cdpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
)

// These tests use the page as its reader does.

var darkDesktop = screen{"dark", "dark", 1280, 936}

func (b browser) show(s screen, hash string, runs ...archive.Run) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), store.ReportFile)
	put(b.t, path, written(b.t, runs...))
	b.open(s, path+hash)
}

func (b browser) want(expression string) {
	b.t.Helper()
	if !ask[bool](b, "Boolean("+expression+")") {
		b.t.Errorf("this does not hold: %s", expression)
	}
}

// saved presses a button, and returns the file that the page offers.
func (b browser) saved(label string) []byte {
	b.t.Helper()
	address := ask[string](b, `new Promise((resolve) => {
		let blob;
		URL.createObjectURL = (made) => { blob = made; };
		HTMLAnchorElement.prototype.click = function () {
			if (!blob) return resolve(this.href);
			const reader = new FileReader();
			reader.onload = () => resolve(reader.result);
			reader.readAsDataURL(blob);
		};
		document.querySelector('button[aria-label="Save `+label+`"]').click();
	})`)
	_, encoded, _ := strings.Cut(address, "base64,")
	file, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		b.t.Fatal(err)
	}
	return file
}

func (b browser) savedCSV(what string) [][]string {
	b.t.Helper()
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(b.saved(what+" as CSV"), []byte("\ufeff"))))
	reader.FieldsPerRecord = -1
	rows, err := reader.ReadAll()
	if err != nil {
		b.t.Fatal(err)
	}
	return rows
}

func TestLabChartsAndTablesCanBeTakenOut(t *testing.T) {
	run := sweep(12, 0)
	run.Cells[1].Params["model"] = "=1+1"
	b := newBrowser(t)
	b.show(darkDesktop, "#filter=concurrency%3D4", run)

	rows := b.savedCSV("the cells")
	output := slices.IndexFunc(rows[0], func(head string) bool { return strings.HasSuffix(head, "(tok/s)") })
	exact := plan.Format(*run.Cells[1].Throughput.Output)
	if len(rows) != 4 || rows[1][output] != exact || !slices.Contains(rows[1], "'=1+1") {
		t.Errorf("the table was saved as %q", rows)
	}
	points := b.savedCSV("Throughput against latency")
	if !slices.ContainsFunc(points, func(row []string) bool { return row[1] == run.Cells[1].Name && row[2] == exact }) {
		t.Errorf("the chart was saved as %q", points)
	}

	for name, title := range map[string]string{
		"latency": "Throughput against latency", "costs": "Cost by host, in US dollars per 1,000 requests",
	} {
		file := b.saved(title + " as PNG")
		b.keep("saved-"+name+".png", file)
		picture, err := png.Decode(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		var white, dark int // in the strip of the title
		for x := range picture.Bounds().Dx() {
			for y := range 120 {
				red, _, _, alpha := picture.At(x, y).RGBA()
				if red == 0xffff && alpha == 0xffff {
					white++
				} else if red < 0x3000 && alpha == 0xffff {
					dark++
				}
			}
		}
		if dark < 1000 || white < 10*dark {
			t.Errorf("the top of %s has %d white pixels and %d dark ones", name, white, dark)
		}
	}
	b.want(`colour('surface') !== '#ffffff' && Chart.getChart('chart-latency')`)
}

func TestLabThePageFitsOnPaper(t *testing.T) {
	b := newBrowser(t)
	b.show(darkDesktop, "", nights(12, 6)...)
	// The page has its own look again once it has been printed, so it is measured while that goes on.
	ask[bool](b, `addEventListener('beforeprint', () => {
		const right = document.querySelector('main').getBoundingClientRect().right;
		const outgrows = (e) => e.getBoundingClientRect().right
			> (e.parentElement.closest('.card, .scroll')?.getBoundingClientRect().right ?? right) + 1;
		window.outgrowing = [...document.querySelectorAll('canvas, table, .card')]
			.filter(outgrows).map((e) => e.outerHTML);
		window.ink = Chart.getChart('chart-latency').options.color;
	}) ?? true`)
	printed, err := chromedp.Call(b.ctx, cdpage.PrintToPDF, cdpage.PrintToPDFParams{})
	if err != nil {
		t.Fatal(err)
	}
	b.keep("printed.pdf", printed.Data)
	if wide := ask[[]string](b, `outgrowing`); len(wide) > 0 {
		t.Errorf("these outgrow their place: %.200q", wide)
	}
	b.want(`ink === '#566273' && !document.documentElement.className`)
	b.emulate("print", "dark")
	b.want(`getComputedStyle(document.querySelector('.bar')).printColorAdjust === 'exact'`)
}

func TestLabTheFilterMatchesWholeValuesAndStaysInTheLink(t *testing.T) {
	b := newBrowser(t)
	b.show(desktop, "", sweep(12, 0))
	for filter, want := range map[string]int{
		"concurrency=1": 3, "1": 3, "valid": 11, "invalid": 1, "a10 concurrency=16": 1, "L4": 4, "host=l": 0,
	} {
		got := ask[int](b, `(() => {
			byId('filter').value = '`+filter+`';
			byId('filter').dispatchEvent(new Event('input'));
			return document.querySelectorAll('#cells tbody tr').length;
		})()`)
		if got != want {
			t.Errorf("%q finds %d rows, want %d", filter, got, want)
		}
	}
	ask[bool](b, `choose('filter', 'invalid') ?? true`)
	b.do(chromedp.Reload())
	b.want(`byId('filter').value === 'invalid' && document.querySelectorAll('#cells tbody tr').length === 1`)
}

func TestLabACellOpensAtItsTopAndBackLeavesItClosed(t *testing.T) {
	run := saved(t, sweep(4, 0))
	b := newBrowser(t)
	b.show(desktop, "", run)
	b.want(`byId('lead').innerText.includes('SLO: ttft_p99 ≤ 300 ms')`)
	ask[bool](b, `choose('sort', 'verdict') ?? true`)
	for _, row := range []string{"1", "4"} {
		b.do(chromedp.Click(chromedp.CSS("#cells tbody tr:nth-child(" + row + ") a")))
		b.await(`dialog.open`)
		b.want(`dialog.scrollTop === 0`)
		b.want(`byId('cell-name').innerText.includes('SLO missed') === ` + strconv.FormatBool(row == "4"))
		b.save("cell-"+row, chromedp.CaptureScreenshot())
		b.want(`(dialog.scrollTop = 500, choose('repeat', '2'), dialog.scrollTop === 500)`)
		b.do(chromedp.Click(chromedp.ID("close")))
		b.await(`!dialog.open && location.hash === '#sort=verdict'`)
	}
	ask[bool](b, `history.back() ?? true`)
	b.await(`location.hash !== '#sort=verdict'`)
	b.want(`!dialog.open && !location.hash`)

	b.show(phone, "", sweep(500, 0))
	b.want(`[...document.querySelector('#cells tbody th').querySelectorAll('.glance')]
		.some((e) => /\d tok\/s/.test(e.innerText) && e.offsetWidth && e.getBoundingClientRect().right < innerWidth)`)
}

func TestLabASweepOfHitRatesIsOneLine(t *testing.T) {
	run := sweep(4, 0)
	for i := range run.Cells {
		c := &run.Cells[i]
		share := float64(i) / 4
		c.Params = plan.Params{"image_hit_rate": share, "concurrency": 4}
		c.ID, c.Name, c.SLO = c.Params.ID(), c.Params.Describe([]string{"image_hit_rate"}), nil
		c.Images = &measure.Images{Sent: 100, HitRate: share}
		c.Prefix = &measure.Prefix{ReusableTokens: int64(1000 * share)}
		c.Tokens.Input, c.Tokens.Cached = 1000, new(int64(900*share))
		c.Turns = []measure.Turn{{Turn: 1, OK: 10}, {Turn: 2, OK: 10}}
		c.Classes = []measure.Class{{Name: "tenant-b", Figures: madeUp(4, 10, 100)}}
		c.Classes[0].Sessions = &measure.Sessions{Started: 10, Completed: 9}
	}
	b := newBrowser(t)
	b.show(desktop, "", run)
	b.save("hit-rates", chromedp.FullScreenshot(100))
	line := ask[string](b, `Chart.getChart('sweep-cached_tokens')
		.data.datasets[0].data.map((p) => [p.x, p.y]).join(' ')`)
	if line != "0,0 0.25,22.5 0.5,45 0.75,67.5" {
		t.Errorf("the line is %s", line)
	}
	b.want(`!document.getElementById('chart-latency') && !document.querySelector('.badge.best')`)
	b.want(`!/fastest|cheapest/.test(byId('lead').textContent)`)
	b.want(`['Reusable', 'Cached', 'Image hits'].every((head) => byId('cells').innerText.includes(head))`)
	b.want(`['By class', 'tenant-b', 'Sessions'].every((text) => byId('parts').innerText.includes(text))`)
	b.want(`(choose('cell', page.cells[1].key), dialog.innerText.includes('By turn'))`)
}

func TestLabTheDashboardListsItsRuns(t *testing.T) {
	runs := nights(1, 4)
	for i, run := range runs {
		run.Run.Label = fmt.Sprintf("nightly-release-candidate-%d-cuda-twelve-point-eight", i)
		run.Cells[0].Repeats = []measure.Figures{madeUp(1, 10, 400)}
	}
	runs[3].Cells[0].Repeats = []measure.Figures{madeUp(1, 10.008, 400)}
	b := newBrowser(t)
	b.show(desktop, "", runs...)
	b.save("dashboard", chromedp.CaptureScreenshot())
	b.want(`new Set(Chart.getChart('trend-usd_per_thousand_requests').data.labels).size === 4`)
	b.want(`(({ min, max }) => max / min > 1.15)(Chart.getChart('trend-tpot_p50').scales.y)`)
	rows := b.savedCSV("Runs")
	tpot := slices.Index(rows[0], "TPOT p50 (ms)")
	if len(rows) != 5 || rows[1][0] != runs[3].Run.Label || rows[1][tpot+1] != "+0.1" || rows[4][tpot+1] != "" {
		t.Errorf("the runs are %q", rows)
	}
}
