package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

var chat = Protocol{
	Path:        fixedPath("/v1/chat/completions"),
	Framing:     SSE,
	Prompts:     true,
	Roles:       true,
	Images:      true,
	Audio:       true,
	Tools:       true,
	RawChat:     true,
	NeedsModel:  true,
	Lists:       true,
	IgnoresEOS:  true,
	Generates:   true,
	read:        readOpenAI,
	otherFields: allFields,
	build: func(o Options, r Request) object {
		// Ollama knows only the first name of the limit, and OpenAI's reasoning models only the second.
		body := openAIBody(o, r, "max_tokens", "max_completion_tokens")
		messages := make([]object, len(r.Messages))
		for i, m := range r.Messages {
			messages[i] = chatMessage(m)
		}
		body["messages"] = messages
		return body
	},
}

var completions = Protocol{
	Path:        fixedPath("/v1/completions"),
	Framing:     SSE,
	Prompts:     true,
	NeedsModel:  true,
	Lists:       true,
	IgnoresEOS:  true,
	Generates:   true,
	read:        readOpenAI,
	fields:      map[string]fieldWriter{"tools": nil, "tool_choice": nil, "parallel_tool_calls": nil},
	otherFields: allFields,
	build: func(o Options, r Request) object {
		body := openAIBody(o, r, "max_tokens")
		body["prompt"] = r.Text()
		return body
	},
}

func chatMessage(m Message) object {
	if m.Raw == nil {
		return chatMessageOfParts(m)
	}
	images := m.Images()
	if len(images)+len(m.Sounds()) == 0 {
		return m.Raw
	}
	// Other requests share the raw message, so the images are added to a copy.
	parts, _ := m.Raw["content"].([]any)
	parts = slices.Clone(parts)
	if text, _ := m.Raw["content"].(string); text != "" {
		parts = append(parts, object{"type": "text", "text": text})
	}
	for _, image := range images {
		parts = append(parts, chatImage(image))
	}
	for _, sound := range m.Sounds() {
		parts = append(parts, chatSound(sound))
	}
	message := maps.Clone(m.Raw)
	message["content"] = parts
	return message
}

func chatMessageOfParts(m Message) object {
	message := object{"role": m.Role, "content": m.content("text", chatImage)}
	if result, isResult := m.toolResult(); isResult {
		message["tool_call_id"] = result.ID
	}
	var calls []object
	for _, call := range m.ToolCalls() {
		function := object{"name": call.Name, "arguments": call.Text}
		calls = append(calls, object{"id": call.ID, "type": "function", "function": function})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

func chatImage(image Media) object {
	return object{"type": "image_url", "image_url": object{"url": image.url()}}
}

func openAIBody(o Options, r Request, lengthFields ...string) object {
	body := object{"model": o.Model, "stream": o.Stream}
	for _, field := range lengthFields {
		o.setLimit(body, field, r)
	}
	if o.Stream {
		body["stream_options"] = object{"include_usage": true}
	}
	o.setIgnoreEOS(body, "ignore_eos")
	return body
}

// readOpenAI reads a chunk or a whole reply, of chat or completions, in one pass.
func readOpenAI(r *Reply, data string) error {
	var err error
	for key, value := range gjson.Parse(data).ForEach {
		switch key.Str {
		case "choices":
			for _, choice := range value.ForEach {
				choiceErr := r.readChoice(choice)
				err = cmp.Or(err, choiceErr)
			}
		case "usage":
			r.readUsage(value, chatUsage)
		case "x_groq":
			r.readUsage(value.Get("usage"), chatUsage)
		case "timings": // llama.cpp
			if r.Cached == Unknown {
				readCount(&r.Cached, value.Get("cache_n"))
			}
			r.readDrafts(value)
		case "metrics": // vLLM
			r.readDrafts(value.Get("speculative_decoding"))
		case "sglext":
			r.readDrafts(value.Get("spec_tokens_details"))
		case "error":
			if reported := reportedError(value); reported != nil {
				err = reported // it says more than a finish reason does
			}
		case "object":
			if value.Str == "error" { // older vLLM
				err = ServerError(Explain(data))
			}
		}
	}
	return err
}

func (r *Reply) readDelta(delta gjson.Result) {
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content", "refusal":
			r.add(TextEvent, value.Str)
			if value.IsArray() {
				for _, part := range value.ForEach {
					r.add(TextEvent, part.Get("text").Str)
					r.add(ReasoningEvent, part.Get("thinking.0.text").Str)
				}
			}
		case "reasoning", "reasoning_content": // a server may send the same text under both
			if !r.has(ReasoningEvent) {
				r.add(ReasoningEvent, value.Str)
			}
		case "tool_calls":
			for _, call := range value.ForEach {
				r.readToolCall(call)
			}
		case "audio":
			r.add(AudioEvent, value.Get("data").Str)
		}
	}
}

func (r *Reply) readToolCall(call gjson.Result) {
	first := len(r.Events)
	r.addToolName(call.Get("function.name").Str)
	arguments := call.Get("function.arguments")
	if arguments.IsObject() { // Some servers do not put them in a string.
		r.add(ToolCallEvent, arguments.Raw)
	} else {
		r.add(ToolCallEvent, arguments.Str)
	}
	index := uint8(call.Get("index").Uint())
	for i := first; i < len(r.Events); i++ {
		r.Events[i].Call = index
	}
}
