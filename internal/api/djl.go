package api

// djl is DJL Serving's schema for continuous batching: TGI's messages, one a line.
var djl = Protocol{
	Path:    fixedPath("/invocations"),
	Framing: Lines,
	Prompts: true, IgnoresEOS: true, Generates: true,
	read: checked(readTGI),
	build: func(o Options, r Request) object {
		parameters := o.wholeLength(o.limit(object{"details": true}, "max_new_tokens", r), "ignore_eos_token")
		return object{"inputs": r.Text(), "parameters": parameters, "stream": o.Stream}
	},
}
