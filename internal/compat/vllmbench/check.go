package vllmbench

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// check refuses the values that the plan cannot see to be wrong, and any flag that would have no effect.
func (o *options) check() error {
	for _, check := range []func() error{o.checkServer, o.checkDataset, o.checkLoad, o.checkUnused} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) checkServer() error {
	b, known := backends[o.backend]
	switch {
	case !known:
		return fmt.Errorf("--backend: %q is not supported: use openai, vllm, openai-chat or openai-embeddings",
			o.backend)
	case o.flags.Changed("endpoint-type") && backends[o.endpointType] != b:
		return errors.New("--endpoint-type: disagrees with --backend")
	case o.endpoint != "" && endpointAPI(o.endpoint) != b.api:
		return fmt.Errorf("--endpoint: the backend %s needs a path like %s", o.backend, b.path)
	case o.port < 1 || o.port > math.MaxUint16:
		return errors.New("--port: must be from 1 to 65535")
	case o.readySeconds < 0:
		return errors.New("--ready-check-timeout-sec: must be 0 or more")
	}
	return nil
}

// endpointAPI returns the protocol that a path is for.
func endpointAPI(path string) string {
	if strings.HasSuffix(path, "chat/completions") {
		return "chat"
	}
	return path[strings.LastIndexByte(path, '/')+1:]
}

func (o *options) checkDataset() error {
	switch {
	case o.dataset != "random" && o.dataset != "sharegpt":
		return fmt.Errorf("--dataset-name: %q is not supported: use random or sharegpt, or 'inferbench run --dataset'",
			o.dataset)
	case o.dataset == "sharegpt" && o.datasetPath == "":
		return errors.New("--dataset-path: missing: name the ShareGPT file")
	case o.inputLen < 1:
		return errors.New("--random-input-len: must be 1 or more")
	case o.outputLen < 1:
		return errors.New("--random-output-len: must be 1 or more")
	case math.IsNaN(o.rangeRatio) || o.rangeRatio < 0 || o.rangeRatio >= 1:
		return errors.New("--random-range-ratio: must be from 0, for fixed lengths, to below 1")
	}
	return nil
}

func (o *options) checkLoad() error {
	if o.warmups < 0 {
		return errors.New("--num-warmups: must be 0 or more")
	}
	if o.ramp == "" {
		return nil
	}
	switch {
	case o.ramp != "linear" && o.ramp != "exponential":
		return fmt.Errorf("--ramp-up-strategy: %q is not linear or exponential", o.ramp)
	case o.paced():
		return errors.New("--request-rate: cannot go with --ramp-up-strategy")
	case o.rampFrom < 1:
		return errors.New("--ramp-up-start-rps: a ramp needs a first rate of 1 or more")
	case o.rampTo < o.rampFrom:
		return errors.New("--ramp-up-end-rps: a ramp needs a last rate, no lower than its first")
	}
	return nil
}

// checkUnused refuses the flags that the other flags leave without effect.
func (o *options) checkUnused() error {
	random := o.dataset == "random"
	ramped := o.ramp != ""
	randomFlags := []string{"random-input-len", "random-output-len", "random-range-ratio", "random-prefix-len"}
	outputFlags := append([]string{"random-output-len", "sharegpt-output-len", "ignore-eos"}, samplingFlags...)
	fileFlags := []string{"save-detailed", "result-dir", "result-filename"}
	return errors.Join(
		o.refuseUnless(o.baseURL == "", "cannot go with --base-url", "host", "port"),
		o.refuseUnless(random, "needs --dataset-name random", randomFlags...),
		o.refuseUnless(!random, "needs --dataset-name sharegpt", "dataset-path", "sharegpt-output-len"),
		o.refuseUnless(o.generates(), "does not apply to embeddings", outputFlags...),
		o.refuseUnless(ramped, "needs --ramp-up-strategy", "ramp-up-start-rps", "ramp-up-end-rps"),
		o.refuseUnless(ramped || o.paced(), "needs a finite --request-rate", "burstiness"),
		o.refuseUnless(o.saving(), "needs --save-result or --append-result", fileFlags...),
	)
}

// refuseUnless refuses the named flags unless they apply. A flag that is given its default value passes,
// because scripts often spell defaults out.
func (o *options) refuseUnless(apply bool, problem string, names ...string) error {
	if apply {
		return nil
	}
	for _, name := range names {
		flag := o.flags.Lookup(name)
		if flag.Value.String() != flag.DefValue {
			return fmt.Errorf("--%s: %s", name, problem)
		}
	}
	return nil
}
