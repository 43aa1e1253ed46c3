package nmvllm

import "slices"

// check refuses args that contradict each other, and those that the server would not honour.
func (c *cell) check() error {
	if c.has("tensor-parallel-size") && c.on("use-all-available-gpus") {
		return c.refuse("use-all-available-gpus", "cannot go with a tensor parallel size")
	}
	if err := c.checkWorkload(); err != nil {
		return err
	}
	if err := c.checkLoad(); err != nil {
		return err
	}
	if err := c.checkServer(); err != nil {
		return err
	}
	return c.checkSampling()
}

// refuse returns an error at the line of an arg that the config gives.
func (c *cell) refuse(name, problem string) error {
	s := c.given(name)
	return c.errorf(s.node, "%s: %s", s.key, problem)
}

// missing returns an error at the entry's line, for args that it lacks.
func (c *cell) missing(args string) error {
	return c.errorf(c.node, "this entry's script_args needs %s", args)
}

func (c *cell) checkWorkload() error {
	if c.has("dataset") {
		for _, name := range []string{"input-len", "num-input-tokens", "num-output-tokens"} {
			if c.has(name) {
				return c.refuse(name, "cannot go with a dataset")
			}
		}
		return nil
	}
	input, output := c.lengths()
	switch {
	case input > 0 && output > 0:
		return nil
	case c.script == serving:
		return c.missing("a dataset, or both num-input-tokens and num-output-tokens")
	}
	return c.missing("a dataset, or both input-len and output-len")
}

func (c *cell) checkLoad() error {
	hasPair := c.has("nr-qps-pair")
	hasEither := c.has("num-prompts") || c.has("request-rate")
	hasBoth := c.has("num-prompts") && c.has("request-rate")
	switch {
	case hasPair && hasEither:
		return c.refuse("nr-qps-pair", "cannot go with num-prompts_ or request-rate_")
	case c.script == serving && !hasPair && !hasBoth:
		return c.missing("nr-qps-pair_, or both num-prompts_ and request-rate_")
	}
	return nil
}

func (c *cell) checkServer() error {
	if c.usesRunningServer() {
		if c.text("sparsity") != "" {
			return c.refuse("sparsity", "cannot be applied to the running server at base-url")
		}
		return nil
	}
	if !slices.Contains([]string{"vllm", "openai"}, c.text("backend")) {
		return c.refuse("backend", "only vLLM is started: give the running server's address as base-url")
	}
	thisMachine := []string{"localhost", "127.0.0.1", "0.0.0.0"}
	if c.has("host") && !slices.Contains(thisMachine, c.text("host")) {
		return c.refuse("host", "the server is started on this machine: give a running one's address as base-url")
	}
	return nil
}

func (c *cell) checkSampling() error {
	const needsAPIServer = "needs nm-vllm's own server: run 'inferbench as nm-vllm --api-server'"
	hasAPIServer := c.module == apiServerModule || (c.usesRunningServer() && c.text("backend") == "vllm")
	switch {
	case c.number("best-of") > 1 && !hasAPIServer:
		return c.refuse("best-of", "above 1 "+needsAPIServer)
	case c.script == serving && c.on("use-beam-search") && !hasAPIServer:
		return c.refuse("use-beam-search", needsAPIServer)
	case c.number("n") > 1 && c.module == apiServerModule:
		return c.refuse("n", "above 1 cannot go with --api-server, which gives no token counts")
	}
	return nil
}
