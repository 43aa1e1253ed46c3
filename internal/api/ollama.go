package api

import "github.com/tidwall/gjson"

var ollama = Protocol{
	Path:    fixedPath("/api/chat"),
	Framing: Lines,
	Prompts: true, Roles: true, Images: true, NeedsModel: true, Lists: true, Generates: true,
	read: checked(readOllama),
	build: func(o Options, r Request) object {
		messages := make([]object, len(r.Messages))
		for i, m := range r.Messages {
			messages[i] = ollamaImages(object{"role": m.Role, "content": m.Text()}, m)
		}
		return object{"model": o.Model, "messages": messages, "stream": o.Stream, "options": o.limit(object{}, "num_predict", r)}
	},
}

var ollamaGenerate = Protocol{
	Path:    fixedPath("/api/generate"),
	Framing: Lines,
	Prompts: true, Images: true, NeedsModel: true, Lists: true, Generates: true,
	read: checked(readOllama),
	build: func(o Options, r Request) object {
		body := object{"model": o.Model, "prompt": r.Text(), "stream": o.Stream, "options": o.limit(object{}, "num_predict", r)}
		return ollamaImages(body, r.Messages...)
	},
}

func ollamaImages(into object, from ...Message) object {
	var images []string
	for _, m := range from {
		for _, image := range m.Images() {
			images = append(images, string(image.Base64))
		}
	}
	if images != nil {
		into["images"] = images
	}
	return into
}

func readOllama(r *Reply, message gjson.Result) (err error) {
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
			count(&r.Input, value)
		case "prompt_eval_cached_count":
			count(&r.Cached, value)
		case "eval_count":
			count(&r.Output, value)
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
