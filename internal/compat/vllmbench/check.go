package vllmbench

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// check refuses the values that the plan cannot see to be wrong.
func (o *options) check() error {
	for _, check := range []func() error{o.checkServer, o.checkDataset, o.checkLoad, o.checkRefused} {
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
		return fmt.Errorf("--backend: %q is not supported: use one of %s", o.backend, backendNames())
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
	kind, known := datasetKinds[o.dataset]
	switch {
	case !known:
		return fmt.Errorf("--dataset-name: %q is not supported: use one of %s", o.dataset, datasetNames())
	case kind.needsPath != "" && o.datasetPath == "":
		return errors.New("--dataset-path: missing: name " + kind.needsPath)
	case (o.dataset == "random-rerank") != (o.api() == "rerank"):
		return errors.New("--dataset-name: random-rerank goes with --backend vllm-rerank, and nothing else does")
	case o.flags.Changed("sharegpt-output-len") && o.number("sharegpt-output-len") < 1:
		return errors.New("--sharegpt-output-len: must be 1 or more")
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
