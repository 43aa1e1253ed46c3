package api

import "github.com/tidwall/gjson"

var llamaCpp = Protocol{
	Path:       fixedPath("/completion"),
	Framing:    SSE,
	Prompts:    true,
	Lists:      true,
	IgnoresEOS: true,
	Generates:  true,
	fields: map[string]fieldWriter{
		"response_format":    schemaAt("json_schema"),
		"temperature":        at("temperature"),
		"top_p":              at("top_p"),
		"top_k":              at("top_k"),
		"min_p":              at("min_p"),
		"seed":               at("seed"),
		"stop":               asList("stop"),
		"presence_penalty":   at("presence_penalty"),
		"frequency_penalty":  at("frequency_penalty"),
		"repetition_penalty": at("repeat_penalty"),
	},
	otherFields: ownFields,
	build: func(o Options, r Request) object {
		body := object{"prompt": r.Text(), "stream": o.Stream}
		if o.Model != "" { // only a server of several models needs it
			body["model"] = o.Model
		}
		o.setLimit(body, "n_predict", r)
		o.setIgnoreEOS(body, "ignore_eos")
		return body
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		var err error
		for key, value := range message.ForEach {
			switch key.Str {
			case "content":
				r.add(TextEvent, value.Str)
			case "stop":
				r.Done = value.Bool()
			case "stop_type":
				if value.Str != "none" {
					err = r.finish(value.Str)
				}
			case "tokens_evaluated":
				readCount(&r.Input, value)
			case "tokens_predicted":
				readCount(&r.Output, value)
			case "timings": // tokens_cached is what the slot holds afterwards, not what it reused
				readCount(&r.Cached, value.Get("cache_n"))
				r.readDrafts(value)
			}
		}
		return err
	}),
}
