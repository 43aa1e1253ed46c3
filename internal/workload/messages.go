package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

var shareGPTRoles = map[string]string{
	"human":   "user",
	"gpt":     "assistant",
	"chatgpt": "assistant",
	"bing":    "assistant",
	"bard":    "assistant",
}

// messages reads a list in the form of ShareGPT, OpenAI's chat, Responses or Anthropic, for the cell's protocol.
func (r *row) messages(list gjson.Result) ([]api.Message, error) {
	var all []api.Message
	for _, value := range list.ForEach {
		messages, err := r.message(value)
		if err != nil {
			return nil, err
		}
		all = append(all, messages...)
	}
	for i := range all {
		all[i].Parts = r.sendable(all[i].Parts)
	}
	return all, nil
}

// message returns several where one of Anthropic's holds tools' results, since each of those is a message here.
func (r *row) message(value gjson.Result) ([]api.Message, error) {
	if value.Type == gjson.Number {
		return nil, errors.New("the prompt is a list of token ids, which are not read: give its text or its length")
	}
	if value.Type == gjson.String {
		return nil, errors.New("the prompt is a list of texts, and not of messages: give each text a row of its own")
	}
	c := columnsOf(value.Raw)
	if from := c.find("from"); from.Exists() {
		speaker := strings.ToLower(strings.TrimSpace(from.Str))
		role := cmp.Or(shareGPTRoles[speaker], speaker)
		return []api.Message{api.TextMessage(role, c.text("value", "content", "text"))}, nil
	}
	switch c.find("type").Str { // the items of Responses that have no role
	case "function_call":
		return []api.Message{{Role: "assistant", Parts: []api.Part{toolCall(c.find("call_id"), value)}}}, nil
	case "function_call_output":
		return []api.Message{api.ToolResultMessage(api.Part{ID: c.find("call_id").Str}, textOf(c.find("output")))}, nil
	case "reasoning":
		r.drop("reasoning in messages")
		return nil, nil
	}
	content := c.find("content")
	m := api.TextMessage(strings.ToLower(c.find("role").Str), textOf(content))
	if m.Role == "" {
		return nil, errors.New(`a message has no role: it should be like {"role": "user", "content": "…"}`)
	}
	if m.Role == "user" && !content.Exists() {
		return nil, errors.New(`a message of the user's has no content: it should be like {"content": "…"}`)
	}
	if content.Type == gjson.String && len(c.names) == 2 {
		return []api.Message{m}, nil
	}
	if m.Role == "tool" {
		m = api.ToolResultMessage(api.Part{ID: c.find("tool_call_id").Str, Name: c.find("name").Str}, m.Text())
	}
	for _, call := range c.find("tool_calls").Array() {
		m.Parts = append(m.Parts, toolCall(call.Get("id"), call.Get("function")))
	}
	if r.spec.protocol().RawChat && !isForeign(content) {
		// A message with more than a role and a text is sent as it is. Its parts serve to count its tokens.
		err := json.Unmarshal([]byte(value.Raw), &m.Raw)
		return []api.Message{m}, err
	}
	for _, name := range c.unread() {
		r.drop(name + " in messages")
	}
	return r.withBlocks(m, content), nil
}

// foreignBlocks are the kinds of content that OpenAI's chat does not know.
var foreignBlocks = []string{
	"tool_use", "tool_result", "thinking", "redacted_thinking", "input_text", "output_text", "input_image",
}

func isForeign(content gjson.Result) bool {
	return slices.ContainsFunc(content.Array(), func(block gjson.Result) bool {
		return slices.Contains(foreignBlocks, block.Get("type").Str) || block.Get("source").Exists()
	})
}

// withBlocks adds to a message what its content holds beside text.
func (r *row) withBlocks(m api.Message, content gjson.Result) []api.Message {
	if !content.IsArray() {
		return []api.Message{m}
	}
	inOrder := r.spec.protocol().CacheMarks && m.Role != "tool"
	if m.Role == "tool" {
		m.Parts[0].CacheMark = r.cacheMark(lastCacheMark(content))
	}
	var results []api.Message
	var parts []api.Part
	for _, block := range content.ForEach {
		kind := block.Get("type").Str
		image, isImage := inlineImage(block)
		mark := r.cacheMark(markOf(block))
		switch {
		case kind == "tool_use":
			call := toolCall(block.Get("id"), block)
			call.CacheMark = mark
			parts = append(parts, call)
		case kind == "tool_result":
			result := api.ToolResultMessage(api.Part{ID: block.Get("tool_use_id").Str}, textOf(block.Get("content")))
			result.Parts[0].CacheMark = mark
			results = append(results, result)
		case isImage:
			parts = append(parts, api.Part{Kind: api.ImagePart, Media: image, CacheMark: mark})
		case !block.Get("text").Exists():
			r.drop(kind + " in messages")
			r.dropCacheMark(mark)
		case block.Get("text").Str == "":
			r.dropCacheMark(mark)
		case inOrder:
			parts = append(parts, api.Part{Kind: api.TextPart, Text: block.Get("text").Str, CacheMark: mark})
		}
	}
	if results != nil && parts == nil && len(m.Parts) == 1 && m.Text() == "" {
		return results
	}
	if inOrder && parts != nil {
		m.Parts = append(parts, m.Parts[1:]...) // The first was all the texts, joined.
	} else {
		m.Parts = append(m.Parts, parts...)
	}
	return append(results, m)
}

func toolCall(id, function gjson.Result) api.Part {
	arguments := columnsOf(function.Raw).find("arguments", "input")
	return api.Part{Kind: api.ToolCallPart, ID: id.Str, Name: function.Get("name").Str, Text: arguments.String()}
}

// textOf returns the text of a content that is one, or a list of blocks.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text strings.Builder
	for _, block := range content.ForEach {
		text.WriteString(block.Get("text").Str)
	}
	return text.String()
}

// dataURL admits only what can stand in JSON as it is, since an image does not pass through the encoder.
var dataURL = regexp.MustCompile(`^data:(image/[\w.+-]+);base64,([A-Za-z0-9+/]+=*)$`)

// inlineImage returns the image of a block that holds one, and not only its address.
func inlineImage(block gjson.Result) (api.Media, bool) {
	url := cmp.Or(block.Get("image_url.url").Str, block.Get("image_url").Str)
	if source := block.Get("source"); source.Exists() {
		url = "data:" + source.Get("media_type").Str + ";base64," + source.Get("data").Str
	}
	match := dataURL.FindStringSubmatch(url)
	if match == nil {
		return api.Media{}, false
	}
	return api.Media{MIME: match[1], Base64: []byte(match[2])}, true
}

// sendable returns the parts that the protocol takes. For one with no tools, a tool's result is plain text.
func (r *row) sendable(parts []api.Part) []api.Part {
	protocol := r.spec.protocol()
	var kept []api.Part
	for _, part := range parts {
		switch {
		case part.Kind == api.ImagePart && !protocol.Images:
			r.drop("images in messages")
		case part.Kind == api.ToolCallPart && !protocol.Tools:
			r.drop("tool calls in messages")
		case part.Kind == api.ToolResultPart && !protocol.Tools:
			kept = append(kept, api.Part{Kind: api.TextPart, Text: part.Text})
		default:
			kept = append(kept, part)
		}
	}
	return kept
}
