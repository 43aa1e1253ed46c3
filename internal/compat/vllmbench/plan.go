package vllmbench

import (
	"cmp"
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
func (o *options) plan() (*plan.Plan, error) {
	v := plan.Values{"seed": o.seed, "requests": o.prompts, "warmup": 0, "timeout": "6h"}
	if err := errors.Join(o.setServer(v), o.setWorkload(v), o.setBody(v)); err != nil {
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
		"--output-tokens": "--" + o.lengthFlag("output"),
		"--batch-size":    "--random-batch-size",
	}
	if o.dataset == "prefix_repetition" {
		theirs["--prefix-tokens"] = "--prefix-repetition-prefix-len"
		theirs["--input-tokens"] = "--prefix-repetition-suffix-len"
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
	v["api"] = o.api()
	v["check_model"] = false
	if model := cmp.Or(o.servedName, o.model); model != "" {
		v["model"] = model
	}
	if o.endpoint != "" {
		path := "/" + strings.TrimPrefix(o.endpoint, "/")
		if o.api() != endpointAPI(path) {
			path = strings.TrimSuffix(path, "completions") + "chat/completions"
		}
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

func (o *options) setWorkload(v plan.Values) error {
	if o.tok.source != "" {
		v["tokenizer"] = o.tok.source
	}
	if err := datasetKinds[o.dataset].set(o, v); err != nil {
		return err
	}
	o.setAdapters(v)
	return nil
}

func (o *options) setBody(v plan.Values) error {
	body := map[string]any{}
	if backends[o.backend].api == "completions" {
		// vLLM sends this too. Without it, a model's own default penalty would slow the sampling.
		body["repetition_penalty"] = 1
	}
	if o.flags.Changed("logprobs") && o.api() == "completions" {
		body["logprobs"] = o.number("logprobs")
	}
	if o.templateArgs != nil && o.api() == "chat" {
		body["chat_template_kwargs"] = map[string]any(o.templateArgs)
	}
	for _, flag := range samplingFlags {
		value, _ := o.flags.GetFloat64(flag)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("--%s: must be a finite number", flag)
		}
		if o.flags.Changed(flag) && o.generates() {
			body[strings.ReplaceAll(flag, "-", "_")] = value
		}
	}
	maps.Copy(body, o.extraBody)
	if len(body) > 0 {
		v["extra_body"] = body
	}
	return nil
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
