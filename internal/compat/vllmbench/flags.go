package vllmbench

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/metric"
)

// A backend is the plan's api for one of vLLM's backends, and the path that it is usually served at.
type backend struct{ api, path string }

var backends = map[string]backend{
	"openai":            {"completions", "/v1/completions"},
	"vllm":              {"completions", "/v1/completions"},
	"openai-chat":       {"chat", "/v1/chat/completions"},
	"openai-embeddings": {"embeddings", "/v1/embeddings"},
	"vllm-rerank":       {"rerank", "/v1/rerank"},
}

// samplingFlags are the flags that become fields of the request.
var samplingFlags = []string{
	"temperature", "top-p", "top-k", "min-p", "frequency-penalty", "presence-penalty", "repetition-penalty",
}

type options struct {
	flags *argparse.Parser
	// notes are for the user, about flags that do something else here, or nothing.
	notes []string

	// The server.
	backend, endpointType, baseURL, host, endpoint string
	model, servedName, tokenizer                   string
	port, readySeconds                             int
	insecure                                       bool
	headers, adapters                              []string

	// The workload.
	dataset, datasetPath                 string
	extraBody, templateArgs, mediaLimits argparse.Object
	prompts, seed                        int
	rangeRatio                           float64
	ignoreEOS                            bool
	// tok and prepared are set once the flags are known to be good. The second is a file that was made or fetched.
	tok      promptTokenizer
	prepared string

	// The load.
	rate, burstiness        float64
	maxConcurrency, warmups int
	ramp                    string
	rampFrom, rampTo        int

	// Where the result goes.
	label, resultDir, resultName, out      string
	saveResult, detailed, appending, quiet bool

	// What the result holds.
	metrics     []string // by vLLM's names
	percentiles []float64
	limits      []metric.Limit // for the goodput
	metadata    object
}

func parse(args []string, help io.Writer) (*options, error) {
	p := argparse.New(name, "A drop-in for "+short+".\nA flag that is not listed here is refused.")
	o := &options{flags: p}
	o.declareServer()
	o.declareTraffic()
	o.declareDatasets()
	var metrics, percentiles string
	var goodput, metadata []string
	p.StringVar(&metrics, "percentile-metrics", "",
		"which of ttft,tpot,itl,e2el to report (default ttft,tpot,itl; for embeddings e2el)")
	p.StringVar(&percentiles, "metric-percentiles", "99", "the percentiles to report, such as 50,99,99.9")
	p.StringArrayVar(&goodput, "goodput", nil, "limits as `NAME:MS...`, on ttft, tpot or e2el")
	p.BoolVar(&o.saveResult, "save-result", false, "write the result as JSON")
	p.BoolVar(&o.appending, "append-result", false, "add the result to the file, as a line")
	p.BoolVar(&o.detailed, "save-detailed", false, "put each request's figures in the result")
	p.StringVar(&o.resultDir, "result-dir", "", "the result's `folder`")
	p.StringVar(&o.resultName, "result-filename", "",
		"the result's `file` (default <label>-<rate>qps-<model>-<time>.json)")
	p.StringArrayVar(&metadata, "metadata", nil, "`KEY=VALUE...` to put in the result")
	p.StringVar(&o.label, "label", "", "a name for this run")
	p.BoolVar(&o.quiet, "disable-tqdm", false, "show no progress")
	p.StringVar(&o.out, "out", "", "inferbench's run `folder` (default runs/<time>)")
	p.Own("out")
	o.declareLeftOut()

	others, err := p.Read(args, help)
	if err != nil {
		return nil, err
	}
	if len(others) > 0 {
		return nil, p.Misuse(fmt.Errorf("%s: not supported", argparse.Names(others)))
	}
	if p.Changed("endpoint-type") && !p.Changed("backend") {
		o.backend = o.endpointType
	}
	if err := errors.Join(o.spreadLengths(), o.check()); err != nil {
		return nil, err
	}
	o.noteIgnored()
	return o, errors.Join(
		o.readMetrics(metrics),
		o.readPercentiles(percentiles),
		o.readGoodput(goodput),
		o.readMetadata(metadata),
	)
}

func (o *options) declareServer() {
	p := o.flags
	p.StringVar(&o.backend, "backend", "openai", "one of "+backendNames())
	p.StringVar(&o.endpointType, "endpoint-type", "", "an older name of --backend")
	p.StringVar(&o.baseURL, "base-url", "", "the server's address, in place of --host and --port")
	p.StringVar(&o.host, "host", "127.0.0.1", "the server's host")
	p.IntVar(&o.port, "port", 8000, "the server's port")
	p.StringVar(&o.endpoint, "endpoint", "",
		"the `path` to post to (default: the backend's own, such as /v1/completions)")
	p.StringArrayVar(&o.headers, "header", nil, "extra headers as `NAME=VALUE...`")
	p.BoolVar(&o.insecure, "insecure", false, "do not check the server's certificate")
	p.IntVar(&o.readySeconds, "ready-check-timeout-sec", 0, "wait this long for the server to come up")
	p.StringVar(&o.model, "model", "", "the model (default: the first that the server lists)")
	p.StringVar(&o.servedName, "served-model-name", "", "the name to send, where it is not --model")
	p.StringArrayVar(&o.adapters, "lora-modules", nil, "LoRA adapters as `NAME...`, which share the requests equally")
	p.Bool("profile", false, "run the server's profiler during the load")
	p.StringVar(&o.tokenizer, "tokenizer", "",
		"a tokenizer's path or id (default: the model's, else the server's /tokenize)")
}

