package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var anthropic = Protocol{
	Path:        fixedPath("/v1/messages"),
	Framing:     SSE,
	Prompts:     true,
	Roles:       true,
	Images:      true,
	Tools:       true,
	CacheMarks:  true,
	NeedsModel:  true,
	Lists:       true,
	Generates:   true,
	build:       buildAnthropic,
	fields:      anthropicFields,
	otherFields: ownFields,
	read:        withErrorCheck(readAnthropic),
	authorize: func(h http.Header, apiKey string) {
		h.Set("Anthropic-Version", "2023-06-01")
		if apiKey != "" {
			h.Set("X-Api-Key", apiKey)
		}
	},
}

func buildAnthropic(o Options, r Request) object {
	var system []Message
	messages := []object{}
	for _, m := range r.Messages {
		instructs := m.Role == "system" || m.Role == "developer"
		if instructs && len(m.Images()) == 0 {
			system = append(system, m)
			continue
		}
		messages = append(messages, anthropicMessage(m))
	}
	body := object{"model": o.Model, "messages": messages, "stream": o.Stream}
	if system != nil {
		body["system"] = anthropicSystem(system)
	}
	o.setLimit(body, "max_tokens", r)
	return body
}

// anthropicSystem returns the system prompt as one text, unless it needs blocks.
func anthropicSystem(messages []Message) any {
	var texts []string
	var blocks []object
	for _, m := range messages {
		texts = append(texts, m.Text())
		blocks = append(blocks, anthropicBlocks(m)...)
	}
	if slices.ContainsFunc(messages, needsBlocks) {
		return blocks
	}
	return strings.Join(texts, "\n\n")
}

// anthropicMessage makes a user's message of each tool result. The server joins messages of one role in a row.
func anthropicMessage(m Message) object {
	if _, isResult := m.toolResult(); isResult {
		return object{"role": "user", "content": anthropicBlocks(m)}
	}
	if needsBlocks(m) {
		return object{"role": m.Role, "content": anthropicBlocks(m)}
	}
	return object{"role": m.Role, "content": m.Text()}
}

// needsBlocks reports whether a message is more than one plain text. Several texts stay apart whether or not they are
// marked, since the cache finds a prefix only at the end of a block, and a later request moves the mark on.
func needsBlocks(m Message) bool {
	special := func(part Part) bool { return part.Kind != TextPart || part.CacheMark != "" }
	return len(m.Parts) > 1 || slices.ContainsFunc(m.Parts, special)
}

func anthropicBlocks(m Message) []object {
	var blocks []object
	for _, part := range m.Parts {
		var block object
		switch {
		case part.Kind == ImagePart:
			block = anthropicImage(part.Media)
		case part.Kind == ToolCallPart:
			block = object{"type": "tool_use", "id": part.ID, "name": part.Name, "input": arguments(part)}
		case part.Kind == ToolResultPart:
			block = object{"type": "tool_result", "tool_use_id": part.ID, "content": part.Text}
		case part.Text == "": // An empty block is refused.
			continue
		default:
			block = object{"type": "text", "text": part.Text}
		}
		if part.CacheMark != "" {
			block["cache_control"] = json.RawMessage(part.CacheMark)
		}
		blocks = append(blocks, block)
	}
	return blocks
}

var anthropicFields = map[string]fieldWriter{
	"temperature": at("temperature"),
	"top_p":       at("top_p"),
	"top_k":       at("top_k"),
	"stop":        asList("stop_sequences"),
	"tools": eachFunction(func(function gjson.Result) object {
		tool := members(function)
		delete(tool, "parameters")
		tool["input_schema"] = parameters(function)
		return tool
	}),
	"tool_choice": func(body object, choice gjson.Result) {
		name := choice.Get("function.name")
		switch {
		case name.Exists():
			body["tool_choice"] = object{"type": "tool", "name": name.Str}
		case choice.Str == "required":
			body["tool_choice"] = object{"type": "any"}
		case choice.IsObject():
			body["tool_choice"] = encoded(choice)
		default:
			body["tool_choice"] = object{"type": choice.Str}
		}
	},
	"response_format": func(body object, format gjson.Result) {
		if schema := formatSchema(format); schema != nil {
			put(body, object{"type": "json_schema", "schema": schema}, "output_config", "format")
		}
	},
}

func anthropicImage(image Media) object {
	source := object{"type": "base64", "media_type": image.MIME, "data": string(image.Base64)}
	return object{"type": "image", "source": source}
}

func readAnthropic(r *Reply, message gjson.Result) error {
	switch message.Get("type").Str {
	case "content_block_delta":
		r.readBlock(message.Get("delta"))
	case "content_block_start":
		r.readBlock(message.Get("content_block"))
	case "message_start": // its output count is a placeholder
		r.readPromptParts(message.Get("message.usage"))
	case "message_delta":
		return r.endMessage(message.Get("usage"), message.Get("delta.stop_reason"))
	case "message_stop":
		r.Done = true
	case "message": // not streamed
		for _, block := range message.Get("content").ForEach {
			r.readBlock(block)
			r.add(ToolCallEvent, block.Get("input").Raw)
		}
		r.Done = true
		return r.endMessage(message.Get("usage"), message.Get("stop_reason"))
	}
	return nil
}

func (r *Reply) readBlock(block gjson.Result) {
	for key, value := range block.ForEach {
		switch key.Str {
		case "text":
			r.add(TextEvent, value.Str)
		case "name":
			r.addToolName(value.Str)
		case "partial_json":
			r.add(ToolCallEvent, value.Str)
		case "thinking":
			r.add(ReasoningEvent, value.Str)
		}
	}
}

func (r *Reply) endMessage(usage, reason gjson.Result) error {
	r.readPromptParts(usage)
	readCount(&r.Output, usage.Get("output_tokens"))
	readCount(&r.Reasoning, usage.Get("output_tokens_details.thinking_tokens"))
	return r.finish(reason.Str)
}

// readPromptParts adds up the prompt's three parts: the tokens read from the cache, those written to it, and the
// rest, which is all that input_tokens counts. A later event may restate any of them.
func (r *Reply) readPromptParts(usage gjson.Result) {
	fresh := usage.Get("input_tokens")
	read := usage.Get("cache_read_input_tokens")
	written := usage.Get("cache_creation_input_tokens")
	if fresh.Num <= 0 && read.Num <= 0 && written.Num <= 0 {
		return // absent, or a placeholder
	}
	readCount(&r.fresh, fresh)
	readCount(&r.Cached, read)
	readCount(&r.newCache, written)
	total := r.fresh + max(r.Cached, 0) + r.newCache
	if total > 0 {
		r.Input = total
	}
}
