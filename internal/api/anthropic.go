package api

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

var anthropic = Protocol{
	Path:       fixedPath("/v1/messages"),
	Framing:    SSE,
	Prompts:    true,
	Roles:      true,
	Images:     true,
	NeedsModel: true,
	Lists:      true,
	Generates:  true,
	build:      buildAnthropic,
	read:       withErrorCheck(readAnthropic),
	authorize: func(h http.Header, apiKey string) {
		h.Set("Anthropic-Version", "2023-06-01")
		if apiKey != "" {
			h.Set("X-Api-Key", apiKey)
		}
	},
}

func buildAnthropic(o Options, r Request) object {
	var system []string
	messages := []object{}
	for _, m := range r.Messages {
		instructs := m.Role == "system" || m.Role == "developer"
		if instructs && len(m.Images()) == 0 {
			system = append(system, m.Text())
			continue
		}
		messages = append(messages, object{"role": m.Role, "content": m.content("text", anthropicImage)})
	}
	body := object{"model": o.Model, "messages": messages, "stream": o.Stream}
	if system != nil {
		body["system"] = strings.Join(system, "\n\n")
	}
	o.setLimit(body, "max_tokens", r)
	return body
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
