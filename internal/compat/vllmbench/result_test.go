package vllmbench_test

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
)

func TestResultHasEveryKey(t *testing.T) {
	p, r := saved(t, 0, simURL(t), small+"--num_prompts=12 --max-concurrency 4 --metadata tp=1 note=a=b --label mine")
	has(t, r,
		"backend", `"openai"`,
		"endpoint_type", `"openai"`,
		"label", `"mine"`,
		"model_id", `"sim"`,
		"tokenizer_id", `"sim"`,
		"num_prompts", "12",
		"request_rate", `"inf"`,
		"burstiness", "1",
		"max_concurrency", "4",
		"tp", `"1"`,
		"note", `"a=b"`,
		"completed", "12",
		"failed", "0",
		"total_output_tokens", "96",
		"request_goodput", "null",
		"mean_e2el_ms", "",
		"ttfts", "",
	)
	positive := []string{
		"duration", "total_input_tokens",
		"request_throughput", "output_throughput", "total_token_throughput", "max_output_tokens_per_s",
	}
	for _, key := range positive {
		if r.Get(key).Num <= 0 {
			t.Errorf("%s is %s", key, r.Get(key).Raw)
		}
	}
	for _, statistic := range []string{"mean", "median", "std", "p99"} {
		for _, metric := range []string{"ttft", "tpot", "itl"} {
			key := statistic + "_" + metric + "_ms"
			if !r.Get(key).Exists() {
				t.Errorf("%s is missing", key)
			}
		}
	}
	if n := r.Get("max_concurrent_requests").Int(); n < 1 || n > 4 {
		t.Errorf("%d requests at once, with a cap of 4", n)
	}
	if !regexp.MustCompile(`^\d{8}-\d{6}$`).MatchString(r.Get("date").Str) {
		t.Errorf("the date is %s", r.Get("date"))
	}
	for _, line := range []string{
		"============ Serving Benchmark Result ============\nSuccessful requests:                     12        \n",
		"Total generated tokens:                  96        \n",
		"---------------Time to First Token----------------\n",
		fmt.Sprintf("P99 TTFT (ms):                           %.2f", r.Get("p99_ttft_ms").Num),
	} {
		if !strings.Contains(p.Out, line) {
			t.Errorf("the summary lacks %q:\n%s", line, p.Out)
		}
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-4*want+1e-6) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// percentile interpolates between the two nearest of the sorted values, as NumPy does.
func percentile(sorted []float64, p float64) float64 {
	rank := float64(len(sorted)-1) * p / 100
	low, high := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return low + (high-low)*(rank-math.Floor(rank))
}

func TestFiguresFollowFromTheDetails(t *testing.T) {
	const flags = "--random-input-len 16 --random-output-len 20 --random-range-ratio 0.5 " +
		"--num-prompts 30 --num-warmups 30 --max-concurrency 3 " +
		"--save-detailed --percentile-metrics ttft,tpot,itl,e2el --metric-percentiles 0,25,99.9,100"
	p, r := saved(t, 0, simURL(t), flags)
	p.Want(0, "generated_texts holds empty strings")
	has(t, r,
		"completed", "30",
		"generated_texts.#", "30",
		"input_lens.#", "30",
		"start_times.#", "30",
		"errors.29", `""`,
	)
	samples := map[string][]float64{"ttft": numbers(r.Get("ttfts")), "itl": numbers(r.Get("itls|@flatten"))}
	var tokens float64
	for i, length := range numbers(r.Get("output_lens")) {
		var streaming float64
		for _, gap := range numbers(r.Get(fmt.Sprint("itls.", i))) {
			streaming += gap
		}
		samples["tpot"] = append(samples["tpot"], streaming/(length-1))
		samples["e2el"] = append(samples["e2el"], samples["ttft"][i]+streaming)
		tokens += length
		if length < 10 || length > 30 {
			t.Errorf("a reply of %v tokens", length)
		}
	}
	near(t, "total_output_tokens", r.Get("total_output_tokens").Num, tokens)
	near(t, "output_throughput", r.Get("output_throughput").Num, tokens/r.Get("duration").Num)
	near(t, "request_throughput", r.Get("request_throughput").Num, 30/r.Get("duration").Num)
	for metric, values := range samples {
		if r.Get("mean_"+metric+"_ms").Type == gjson.Null && metric != "ttft" && metric != "e2el" {
			continue // A busy machine may read each reply at once, and then sees no gaps.
		}
		slices.Sort(values)
		for name, p := range map[string]float64{"p0": 0, "p25": 25, "median": 50, `p99\.9`: 99.9, "p100": 100} {
			key := name + "_" + metric + "_ms"
			near(t, key, r.Get(key).Num, 1e3*percentile(values, p))
		}
	}
}

func TestGoodput(t *testing.T) {
	url := simURL(t)
	_, r := saved(t, 0, url, small+"--goodput ttft:600000 e2el:600000 --num-prompts 5")
	near(t, "goodput", r.Get("request_goodput").Num, r.Get("request_throughput").Num)
	_, r = saved(t, 0, url, small+"--goodput ttft:600000 e2el:0 --num-prompts 5")
	has(t, r, "request_goodput", "0")
}

func TestMissingIsNull(t *testing.T) {
	p, r := saved(t, 0, simURL(t), "--random-input-len 8 --random-output-len 1 --num-prompts 3 --goodput tpot:100")
	for _, key := range []string{"mean_tpot_ms", "p99_itl_ms", "request_goodput", "max_concurrency", "label"} {
		has(t, r, key, "null")
	}
	p.Want(0, "Mean TPOT (ms):                          n/a")
}

func TestFailuresAreCountedApart(t *testing.T) {
	engine := clitest.Engine(t)
	var count atomic.Int32
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && count.Add(1) == 2 {
			http.Error(w, "no room for "+r.Header.Get("X-Key"), http.StatusTooManyRequests)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	p, r := saved(t, 1, s.url, small+"--num-prompts 3 --max-concurrency 1 --save-detailed --header X-Key=hunter22")
	has(t, r,
		"completed", "2",
		"failed", "1",
		"total_output_tokens", "16",
		"output_lens", "[8,0,8]",
		"ttfts.1", "null",
		"itls.1", "[]",
		"errors", `["","http_429: no room for REDACTED",""]`,
		"inferbench_verdict", `"invalid"`,
		"max_concurrent_requests", "1",
	)
	written := p.Out + p.Log + r.Raw + read(t, p.Dir, "run", "plan.yaml")
	if strings.Contains(written, "hunter22") {
		t.Error("a header's value was written out")
	}
}

func TestNothingSucceeds(t *testing.T) {
	_, r := saved(t, 1, serve(t, http.NotFoundHandler()).url, small+"--model m --num-prompts 2 --goodput ttft:1")
	has(t, r, "completed", "0", "request_throughput", "null", "mean_ttft_ms", "null", "max_output_tokens_per_s", "null")
}

func TestFileNames(t *testing.T) {
	url := simURL(t)
	const common = small + "--num-prompts 3 --model org/Big-7B --served-model-name sim --save-result --result-dir a/b "
	const ramp = "--ramp-up-strategy linear --ramp-up-start-rps 100 --ramp-up-end-rps 102"
	for flags, want := range map[string]string{
		"":                                       "openai-infqps-Big-7B-",
		"--request-rate 500 --max-concurrency 2": "openai-500.0qps-concurrency2-Big-7B-",
		"--request-rate 99.5 --label a":          "a-99.5qps-Big-7B-",
		ramp:                                     "openai-ramp-up-linear-100qps-102qps-Big-7B-",
	} {
		p := command(t, url, common+flags).Wait().Want(0)
		names, _ := filepath.Glob(filepath.Join(p.Dir, "a", "b", want+"????????-??????.json"))
		if len(names) != 1 {
			t.Fatalf("%s: no file starts with %s\n%s", flags, want, p.Log)
		}
		r := gjson.Parse(read(t, names[0]))
		has(t, r, "model_id", `"org/Big-7B"`)
		if flags == ramp {
			has(t, r, "ramp_up_strategy", `"linear"`, "rps_change_events.#.rps", "[100,101,102]")
		}
	}
}

func TestAppend(t *testing.T) {
	url := simURL(t)
	file := filepath.Join(t.TempDir(), "all.json")
	for _, n := range []string{"1", "2"} {
		command(t, url, small+"--append-result --num-prompts "+n, "--result-filename", file).Wait().Want(0)
	}
	// A file that already ends in a newline must not get an empty line.
	if err := os.WriteFile(file, []byte(read(t, file)+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	command(t, url, small+"--append-result --num-prompts 3", "--result-filename", file).Wait().Want(0)
	lines := strings.Split(read(t, file), "\n")
	has(t, gjson.Parse("["+strings.Join(lines, ",")+"]"), "#.completed", "[1,2,3]")
	if len(lines) != 3 {
		t.Errorf("%d lines", len(lines))
	}
}
