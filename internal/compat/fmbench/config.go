package fmbench

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
)

// A Benchmark is one FMBench config.
type Benchmark struct {
	// Name is that of its results folder, after "results-".
	Name string

	path        string
	text        string // the config with its placeholders filled
	root        pyconfig.Value
	filters     map[string]filter // by payload file
	experiments []experiment
	budgets     budgets
	// datasetOfInterest selects the payload files that are ranked: those whose names contain it.
	datasetOfInterest string
}

// A filter chooses the rows of one payload file.
type filter struct {
	language  string
	minTokens int // inclusive
	maxTokens int // exclusive
}

// An experiment is one entry of a config's experiments.
type experiment struct {
	pyconfig.Value
	name          string
	instanceType  string
	instances     int
	payloads      []string
	concurrencies []int
}

// budgets are the limits that a cell must keep to get a rank.
type budgets struct {
	latency   float64 // seconds at p95
	latitude  float64 // the share by which the latency may be exceeded
	cost      float64 // dollars for 10,000 requests
	errorRate float64
}

// maxLatency returns the highest p95, in seconds, that keeps the budget.
func (b budgets) maxLatency() float64 { return b.latency * (1 + b.latitude) }

// Placeholders returns the values that FMBench gives its placeholders, overridden by those given with -A.
func Placeholders(region, tmpDir string, given map[string]string) map[string]string {
	tmpDir = cmp.Or(tmpDir, os.TempDir())
	values := map[string]string{
		"region":       region,
		"role_arn":     "None",
		"write_bucket": "placeholder",
		"read_bucket":  "sagemaker-fmbench-read-" + region,
		"read_tmpdir":  filepath.Join(tmpDir, "fmbench-read"),
		"write_tmpdir": filepath.Join(tmpDir, "fmbench-write"),
	}
	maps.Copy(values, given)
	return values
}

var unsafeInFolderName = regexp.MustCompile(`[/\\\x00]`)

// Parse reads a config's text. The path is used in messages, and to find a pricing file beside the config.
func Parse(path, text string, placeholders map[string]string) (*Benchmark, error) {
	markUnfilled := func(field string, _ int) string { return pyconfig.Unfilled(field) }
	keepUnfilled := func(field string, _ int) string { return field }
	root, err := pyconfig.Parse(path, pyconfig.Format(text, placeholders, markUnfilled), "Give each as -A name=value")
	if err != nil {
		return nil, err
	}
	b := &Benchmark{
		Name:              unsafeInFolderName.ReplaceAllString(root.Get("general", "name").Need(), "-"),
		path:              path,
		text:              pyconfig.Format(text, placeholders, keepUnfilled),
		root:              root,
		datasetOfInterest: root.Get("metrics", "dataset_of_interest").Text(),
		budgets:           readBudgets(root.Get("report")),
		filters:           readFilters(root.Get("datasets", "filters")),
	}
	var cells int
	for _, v := range root.Get("experiments").Items() {
		e := b.readExperiment(v)
		b.experiments = append(b.experiments, e)
		cells += len(e.payloads) * len(e.concurrencies)
	}
	if cells == 0 {
		root.Get("experiments").Fail("none has both payload_files and concurrency_levels")
	}
	return b, root.Err()
}

func readBudgets(report pyconfig.Value) budgets {
	return budgets{
		latency:   report.Get("latency_budget").Float(10),
		latitude:  report.Get("latency_latitude").Float(0.01),
		cost:      report.Get("cost_per_10k_txn_budget").Float(5),
		errorRate: report.Get("error_rate_budget").Float(0),
	}
}

func readFilters(list pyconfig.Value) map[string]filter {
	filters := map[string]filter{}
	for _, v := range list.Items() {
		payload := v.Get("payload_file").Need()
		filters[payload] = filter{
			language:  v.Get("language").Text(),
			minTokens: v.Get("min_length_in_tokens").Int(0, 0),
			maxTokens: v.Get("max_length_in_tokens").Int(1e9, 2),
		}
	}
	return filters
}

func (b *Benchmark) readExperiment(v pyconfig.Value) experiment {
	e := experiment{
		Value:        v,
		name:         v.Get("name").Need(),
		instanceType: v.Get("instance_type").Text(),
		instances:    max(1, v.Get("instance_count").Int(1, 0)),
	}
	for _, item := range v.Get("payload_files").Items() {
		payload := item.Need()
		if _, defined := b.filters[payload]; !defined {
			item.Fail("no filter of datasets.filters defines %s", payload)
		}
		e.payloads = append(e.payloads, payload)
	}
	for _, level := range v.Get("concurrency_levels").Items() {
		level.Need()
		e.concurrencies = append(e.concurrencies, level.Int(1, 1))
	}
	return e
}

// stepEnabled reports whether run_steps has a step switched on. It matches a part of the key,
// because keys such as 2_deploy_model.ipynb are numbered differently from one config to the next.
func (b *Benchmark) stepEnabled(name string, byDefault bool) bool {
	for key, v := range b.root.Get("run_steps").Pairs() {
		if strings.Contains(key, name) {
			return v.Bool(byDefault)
		}
	}
	return byDefault
}

// requests returns how many requests FMBench sends for a payload. It sends waves of as many requests as the
// concurrency: enough whole waves to cover the rows, but within the config's limits on their number.
func (b *Benchmark) requests(rows, concurrency int) int {
	datasets := b.root.Get("datasets")
	minWaves := datasets.Get("min_iters_per_combination").Int(5, 0)
	maxWaves := datasets.Get("max_iters_per_combination").Int(105, 1)
	waves := (rows + concurrency - 1) / concurrency
	return concurrency * min(max(waves, minWaves, 1), maxWaves)
}
