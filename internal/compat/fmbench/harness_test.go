package fmbench_test

import (
	"archive/zip"
	"encoding/csv"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/store"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const perHour = 3.6

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// config writes the test config and returns its path. The changes are pairs of an old text and a new one.
func config(t *testing.T, changes ...string) string {
	text := strings.NewReplacer(changes...).Replace(read("testdata/config.yml"))
	return clitest.File(t, "config.yml", text)
}

// withPlaceholders adds to a command line the values that the test config needs.
func withPlaceholders(url, container string, args ...string) []string {
	return append(args, "-A", "name=test", "-A", "url="+url, "-A", "container="+container)
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// dataRow returns a line of a dataset in LongBench's form.
func dataRow(language string, words int) string {
	const row = `{"input": "why", "context": %q, "language": %q, "answers": ["because"]}` + "\n"
	return fmt.Sprintf(row, strings.Repeat("the ", words), language)
}

// command prepares a run whose data has one short row in English, and three long ones.
// Two of the long ones come from a mock for LongBench, which is served with FMBench's prices and template.
func command(t *testing.T, args ...string) *clitest.Process {
	mux := http.NewServeMux()
	mux.HandleFunc("/datasets/THUDM/LongBench/resolve/main/data.zip", func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		file := must(archive.Create("data/hotpotqa_e.jsonl"))
		fmt.Fprint(file, dataRow("en", 70), dataRow("zh", 70), dataRow("en", 80))
	})
	mux.HandleFunc("/configs/pricing.yml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "pricing: {instance_based: {g5.xlarge:", perHour, "}}")
	})
	mux.HandleFunc("/configs/pricing_fallback.yml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `pricing:
  instance_based: {g5.xlarge: 99, inf2.24xlarge: 6.49, ml.g5.xlarge: 1.5}
  token_based: {"us.amazon.nova-micro-v1:0": {input-per-1k-tokens: 0.002, output-per-1k-tokens: 0.008}}`)
	})
	mux.HandleFunc("/prompt_template/ask.txt", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "{context} {input}")
	})
	url := clitest.Serve(t, mux)
	p := clitest.Command(t, args...)
	rows := dataRow("en", 2) + dataRow("fr", 2) + dataRow("en", 60)
	write(t, filepath.Join(p.Dir, "fmbench-read", "source_data", "own.jsonl"), rows)
	return p.With("HF_ENDPOINT="+url, "INFERBENCH_FMBENCH_URL="+url+"/configs/", "TMPDIR="+p.Dir)
}

// totals are the sums over a cell's measured requests, and the time from the first send to the last end.
type totals struct{ requests, input, output, seconds float64 }

func sumRecords(t *testing.T, cellDir string) totals {
	t.Helper()
	var sum totals
	first, last := math.Inf(1), 0.0
	err := store.ReadRecords(cellDir, func(r *record.Record) {
		if r.Warmup {
			return
		}
		sum.requests++
		sum.input += float64(r.Input)
		sum.output += float64(r.Output)
		first = min(first, float64(r.Sent))
		last = max(last, float64(r.End))
	})
	if err != nil {
		t.Fatal(err)
	}
	sum.seconds = (last - first) / 1e6
	return sum
}

// checkSummary checks each line of a summary against figures computed from the records of the run in "out".
func checkSummary(t *testing.T, p *clitest.Process, summary string) {
	t.Helper()
	table := must(csv.NewReader(strings.NewReader(read(filepath.Join(p.Dir, summary)))).ReadAll())
	cells := must(store.ReadResults(filepath.Join(p.Dir, "out"))).Cells
	if len(cells) != 4 || len(table) != 5 {
		t.Fatalf("%d cells, and the summary %q", len(cells), table)
	}
	// The payloads have 1 and 3 rows, the concurrencies are 1 and 2, and the config allows 2 or 3 waves.
	wantRequests := []float64{2, 3, 4, 4}
	for i, c := range cells {
		sum := sumRecords(t, filepath.Join(p.Dir, "out", c.Dir))
		if sum.requests != wantRequests[i] || sum.output == 0 {
			t.Errorf("%s sent %v requests for %v tokens, want %v", c.Name, sum.requests, sum.output, wantRequests[i])
		}
		truncated := map[string]float64{
			"prompt_token_count_mean":     sum.input / sum.requests,
			"completion_token_count_mean": sum.output / sum.requests,
			"transactions_per_minute":     60 * sum.requests / sum.seconds,
			"prompt_token_throughput":     sum.input / sum.seconds,
			"completion_token_throughput": sum.output / sum.seconds,
		}
		usd := perHour * sum.seconds / 3600
		costs := map[string]float64{
			"cost_per_txn":       usd / sum.requests,
			"cost_per_1k_tokens": 1000 * usd / (sum.input + sum.output),
		}
		for j, column := range table[0] {
			got, _ := strconv.ParseFloat(table[i+1][j], 64)
			if want, ok := truncated[column]; ok && (got > want+0.01 || got <= want-1.01) {
				t.Errorf("%s: %s is %v, and the records give %v", c.Name, column, got, want)
			}
			if want, ok := costs[column]; ok && math.Abs(got/want-1) > 1e-4 {
				t.Errorf("%s: %s is %v, and the records give %v", c.Name, column, got, want)
			}
		}
	}
}
