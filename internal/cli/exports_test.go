package cli_test

import (
	"encoding/csv"
	"encoding/xml"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/inferbench/inferbench/internal/clitest"
)

// failingEvery has an engine refuse every nth request for output.
func failingEvery(n int64, engine http.Handler) http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "completions") && count.Add(1)%n == 0 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		engine.ServeHTTP(w, r)
	}
}

func TestTheTableOfRequestsAddsUpToTheResults(t *testing.T) {
	url := clitest.Serve(t, failingEvery(40, clitest.Engine(t)))
	run := clitest.Run(t, "run", "--url", url, "--concurrency", "2,4", "--requests", "40", "--warmup", "0",
		"--output-tokens", "4..9", "--label", "=1+1", "--out", "out", "--json").Want(0)
	dir := filepath.Join(run.Dir, "out")

	text := clitest.Run(t, "report", dir, "--format", "requests-csv").Want(0).Out
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(lines) != 81 {
		t.Fatalf("%d lines: %v", len(lines), err)
	}
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		failed := row["ok"] == "false"
		if row["label"] != "'=1+1" || row["repeat"] != "0" || row["images"] != "0" || failed != (row["e2e_ms"] == "") {
			t.Fatalf("%v", row)
		}
		if n, _ := strconv.Atoi(row["param_concurrency"]); n != 2 && n != 4 {
			t.Fatalf("%v", row)
		}
	}

	file := filepath.Join(t.TempDir(), "requests.parquet")
	clitest.Run(t, "report", dir, "--out", file).Want(0)
	rows, err := parquet.ReadFile[struct {
		Concurrency float64  `parquet:"param_concurrency,optional"`
		Error       string   `parquet:"error,optional"`
		Output      int64    `parquet:"output_tokens,optional"`
		TTFT        *float64 `parquet:"ttft_ms,optional"`
	}](file)
	if err != nil {
		t.Fatal(err)
	}
	for i, cell := range run.Results().Cells {
		var failed int
		var output int64
		var ttft float64
		for _, row := range rows {
			switch {
			case row.Concurrency != float64(2+2*i):
			case row.Error == "http_503" && row.TTFT == nil:
				failed++
			default:
				output += row.Output
				ttft += *row.TTFT / float64(cell.Requests.OK)
			}
		}
		sameCounts := failed == cell.Requests.Failed && output == int64(cell.Tokens.Output)
		if !sameCounts || failed == 0 || math.Abs(ttft-cell.TTFT.Mean) > 1e-5 {
			t.Errorf("%d failed, %d tokens and a TTFT of %v, for %+v", failed, output, ttft, cell.Figures)
		}
	}

	if err := os.RemoveAll(filepath.Join(dir, run.Results().Cells[1].Dir)); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, "report", dir, "--format", "requests-csv").Want(2, "needs the whole folder")
}

// junitOutcomes returns how each case of a JUnit file came out, with its message.
func junitOutcomes(t *testing.T, text string) map[string]string {
	var document struct {
		Cases []struct {
			Class string `xml:"classname,attr"`
			Name  string `xml:"name,attr"`
			Parts []struct {
				XMLName xml.Name
				Message string `xml:"message,attr"`
			} `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	outcomes := map[string]string{}
	for _, c := range document.Cases {
		outcomes[c.Name] = "passed"
		if len(c.Parts) > 0 && c.Parts[0].XMLName.Local != "system-out" {
			outcomes[c.Name] = c.Parts[0].XMLName.Local + ": " + c.Parts[0].Message
		}
	}
	return outcomes
}

func TestJUnitHasACaseForEachLimitAndMetric(t *testing.T) {
	measure := func(handler http.Handler, exit int) string {
		p := clitest.Run(t, "run", "--url", clitest.Serve(t, handler), "--requests", "20", "--output-tokens", "4",
			"--warmup", "0", "--slo", "ttft_p50=1m,e2e_p50=1us", "--out", "out").Want(exit)
		return filepath.Join(p.Dir, "out")
	}
	missed, invalid := measure(clitest.Engine(t), 3), measure(failingEvery(2, clitest.Engine(t)), 1)
	for command, wanted := range map[[3]string]map[string]string{
		{"report", missed}: {
			"verdict": "passed", "ttft_p50": "passed", "error_rate": "passed", "e2e_p50": "failure: e2e_p50 is",
		},
		{"report", invalid}: {
			"verdict": "error: The cell is invalid", "ttft_p50": "skipped", "error_rate": "failure: error_rate is 50%",
		},
		{"compare", missed, missed}:  {"outcome": "skipped: Undecided", "ttft_p50": "skipped: ttft_p50 ms went"},
		{"compare", missed, invalid}: {"outcome": "error: A new cell is invalid"},
	} {
		args := []string{command[0], "--format", "junit", command[1]}
		if command[2] != "" {
			args = append(args, command[2])
		}
		got := junitOutcomes(t, clitest.Run(t, args...).Out)
		for name, outcome := range wanted {
			if !strings.HasPrefix(got[name], outcome) {
				t.Errorf("%s: the case %s is %q, want %q", command[0], name, got[name], outcome)
			}
		}
	}
}
