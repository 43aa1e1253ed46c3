package api

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// bedrock is Amazon Bedrock's Converse and ConverseStream.
var bedrock = Protocol{
	Path: func(o Options) string {
		if o.Stream {
			return "/model/" + escapeSegment(o.Model) + "/converse-stream"
		}
		return "/model/" + escapeSegment(o.Model) + "/converse"
	},
	Framing:    AWSEvents,
	Service:    Bedrock,
	Prompts:    true,
	Roles:      true,
	Images:     true,
	Tools:      true,
	NeedsModel: true,
	Generates:  true,
	build:      buildConverse,
	fields:     converseFields,
	read:       withErrorCheck(readConverse),
}

func buildConverse(o Options, r Request) object {
	system, turns := alternate(r.Messages)
	messages := make([]object, len(turns))
	for i, turn := range turns {
		blocks := make([]object, len(turn.Parts))
		for j, part := range turn.Parts {
			blocks[j] = converseBlock(part)
		}
		messages[i] = object{"role": turn.Role, "content": blocks}
	}
	config := object{}
	o.setLimit(config, "maxTokens", r)
	body := object{"messages": messages, "inferenceConfig": config}
	if system != nil {
		body["system"] = textBlocks(system)
	}
	return body
}

func converseBlock(part Part) object {
	switch part.Kind {
	case ImagePart:
		format := strings.TrimPrefix(part.Media.MIME, "image/")
		return object{"image": object{"format": format, "source": object{"bytes": string(part.Media.Base64)}}}
	case ToolCallPart:
		return object{"toolUse": object{"toolUseId": part.ID, "name": part.Name, "input": arguments(part)}}
	case ToolResultPart:
		return object{"toolResult": object{"toolUseId": part.ID, "content": textBlocks([]string{part.Text})}}
	}
	return object{"text": part.Text}
}

var converseFields = map[string]fieldWriter{
	"temperature":      at("inferenceConfig", "temperature"),
	"top_p":            at("inferenceConfig", "topP"),
	"stop":             asList("inferenceConfig", "stopSequences"),
	"reasoning_effort": at("outputConfig", "effort"),
	"tools": func(body object, tools gjson.Result) {
		if !tools.Get("0").Exists() {
			return // An empty list is refused.
		}
		eachFunction(converseTool)(body, tools)
		put(body, body["tools"], "toolConfig", "tools")
		delete(body, "tools")
	},
	"tool_choice": func(body object, choice gjson.Result) {
		name := choice.Get("function.name")
		switch {
		case name.Exists():
			put(body, name.Str, "toolConfig", "toolChoice", "tool", "name")
		case choice.Str == "required":
			put(body, object{}, "toolConfig", "toolChoice", "any")
		case choice.IsObject():
			put(body, encoded(choice), "toolConfig", "toolChoice")
		default: // Converse has no "none", and says so.
			put(body, object{}, "toolConfig", "toolChoice", choice.Str)
		}
	},
	"response_format": func(body object, format gjson.Result) {
		schema := formatSchema(format)
		if schema == nil {
			return
		}
		definition := object{"schema": string(schema)}
		if name := format.Get("json_schema.name").Str; name != "" {
			definition["name"] = name
		}
		structure := object{"jsonSchema": definition}
		put(body, object{"type": "json_schema", "structure": structure}, "outputConfig", "textFormat")
	},
}

func converseTool(function gjson.Result) object {
	spec := members(function)
	delete(spec, "parameters")
	if function.Get("description").Str == "" {
		delete(spec, "description") // An empty one is refused.
	}
	spec["inputSchema"] = object{"json": parameters(function)}
	return object{"toolSpec": spec}
}

// ConverseMessage returns the message in an event of ConverseStream, or nil for an event that says nothing to us.
// It cuts the payload's padding off in place. That has a random length, so with it no message would fit a stencil.
func ConverseMessage(eventType string, payload []byte) []byte {
	switch eventType {
	case "contentBlockDelta", "contentBlockStart", "messageStop", "metadata":
	default:
		return nil
	}
	const padding = `,"p":"`
	// It is sought from the end, which costs less. Its letters hold no quote.
	open, endsInString := bytes.CutSuffix(payload, []byte(`"}`))
	before, padded := bytes.CutSuffix(open[:bytes.LastIndexByte(open, '"')+1], []byte(padding))
	if endsInString && padded {
		return append(before, '}')
	}
	return payload
}

// readConverse reads an event or a whole reply. It never reports the last message: usage follows the reason to stop,
// and an exception may follow both, so a stream is read to its end.
func readConverse(r *Reply, message gjson.Result) error {
	var reason string
	for key, value := range message.ForEach {
		switch key.Str {
		case "delta", "start":
			r.readConverseBlock(value)
		case "output":
			for _, block := range value.Get("message.content").ForEach {
				r.readConverseBlock(block)
			}
		case "usage":
			r.readConverseUsage(value)
		case "stopReason":
			reason = value.Str
		}
	}
	return r.finish(reason)
}

func (r *Reply) readConverseBlock(block gjson.Result) {
	for key, value := range block.ForEach {
		switch key.Str {
		case "text":
			r.add(TextEvent, value.Str)
		case "reasoningContent":
			r.add(ReasoningEvent, value.Get("text").Str)
			r.add(ReasoningEvent, value.Get("reasoningText.text").Str)
		case "toolUse":
			r.addToolName(value.Get("name").Str)
			// The input is a piece of text in a stream, and an object in a whole reply.
			r.add(ToolCallEvent, value.Get("input").String())
		}
	}
}

// readConverseUsage takes the prompt's length from the total, because models differ in whether inputTokens includes
// the cached tokens.
func (r *Reply) readConverseUsage(usage gjson.Result) {
	readCount(&r.Output, usage.Get("outputTokens"))
	readCount(&r.Cached, usage.Get("cacheReadInputTokens"))
	fresh := firstCount(usage, "inputTokens")
	total := firstCount(usage, "totalTokens")
	switch {
	case r.Output != Unknown && total >= r.Output+max(0, fresh):
		r.Input = total - r.Output
	case fresh != Unknown:
		r.Input = fresh + max(0, r.Cached) + max(0, firstCount(usage, "cacheWriteInputTokens"))
	}
}
