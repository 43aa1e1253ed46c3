package api

import "github.com/tidwall/gjson"

var ollama = Protocol{
	Path:       fixedPath("/api/chat"),
	Framing:    Lines,
	Prompts:    true,
	Roles:      true,
	Images:     true,
	NeedsModel: true,
	Lists:      true,
	Generates:  true,
	read:       withErrorCheck(readOllama),
	build: func(o Options, r Request) object {
		messages := make([]object, len(r.Messages))
		for i, m := range r.Messages {
			messages[i] = object{"role": m.Role, "content": m.Text()}
			addOllamaImages(messages[i], m)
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
	read:       withErrorCheck(readOllama),
	build: func(o Options, r Request) object {
		body := ollamaBody(o, r)
		body["prompt"] = r.Text()
		addOllamaImages(body, r.Messages...)
		return body
	},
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
