package vllmbench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/plan"
)

// plan returns a plan of the measured cell. With --num-warmups, a cell for the warm-up comes before it.
func (o *options) plan(tok promptTokenizer) (*plan.Plan, error) {
	v := plan.Values{"seed": o.seed, "requests": o.prompts, "warmup": 0, "timeout": "6h"}
	if err := errors.Join(o.setServer(v), o.setWorkload(v, tok), o.setBody(v)); err != nil {
		return nil, err
	}
	if o.flags.Changed("max-concurrency") {
		v["concurrency"] = o.maxConcurrency
	} else {
		v["rate"] = "inf"
	}
	documents := []plan.Values{v}
	if o.warmups > 0 {
		// A cell's own warm-up overlaps its measured part, so it would warm nothing when all requests are sent
		// at once. The other seed keeps the two cells from being taken for the same one.
		warmup := maps.Clone(v)
		warmup["requests"] = o.warmups
		warmup["seed"] = o.seed ^ 1
		documents = []plan.Values{warmup, v}
	}
	o.setArrivals(v) // This comes last, because the warm-up is not paced.
	return argparse.Plan(o.theirFlags(), documents...)
}

// theirFlags maps the flags of 'inferbench run' to vLLM's, so that an error names the flag that the user gave.
func (o *options) theirFlags() map[string]string {
	theirs := map[string]string{
		"--url":           "--base-url",
		"--path":          "--endpoint",
		"--requests":      "--num-prompts",
		"--concurrency":   "--max-concurrency",
		"--rate":          "--request-rate",
		"--ramp-to":       "--ramp-up-end-rps",
		"--prefix-tokens": "--random-prefix-len",
		"--input-tokens":  "--random-input-len",
		"--output-tokens": "--" + o.dataset + "-output-len",
	}
	if o.baseURL == "" {
		theirs["--url"] = "--host"
	}
	if o.ramp != "" {
		theirs["--rate"] = "--ramp-up-start-rps"
	}
	return theirs
}

func (o *options) url() string {
	if base := strings.TrimRight(o.baseURL, "/"); base != "" {
		return base
	}
	return "http://" + net.JoinHostPort(strings.Trim(o.host, "[]"), strconv.Itoa(o.port))
}

func (o *options) setServer(v plan.Values) error {
	v["url"] = o.url()
	v["api"] = backends[o.backend].api
	v["check_model"] = false
	if model := cmp.Or(o.servedName, o.model); model != "" {
		v["model"] = model
	}
	if o.endpoint != "" {
		path := "/" + strings.TrimPrefix(o.endpoint, "/")
		if strings.HasSuffix(o.url(), "/v1") && !strings.HasPrefix(path, "/v1/") {
			path = "/v1" + path // This leaves a plan no doubt of where to post.
		}
		v["path"] = path
	}
	if o.insecure {
		v["insecure"] = true
	}
	pairs, err := keyValues("--header", o.headers)
	if err != nil {
		return err
	}
	if len(pairs) > 0 {
		headers := map[string]any{}
		for _, header := range pairs {
			headers[header.key] = header.value
		}
		v["headers"] = headers
	}
	return nil
}

func (o *options) setWorkload(v plan.Values, tok promptTokenizer) error {
	if tok.source != "" {
		v["tokenizer"] = tok.source
	}
	if o.dataset == "sharegpt" {
		v["dataset"] = o.datasetPath
		v["reuse_rows"] = true
		v["ignore_eos"] = o.ignoreEOS
		if o.flags.Changed("sharegpt-output-len") {
			v["output_tokens"] = o.shareGPTOutputLen
		}
		return nil
	}
	if o.inputLen <= tok.special {
		return fmt.Errorf("--random-input-len: must be above the %d special tokens that the tokenizer adds",
			tok.special)
	}
	v["input_tokens"] = o.lengthsAround(o.inputLen - tok.special)
	if o.generates() {
		v["output_tokens"] = o.lengthsAround(o.outputLen)
	}
	if o.prefixLen != 0 {
		v["prefix_tokens"] = o.prefixLen
	}
	return nil
}

// lengthsAround returns the lengths within the range ratio of n, as a plan writes them.
func (o *options) lengthsAround(n int) any {
	if o.rangeRatio == 0 {
		return n
	}
	shortest := max(1, math.Floor(float64(n)*(1-o.rangeRatio)))
	longest := math.Ceil(float64(n) * (1 + o.rangeRatio))
	return fmt.Sprintf("%.0f..%.0f", shortest, longest)
}

func (o *options) setBody(v plan.Values) error {
	body := map[string]any{}
	if backends[o.backend].api == "completions" {
		// vLLM sends this too. Without it, a model's own default penalty would slow the sampling.
		body["repetition_penalty"] = 1
	}
	for _, flag := range samplingFlags {
		value, _ := o.flags.GetFloat64(flag)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("--%s: must be a finite number", flag)
		}
		if o.flags.Changed(flag) {
			body[strings.ReplaceAll(flag, "-", "_")] = value
		}
	}
	if o.extraBody != "" {
		var extra map[string]any
		decoder := json.NewDecoder(strings.NewReader(o.extraBody))
		decoder.UseNumber()
		err := decoder.Decode(&extra)
		// A decoder ignores any text after the first value, and json.Valid does not.
		if err != nil || !json.Valid([]byte(o.extraBody)) {
			return errors.New(`--extra-body: must be a JSON object, such as {"min_tokens": 8}`)
		}
		maps.Copy(body, extra)
	}
	if len(body) > 0 {
		v["extra_body"] = withNumbers(body)
	}
	return nil
}

// withNumbers turns each json.Number, which a plan would take for text, into a number.
// Whole numbers become integers, so that a 64-bit seed keeps all its digits.
func withNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, value := range v {
			v[key] = withNumbers(value)
		}
	case []any:
		for i, value := range v {
			v[i] = withNumbers(value)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, _ := v.Float64() // An overflow gives an infinity, which the plan refuses.
		return number
	}
	return v
}

func (o *options) setArrivals(v plan.Values) {
	switch {
	case o.ramp != "":
		// vLLM ramps over the request's number, and a rate that is linear in that is exponential in time.
		v["rate"] = o.rampFrom
		v["ramp_to"] = o.rampTo
		v["ramp"] = "exponential"
	case o.paced():
		v["rate"] = o.rate
	default:
		return
	}
	if math.IsInf(o.burstiness, 1) {
		v["arrival"] = "even"
	} else {
		v["burstiness"] = o.burstiness
	}
}
