package nmvllm

import (
	"cmp"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A setting is one value of one arg.
type setting struct {
	name  string // the arg's plain name
	key   string // as the config spells it
	node  *yaml.Node
	value any
	// fromScriptArgs is false for a value of one of the entry's own keys.
	fromScriptArgs bool
}

// An engine says how vLLM is started.
type engine struct {
	// module is the Python module to run, or empty for 'vllm serve'.
	module string
	// serverDefaults leaves a throughput cell's server its own defaults, in place of those of the in-process engine.
	serverDefaults bool
}

// A cell is one run of a script.
type cell struct {
	*entry
	settings []setting
	engine
	// contextLimit is the longest context that the model has, or 0 where that is not known.
	contextLimit int
	title        string
}

// given returns an arg's setting, or nil. A setting in script_args wins over the entry's own key.
func (c *cell) given(name string) *setting {
	for i, s := range slices.Backward(c.settings) {
		if s.name == name {
			return &c.settings[i]
		}
	}
	return nil
}

func (c *cell) has(name string) bool { return c.given(name) != nil }

// value returns an arg's setting, or else its default. It is nil where there is neither.
func (c *cell) value(name string) any {
	if s := c.given(name); s != nil {
		return s.value
	}
	if a := c.script.lookup(name); a != nil {
		return a.defaultValue
	}
	return nil
}

func (c *cell) text(name string) string {
	text, _ := c.value(name).(string)
	return text
}

func (c *cell) number(name string) int {
	number, _ := c.value(name).(int)
	return number
}

func (c *cell) on(name string) bool { return c.value(name) == true }

// maxLen is max-model-len, clamped to the model's limit where that is known.
func (c *cell) maxLen() int {
	asked := c.number("max-model-len")
	if c.contextLimit == 0 {
		return asked
	}
	return min(asked, c.contextLimit)
}

func (c *cell) tokenizer() string { return cmp.Or(c.text("tokenizer"), c.text("model")) }

// tensorParallel is a number of GPUs, or "all".
func (c *cell) tensorParallel() any {
	if c.on("use-all-available-gpus") {
		return "all"
	}
	return max(1, c.number("tensor-parallel-size"))
}

// usesRunningServer reports whether the cell measures a server that is not ours to start.
func (c *cell) usesRunningServer() bool { return c.text("base-url") != "" }

// lengths returns the token counts that were asked for, or 0 for one that was not.
func (c *cell) lengths() (input, output int) {
	if c.script == serving {
		return c.number("num-input-tokens"), c.number("num-output-tokens")
	}
	return c.number("input-len"), c.number("output-len")
}

// load returns how many prompts the cell sends, and how fast. Without a rate, all are sent at once.
func (c *cell) load() load {
	if pair, ok := c.value("nr-qps-pair").(load); ok {
		return pair
	}
	rate, ok := c.value("request-rate").(float64)
	if !ok {
		rate = math.Inf(1)
	}
	return load{prompts: c.number("num-prompts"), rate: rate}
}
