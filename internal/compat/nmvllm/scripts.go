package nmvllm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A script is one of nm-vllm's two benchmarks, with its flags.
type script struct {
	name string
	args []*arg
}

// An arg is a script's flag.
type arg struct {
	name  string
	parse func(string) (any, error)
	// defaultValue is nil where the flag has none, and false for a flag that takes no value.
	defaultValue any
}

var datasets = oneOf("sharegpt", "ultrachat")

var serving = &script{"benchmark_serving", []*arg{
	{"description", anyText, "benchmark-serving"},
	{"backend", oneOf("vllm", "openai", "tgi", "tensorrt-llm", "deepspeed-mii"), "vllm"},
	{"version", anyText, "N/A"},
	{"base-url", anyText, nil},
	{"host", anyText, "localhost"},
	{"port", atLeast(1), 8000},
	{"endpoint", anyText, "/generate"},
	{"dataset", datasets, nil},
	{"num-input-tokens", atLeast(1), nil},
	{"num-output-tokens", atLeast(1), nil},
	{"model", anyText, nil},
	{"tokenizer", anyText, nil},
	{"best-of", atLeast(1), 1},
	{"use-beam-search", parseSwitch, false},
	{"log-model-io", parseSwitch, false},
	{"seed", atLeast(0), 0},
	{"trust-remote-code", parseSwitch, false},
	{"disable-tqdm", parseSwitch, false},
	{"save-directory", anyText, nil},
	{"num-prompts_", atLeast(1), nil},
	{"request-rate_", parseRate, nil},
	{"nr-qps-pair_", parsePair, nil},
	{"server-tensor-parallel-size", atLeast(1), nil},
	{"server-args", anyText, nil},
}}

var throughput = &script{"benchmark_throughput", []*arg{
	{"description", anyText, "benchmark-throughput"},
	{"backend", oneOf("vllm"), "vllm"},
	{"dataset", datasets, nil},
	{"input-len", atLeast(1), nil},
	{"output-len", atLeast(1), nil},
	{"model", anyText, nil},
	{"tokenizer", anyText, nil},
	{"quantization", anyText, nil}, // Today's engine has many more methods than nm-vllm lists.
	{"sparsity", anyText, nil},
	{"n", atLeast(1), 1},
	{"use-beam-search", parseSwitch, false},
	{"num-prompts", atLeast(1), 1000},
	{"num-warmup-prompts", atLeast(0), nil},
	{"seed", atLeast(0), 0},
	{"trust-remote-code", parseSwitch, false},
	{"log-model-io", parseSwitch, false},
	{"max-model-len", atLeast(1), nil},
	{"dtype", oneOf("auto", "half", "float16", "bfloat16", "float", "float32"), "auto"},
	{"enforce-eager", parseSwitch, false},
	{"save-directory", anyText, nil},
	{"tensor-parallel-size_", atLeast(1), nil},
	{"use-all-available-gpus_", parseSwitch, false},
}}

// plainName is the name without the underscore that some end in.
func (a *arg) plainName() string { return strings.TrimSuffix(a.name, "_") }

// isSwitch reports whether the flag takes no value.
func (a *arg) isSwitch() bool { return a.defaultValue == false }

// lookup returns the flag of that plain name, or nil.
func (s *script) lookup(plainName string) *arg {
	for _, a := range s.args {
		if a.plainName() == plainName {
			return a
		}
	}
	return nil
}

// find returns the flag that a config's key names. Like Python's parser, it accepts any prefix that only one flag has.
func (s *script) find(word string) (*arg, error) {
	if a := s.lookup(strings.TrimSuffix(word, "_")); a != nil {
		return a, nil
	}
	var found []*arg
	for _, a := range s.args {
		if strings.HasPrefix(a.name, word) {
			found = append(found, a)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("%s has no flag %.100q: did you mean %s?", s.name, word, s.nearest(word).name)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q could be %s or %s", word, found[0].name, found[1].name)
}

// nearest returns the flag whose name is most like word.
func (s *script) nearest(word string) *arg {
	word = fmt.Sprintf("%.100s", word)
	distance := func(a *arg) int { return levenshtein.ComputeDistance(word, a.name) }
	return slices.MinFunc(s.args, func(a, b *arg) int { return distance(a) - distance(b) })
}

func anyText(word string) (any, error) { return word, nil }

func parseSwitch(word string) (any, error) {
	if word != "" && word != "true" && word != "false" {
		return nil, errors.New("is a value, and this flag takes none: give it as []")
	}
	return word != "false", nil
}

func oneOf(words ...string) func(string) (any, error) {
	return func(word string) (any, error) {
		if !slices.Contains(words, word) {
			return nil, fmt.Errorf("is not one of %s", strings.Join(words, ", "))
		}
		return word, nil
	}
}

func atLeast(least int) func(string) (any, error) {
	return func(word string) (any, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(word), 10, 32)
		if err != nil || int(n) < least {
			return nil, fmt.Errorf("is not a whole number from %d to %d", least, math.MaxInt32)
		}
		return int(n), nil
	}
}

func parseRate(word string) (any, error) {
	rate, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
	if err != nil || !(rate > 0) {
		return nil, errors.New("is not a rate above 0, or inf")
	}
	return rate, nil
}

// A load is a number of prompts, and the rate to send them at.
type load struct {
	prompts int
	rate    float64
}

// parsePair reads a value of nr-qps-pair_.
func parsePair(word string) (any, error) {
	first, second, _ := strings.Cut(word, ",")
	prompts, badPrompts := atLeast(1)(first)
	rate, badRate := parseRate(second)
	if badPrompts != nil || badRate != nil {
		return nil, errors.New(`is not a number of prompts and a rate, such as "100,0.5" or "100,inf"`)
	}
	return load{prompts.(int), rate.(float64)}, nil
}
