package fmbench_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

func TestDropIn(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t)) + "/v1/completions"
	p := command(t, withPlaceholders(url, "vllm", "as", "fmbench", "--config-file", config(t), "--out", "out")...)
	write(t, filepath.Join(p.Dir, "results-test", "earlier.csv"), "")
	p.Wait().Want(0,
		"no row of the data belongs in payload_en_none.jsonl", "## payload_en_long.jsonl", "| 1 | g5.xlarge | tiny |")
	checkSummary(t, p, "results-test/all_metrics_summary.csv")
	must(os.Stat(filepath.Join(p.Dir, ".earlier", "results-test-1", "earlier.csv")))
	clitest.Run(t, "report", filepath.Join(p.Dir, "results-test"), "--format", "csv").Want(0, "payload_en_long.jsonl")
}

func TestRunWritesTheSummaryToo(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t)) + "/v1/completions"
	overBudget := config(t, "budget: 100000", "budget: 0")
	p := command(t, withPlaceholders(url, "vllm", "run", overBudget, "--out", "out")...).Wait().Want(0)
	checkSummary(t, p, "out/all_metrics_summary.csv")
	ranking := read(filepath.Join(p.Dir, "out", "report.md"))
	if !strings.Contains(ranking, "|  | g5.xlarge") || !strings.Contains(ranking, "| cost |") {
		t.Errorf("a cell over its cost budget is ranked:\n%s", ranking)
	}
}

const summary = "experiment_name,payload_file,instance_type,instance_count,concurrency,error_rate," +
	"prompt_token_count_mean,prompt_token_throughput,completion_token_count_mean,completion_token_throughput," +
	"latency_p50,latency_p95,latency_p99,transactions_per_minute\n" +
	"m,payload_en_1-500.jsonl,g5.xlarge,1.0,2,0.0,300,600,50,100,0.9,1.1,1.2,120\n" +
	"m,payload_en_1-500.jsonl,g5.2xlarge,2,2,0.0,300,1200,50,200,0.4,0.5,0.6,240\n"

func TestReportReadsFMBenchsResults(t *testing.T) {
	dir := t.TempDir()
	prices := clitest.File(t, "prices.yml", "g5.xlarge: 3.6\ng5.2xlarge: 4")
	path := filepath.Join(dir, "FMBench-1", "results-m", "all_metrics_summary.csv")
	write(t, path, summary)
	// Two instances at the price of one would seem the cheaper.
	clitest.Run(t, "report", dir, "--format", "markdown", "--pricing", prices).
		Want(0, "cheapest cell is g5.xlarge m", "per 1,000 requests", "averages each wave")
	write(t, path, strings.Replace(summary, "240", "fast", 1))
	clitest.Run(t, "report", dir).Want(2, "all_metrics_summary.csv:3: transactions_per_minute")
}