func (o *options) declareTraffic() {
	p := o.flags
	p.IntVar(&o.prompts, "num-prompts", 1000, "requests to measure")
	p.IntVar(&o.seed, "seed", 0, "fixes lengths, order and arrival times")
	p.BoolVar(&o.ignoreEOS, "ignore-eos", false, "ask for the whole length; always on for random")
	for _, flag := range samplingFlags {
		p.Float64(flag, 0, "sent with each request, if given")
	}
	p.Int("logprobs", 0, "log probabilities to ask for with each token")
	p.Var(&o.extraBody, "extra-body", "fields to merge into each request")
	p.Var(&o.templateArgs, "chat-template-kwargs", "arguments for the server's chat template")
	p.Float64Var(&o.rate, "request-rate", math.Inf(1), "requests a second; inf sends all at once")
	p.Float64Var(&o.burstiness, "burstiness", 1, "1 is Poisson, less is burstier, inf is even")
	p.IntVar(&o.maxConcurrency, "max-concurrency", 0, "the most requests in flight (default: no limit)")
	p.IntVar(&o.warmups, "num-warmups", 0, "requests to finish before measuring")
	p.StringVar(&o.ramp, "ramp-up-strategy", "", "linear or exponential")
	p.IntVar(&o.rampFrom, "ramp-up-start-rps", 0, "the ramp's first rate")
	p.IntVar(&o.rampTo, "ramp-up-end-rps", 0, "the ramp's last rate")
}

func backendNames() string { return strings.Join(slices.Sorted(maps.Keys(backends)), ", ") }

func (o *options) text(flag string) string { return o.flags.Lookup(flag).Value.String() }

func (o *options) number(flag string) int {
	n, _ := o.flags.GetInt(flag) // It was declared so.
	return n
}

// isSet reports whether a flag has another value than its default.
func (o *options) isSet(flag string) bool { return o.text(flag) != o.flags.Lookup(flag).DefValue }

// api returns the protocol to send in. We fill in no chat template, so prompts that need one go as chat.
func (o *options) api() string {
	if backends[o.backend].api == "completions" && o.templated() {
		return "chat"
	}
	return backends[o.backend].api
}

func (o *options) generates() bool { return o.api() == "completions" || o.api() == "chat" }
func (o *options) saving() bool    { return o.saveResult || o.appending }
func (o *options) paced() bool     { return !math.IsInf(o.rate, 1) }

// measures reports whether the backend's replies have the latency that vLLM calls name.
func (o *options) measures(name string) bool {
	i := slices.IndexFunc(latencies, func(m latency) bool { return m.name == name })
	if i < 0 {
		return false
	}
	return o.generates() || !latencies[i].ours.NeedsStream()
}

func (o *options) readMetrics(list string) error {
	if list == "" {
		list = "ttft,tpot,itl"
		if !o.generates() {
			list = "e2el"
		}
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !o.measures(name) {
			return fmt.Errorf("--percentile-metrics: %q is not supported: "+
				"use ttft, tpot, itl or e2el, and for embeddings only e2el", name)
		}
		o.metrics = append(o.metrics, name)
	}
	return nil
}

func (o *options) readPercentiles(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		p, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(p) || p < 0 || p > 100 {
			return fmt.Errorf("--metric-percentiles: %q is not a number from 0 to 100", text)
		}
		o.percentiles = append(o.percentiles, p)
	}
	return nil
}

func (o *options) readGoodput(pairs []string) error {
	const maxMillis = 1e12 // More could overflow a Duration.
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, ":")
		ms, err := strconv.ParseFloat(text, 64)
		isTime := err == nil && ms >= 0
		if !isTime || name == "itl" || !o.measures(name) {
			return fmt.Errorf("--goodput: %q is not ttft:MS, tpot:MS or e2el:MS; embeddings have only e2el", pair)
		}
		bound := time.Duration(math.Round(min(ms, maxMillis) * 1e6))
		limit, err := metric.NewLimit(ourName(name)+"_max", bound)
		if err != nil {
			return err
		}
		o.limits = append(o.limits, limit)
	}
	return nil
}

func (o *options) readMetadata(pairs []string) error {
	var err error
	o.metadata, err = keyValues("--metadata", pairs)
	return err
}

// keyValues reads KEY=VALUE words. They may be secret, so no message quotes one.
func keyValues(flag string, pairs []string) (object, error) {
	var read object
	for i, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return nil, fmt.Errorf("%s: value %d is not KEY=VALUE; put quotes round one that has a space", flag, i+1)
		}
		read.set(key, strings.TrimSpace(value))
	}
	return read, nil
}
