package api

import "github.com/tidwall/gjson"

var tgi = Protocol{
	Path:      Options.generatePath,
	Framing:   SSE,
	Prompts:   true,
	Generates: true,
	fields: map[string]fieldWriter{
		"top_k":              at("parameters", "top_k"),
		"seed":               at("parameters", "seed"),
		"stop":               asList("parameters", "stop"),
		"repetition_penalty": at("parameters", "repetition_penalty"),
		"frequency_penalty":  at("parameters", "frequency_penalty"),
		"temperature": func(body object, temperature gjson.Result) {
			if temperature.Num > 0 { // It refuses 0, and is greedy where none is given.
				put(body, encoded(temperature), "parameters", "temperature")
			}
		},
	},
	read: withErrorCheck(readTGI),
	build: func(o Options, r Request) object {
		// Without the details there is no count and no finish reason.
		parameters := object{"details": true}
		o.setLimit(parameters, "max_new_tokens", r)
		return object{"inputs": r.Text(), "parameters": parameters}
	},
}

func readTGI(r *Reply, message gjson.Result) error {
	if message.IsArray() { // a whole reply may come as a list of one
		message = message.Get("0")
	}
	var token, whole, details gjson.Result
	for key, value := range message.ForEach {
		switch key.Str {
		case "token":
			token = value
		case "generated_text":
			whole = value
		case "details":
			details = value
		}
	}
	if token.IsObject() {
		// A special token, such as the end of the text, is counted but is no part of the text.
		if !token.Get("special").Bool() && !token.Get("special_token").Bool() {
			r.add(TextEvent, token.Get("text").Str)
		}
		if len(r.Events) == 0 {
			r.addEmpty()
		}
		r.streamed++
	} else if r.streamed == 0 { // after a stream, the whole text only repeats the tokens
		r.add(TextEvent, whole.Str)
	}
	reason := details.Get("finish_reason").Str
	r.Done = whole.Type == gjson.String || reason != ""
	readCount(&r.Input, details.Get("input_length"))
	readCount(&r.Output, details.Get("generated_tokens"))
	if r.Done && r.countsOneTooMany(message, token) {
		r.Output--
	}
	return r.finish(reason)
}

// countsOneTooMany recognises the last message of a stream from DJL's asynchronous handler, which adds one to vLLM's
// count. Its messages have an index, as TGI's do, but its tokens never say whether they are special.
func (r *Reply) countsOneTooMany(message, token gjson.Result) bool {
	if !token.IsObject() || token.Get("special").Exists() || r.Output <= r.streamed {
		return false
	}
	return message.Get("index").Exists() || r.Output == r.streamed+1
}
