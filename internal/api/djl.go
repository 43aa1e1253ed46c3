package api

// djl is DJL Serving's schema for continuous batching: TGI's messages, one a line.
var djl = Protocol{
	Path:       fixedPath("/invocations"),
	Framing:    Lines,
	Prompts:    true,
	IgnoresEOS: true,
	Generates:  true,
	read:       withErrorCheck(readTGI),
	build: func(o Options, r Request) object {
		parameters := object{"details": true}
		o.setLimit(parameters, "max_new_tokens", r)
		o.setIgnoreEOS(parameters, "ignore_eos_token")
		return object{"inputs": r.Text(), "parameters": parameters, "stream": o.Stream}
	},
}
