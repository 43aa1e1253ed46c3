package api

import "github.com/tidwall/gjson"

var ollama = Protocol{
	Path:       fixedPath("/api/chat"),
	Framing:    Lines,
	Prompts:    true,
	Roles:      true,
	Images:     true,
	Tools:      true,
	NeedsModel: true,
	Lists:      true,
	Generates:  true,
	fields:     ollamaFields(at("tools")),
	read:       withErrorCheck(readOllama),
	build: func(o Options, r Request) object {
		messages := make([]object, len(r.Messages))
		for i, m := range r.Messages {
			messages[i] = ollamaMessage(m)
		}
		body := ollamaBody(o, r)
		body["messages"] = messages
		return body
	},
}

var ollamaGenerate = Protocol{
	Path:       fixedPath("/api/generate"),
	Framing:    Lines,
	Prompts:    true,
	Images:     true,
	NeedsModel: true,
	Lists:      true,
	Generates:  true,
	fields:     ollamaFields(nil),
	read:       withErrorCheck(readOllama),
	build: func(o Options, r Request) object {
		body := ollamaBody(o, r)
		body["prompt"] = r.Text()
		addOllamaImages(body, r.Messages...)
		return body
	},
}

func ollamaMessage(m Message) object {
	message := object{"role": m.Role, "content": m.Text()}
	addOllamaImages(message, m)
	if result, isResult := m.toolResult(); isResult && result.Name != "" {
		message["tool_name"] = result.Name
	}
	var calls []object
	for _, call := range m.ToolCalls() {
		calls = append(calls, object{"function": object{"name": call.Name, "arguments": arguments(call)}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

func ollamaFields(tools fieldWriter) map[string]fieldWriter {
	return map[string]fieldWriter{
		"tools":              tools,
		"response_format":    schemaAt("format"),
		"temperature":        at("options", "temperature"),
		"top_p":              at("options", "top_p"),
		"top_k":              at("options", "top_k"),
		"min_p":              at("options", "min_p"),
		"seed":               at("options", "seed"),
		"stop":               asList("options", "stop"),
		"presence_penalty":   at("options", "presence_penalty"),
		"frequency_penalty":  at("options", "frequency_penalty"),
		"repetition_penalty": at("options", "repeat_penalty"),
	}
}

func ollamaBody(o Options, r Request) object {
	options := object{}
	o.setLimit(options, "num_predict", r)
	return object{"model": o.Model, "stream": o.Stream, "options": options}
}

func addOllamaImages(into object, from ...Message) {
	var images []string
	for _, m := range from {
		for _, image := range m.Images() {
			images = append(images, string(image.Base64))
		}
	}
	if images != nil {
		into["images"] = images
	}
}

func readOllama(r *Reply, message gjson.Result) error {
	var err error
	for key, value := range message.ForEach {
		switch key.Str {
		case "message":
			r.readOllamaTurn(value)
		case "response":
			r.add(TextEvent, value.Str)
		case "thinking":
			r.add(ReasoningEvent, value.Str)
		case "done":
			r.Done = value.Bool()
		case "done_reason":
			err = r.finish(value.Str)
		case "prompt_eval_count":
			readCount(&r.Input, value)
		case "prompt_eval_cached_count":
			readCount(&r.Cached, value)
		case "eval_count":
			readCount(&r.Output, value)
		}
	}
	return err
}

func (r *Reply) readOllamaTurn(turn gjson.Result) {
	for key, value := range turn.ForEach {
		switch key.Str {
		case "content":
			r.add(TextEvent, value.Str)
		case "thinking":
			r.add(ReasoningEvent, value.Str)
		case "tool_calls":
			for _, call := range value.ForEach {
				r.addToolName(call.Get("function.name").Str)
				r.add(ToolCallEvent, call.Get("function.arguments").Raw)
			}
		}
	}
}
