package nmvllm

import (
	"fmt"
	"math"
	"os"
	"path"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

const (
	apiServerModule    = "vllm.entrypoints.api_server"
	openAIServerModule = "vllm.entrypoints.openai.api_server"
	moduleFlags        = " --model {model} --host {host} --port {port} --tensor-parallel-size {tensor_parallel}"
	// localShareGPT is used in place of a download, where the working directory has it.
	localShareGPT = "ShareGPT_V3_unfiltered_cleaned_split.json"
	// longestRow is nm-vllm's limit on a row's prompt and reply together.
	longestRow = 2048
	// saltRoom is for the salt and the special tokens, which a row's own length leaves out.
	saltRoom = 16
	// burstWarmup is the most warm-up requests, by default, of a cell that sends all at once.
	burstWarmup = 64
)

// protocols maps nm-vllm's backends to our protocols.
var protocols = map[string]string{
	"vllm":          "vllm-generate",
	"openai":        "completions",
	"tgi":           "tgi",
	"tensorrt-llm":  "triton",
	"deepspeed-mii": "mii",
}

var (
	// titleArgs appear in a cell's title where they differ from their defaults.
	titleArgs = []string{
		"sparsity", "quantization", "dtype", "enforce-eager", "backend", "n", "best-of", "use-beam-search", "seed",
	}
	// engineArgs are passed to the engine where they differ from their defaults. Sparsity is among them although
	// only nm-vllm's fork has it: a server that refuses to start is better than a dense run recorded as sparse.
	engineArgs = []string{"tokenizer", "sparsity", "quantization", "dtype", "enforce-eager", "trust-remote-code"}
)

// plan returns a plan with a document for each cell. It gives each cell
// a title of its own, by which the cell's result is found again.
func (s *suite) plan() (*plan.Plan, error) {
	var documents []plan.Values
	seen := map[string]int{}
	for _, c := range s.cells {
		c.title = c.describe()
		seen[c.title]++
		if seen[c.title] > 1 {
			c.title += fmt.Sprint(" #", seen[c.title])
		}
		documents = append(documents, c.document())
	}
	p, err := plan.Of(documents...)
	if err != nil {
		return nil, err
	}
	p.Origin(s.file)
	_, err = p.Cells()
	return p, err
}

// describe returns the cell's title. It uses only the cell's own values,
// so that the cell's identity survives a change to other cells.
func (c *cell) describe() string {
	words := []string{path.Base(c.text("model")), fmt.Sprint("len=", c.maxLen())}
	add := func(name string, value any) {
		words = append(words, name+"="+plan.Format(value))
	}
	if size := c.tensorParallel(); size != 1 {
		add("tp", size)
	}
	for _, name := range titleArgs {
		if c.differsFromDefault(name) {
			add(name, c.value(name))
		}
	}
	if dataset := c.text("dataset"); dataset != "" {
		words = append(words, dataset)
	}
	input, output := c.lengths()
	if input > 0 {
		add("in", input)
	}
	if output > 0 {
		add("out", output)
	}
	add("prompts", c.load().prompts)
	if c.script == throughput {
		words = append(words, "offline")
	} else {
		add("rate", rateValue(c.load().rate))
	}
	return strings.Join(words, " ")
}

func (c *cell) differsFromDefault(name string) bool {
	a := throughput.lookup(name)
	if a == nil {
		a = serving.lookup(name)
	}
	value := c.value(name)
	return value != nil && value != a.defaultValue
}

func (c *cell) document() plan.Values {
	v := plan.Values{
		"title":   c.title,
		"seed":    c.number("seed"),
		"timeout": "6h",
		"model":   c.text("model"),
		"api":     c.protocol(),
	}
	c.setServer(v)
	c.setWorkload(v)
	c.setLoad(v)
	return v
}

func (c *cell) protocol() string {
	switch {
	case c.usesRunningServer():
		return protocols[c.text("backend")]
	case c.module == apiServerModule:
		return protocols["vllm"]
	}
	return "completions"
}

// startsVLLMServe reports whether the cell's server is 'vllm serve', started for it.
func (c *cell) startsVLLMServe() bool { return !c.usesRunningServer() && c.module == "" }

func (c *cell) setServer(v plan.Values) {
	if !c.startsVLLMServe() {
		// Any other server may give no token counts, and have no /tokenize.
		v["tokenizer"] = c.tokenizer()
	}
	if c.usesRunningServer() {
		v["url"] = c.text("base-url")
		if c.has("endpoint") {
			v["path"] = c.text("endpoint")
		}
		return
	}
	args := map[string]any{"max-model-len": c.maxLen()}
	for _, name := range engineArgs {
		if c.differsFromDefault(name) {
			args[name] = c.value(name)
		}
	}
	if c.module != "" {
		v["command"] = "python3 -m " + c.module + moduleFlags
		v["health"] = "/health"
		args["disable-log-requests"] = true
	} else {
		v["engine"] = "vllm"
	}
	if c.script == throughput && c.module == "" && !c.serverDefaults {
		v["offline_defaults"] = true
	}
	v["args"] = args
	v["tensor_parallel"] = c.tensorParallel()
}

func (c *cell) setWorkload(v plan.Values) {
	if protocol := c.protocol(); protocol == "completions" || protocol == protocols["vllm"] {
		v["extra_body"] = c.extraBody()
	}
	input, output := c.lengths()
	if output > 0 {
		v["output_tokens"] = output
	}
	dataset := c.text("dataset")
	if dataset == "" {
		v["input_tokens"] = input
		return
	}
	if _, err := os.Stat(localShareGPT); err == nil && dataset == "sharegpt" {
		dataset = localShareGPT
	}
	v["dataset"] = dataset
	v["sample_space"] = 2 * c.load().prompts
	v["min_input_tokens"] = 4
	v["max_input_tokens"] = longestRow
	v["max_total_tokens"] = max(1, min(longestRow, c.maxLen()-saltRoom))
	if output == 0 {
		v["min_output_tokens"] = 4
	}
}

// extraBody returns the sampling parameters that go with each request.
func (c *cell) extraBody() map[string]any {
	body := map[string]any{"temperature": 0, "top_p": 1}
	if n := c.number("n"); n > 1 {
		body["n"] = n
	}
	if bestOf := c.number("best-of"); bestOf > 1 {
		body["best_of"] = bestOf
	}
	switch {
	case c.on("use-beam-search"):
		body["use_beam_search"] = true
	case c.number("n") > 1 || c.number("best-of") > 1:
		body["temperature"] = 1 // vLLM refuses to draw several greedy samples.
	}
	if !c.has("dataset") && c.startsVLLMServe() {
		body["add_special_tokens"] = false // nm-vllm's lengths already include the special tokens.
	}
	return body
}

func (c *cell) setLoad(v plan.Values) {
	load := c.load()
	v["requests"] = load.prompts
	if c.script == throughput {
		v["offline"] = true
	} else {
		v["rate"] = rateValue(load.rate)
	}
	switch {
	case c.has("num-warmup-prompts"):
		v["warmup"] = c.number("num-warmup-prompts")
	case math.IsInf(load.rate, 1):
		v["warmup"] = min(load.prompts, burstWarmup)
	}
}

// rateValue returns a rate as plans and result files hold it: a number, or "inf".
func rateValue(rate float64) any {
	if math.IsInf(rate, 1) {
		return "inf"
	}
	return rate
}
