package api

import (
	"cmp"

	"github.com/tidwall/gjson"
)

var responses = Protocol{
	Path:        fixedPath("/v1/responses"),
	Framing:     SSE,
	Prompts:     true,
	Roles:       true,
	Images:      true,
	Tools:       true,
	NeedsModel:  true,
	Lists:       true,
	IgnoresEOS:  true,
	Generates:   true,
	build:       buildResponses,
	fields:      responsesFields,
	otherFields: ownFields,
	read:        withErrorCheck(readResponses),
}

func buildResponses(o Options, r Request) object {
	input := []object{}
	for _, m := range r.Messages {
		input = append(input, responsesItems(m)...)
	}
	body := object{"model": o.Model, "input": input, "stream": o.Stream}
	o.setLimit(body, "max_output_tokens", r)
	o.setIgnoreEOS(body, "ignore_eos")
	return body
}

// responsesItems returns a message as items of the input, where each tool call and result is one of its own.
func responsesItems(m Message) []object {
	if result, isResult := m.toolResult(); isResult {
		output := m.content("input_text", responsesImage)
		return []object{{"type": "function_call_output", "call_id": result.ID, "output": output}}
	}
	var items []object
	calls := m.ToolCalls()
	if calls == nil || m.Text() != "" {
		// llama.cpp refuses an assistant's turn that has no type.
		items = append(items,
			object{"type": "message", "role": m.Role, "content": m.content("input_text", responsesImage)})
	}
	for _, call := range calls {
		items = append(items,
			object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Text})
	}
	return items
}

var responsesFields = map[string]fieldWriter{
	"temperature":         at("temperature"),
	"top_p":               at("top_p"),
	"top_logprobs":        at("top_logprobs"),
	"user":                at("user"),
	"parallel_tool_calls": at("parallel_tool_calls"),
	"reasoning_effort":    at("reasoning", "effort"),
	"tools": eachFunction(func(function gjson.Result) object {
		tool := members(function)
		tool["type"] = "function"
		tool["parameters"] = parameters(function)
		return tool
	}),
	"tool_choice": func(body object, choice gjson.Result) {
		body["tool_choice"] = encoded(choice)
		if name := choice.Get("function.name"); name.Exists() {
			body["tool_choice"] = object{"type": "function", "name": name.Str}
		}
	},
	"response_format": func(body object, format gjson.Result) {
		flat := members(format.Get("json_schema"))
		flat["type"] = format.Get("type").Str
		put(body, flat, "text", "format")
	},
}

func responsesImage(image Media) object {
	return object{"type": "input_image", "image_url": image.url(), "detail": "auto"}
}

func readResponses(r *Reply, message gjson.Result) error {
	switch message.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		r.add(TextEvent, message.Get("delta").Str)
	case "response.output_item.added":
		r.addToolName(functionName(message.Get("item")))
	case "response.function_call_arguments.delta":
		r.add(ToolCallEvent, message.Get("delta").Str)
	case "response.audio.delta":
		r.add(AudioEvent, message.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		r.add(ReasoningEvent, message.Get("delta").Str)
	case "response.completed", "response.incomplete", "response.failed": // its output repeats the deltas
		return r.endResponse(message.Get("response"))
	case "": // not streamed
		if !message.Get("output").Exists() {
			return lacks("output", message)
		}
		for _, item := range message.Get("output").ForEach {
			r.readItem(item)
		}
		return r.endResponse(message)
	}
	return nil
}

// functionName returns nothing for an item that is no call of a function.
func functionName(item gjson.Result) string {
	if item.Get("type").Str != "function_call" {
		return ""
	}
	return item.Get("name").Str
}

func (r *Reply) readItem(item gjson.Result) {
	r.addToolName(functionName(item))
	r.add(ToolCallEvent, item.Get("arguments").Str)
	kind := TextEvent
	if item.Get("type").Str == "reasoning" {
		kind = ReasoningEvent
	}
	for _, list := range []string{"summary", "content"} {
		for _, part := range item.Get(list).ForEach {
			r.add(kind, part.Get("text").Str)
			r.add(kind, part.Get("refusal").Str)
		}
	}
}

func (r *Reply) endResponse(response gjson.Result) error {
	if err := reportedError(response.Get("error")); err != nil {
		return err
	}
	status := cmp.Or(response.Get("status").Str, "completed")
	if status != "completed" && status != "incomplete" {
		return ServerError("the response ended with the status " + status)
	}
	r.readUsage(response.Get("usage"), responsesUsage)
	r.Done = true
	return r.finish(cmp.Or(response.Get("incomplete_details.reason").Str, status))
}
