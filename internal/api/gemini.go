package api

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// gemini is generateContent and its stream, of the Gemini API and of Vertex AI.
var gemini = Protocol{
	Path: func(o Options) string {
		model := "/models/" + escapeSegment(strings.TrimPrefix(o.Model, "models/"))
		if o.Stream {
			return model + ":streamGenerateContent?alt=sse"
		}
		return model + ":generateContent"
	},
	Framing:    LooseSSE, // An error in mid-stream may come without "data:".
	Service:    Gemini,
	Prompts:    true,
	Roles:      true,
	Images:     true,
	Tools:      true,
	NeedsModel: true,
	Generates:  true,
	build:      buildGemini,
	fields:     geminiFields,
	read:       readGemini,
	authorize: func(h http.Header, apiKey string) {
		if apiKey != "" {
			h.Set("X-Goog-Api-Key", apiKey)
		}
	},
}

// noThoughtSignature is Google's value for a call that has lost the model's signature, or never had one.
// Its newer models refuse a call with none.
const noThoughtSignature = "skip_thought_signature_validator"

func buildGemini(o Options, r Request) object {
	system, turns := alternate(r.Messages)
	toolNames := map[string]string{} // by the call's id: a result must name its tool, and OpenAI's need not
	contents := make([]object, len(turns))
	for i, turn := range turns {
		parts := make([]object, len(turn.Parts))
		for j, part := range turn.Parts {
			if part.Kind == ToolCallPart {
				toolNames[part.ID] = part.Name
			}
			part.Name = cmp.Or(part.Name, toolNames[part.ID])
			parts[j] = geminiPart(part)
		}
		contents[i] = object{"role": turn.Role, "parts": parts}
		if turn.Role == "assistant" {
			contents[i]["role"] = "model"
		}
	}
	config := object{}
	o.setLimit(config, "maxOutputTokens", r)
	body := object{"contents": contents, "generationConfig": config}
	if system != nil {
		body["systemInstruction"] = object{"role": "user", "parts": textBlocks(system)}
	}
	return body
}

func geminiPart(part Part) object {
	switch part.Kind {
	case ImagePart, AudioPart:
		return object{"inlineData": object{"mimeType": part.Media.MIME, "data": string(part.Media.Base64)}}
	case ToolCallPart:
		call := object{"name": part.Name, "args": arguments(part)}
		return object{"functionCall": call, "thoughtSignature": noThoughtSignature}
	case ToolResultPart:
		return object{"functionResponse": object{"name": part.Name, "response": object{"output": part.Text}}}
	}
	return object{"text": part.Text}
}

var geminiFields = map[string]fieldWriter{
	"temperature":       at("generationConfig", "temperature"),
	"top_p":             at("generationConfig", "topP"),
	"top_k":             at("generationConfig", "topK"),
	"seed":              at("generationConfig", "seed"),
	"presence_penalty":  at("generationConfig", "presencePenalty"),
	"frequency_penalty": at("generationConfig", "frequencyPenalty"),
	"stop":              asList("generationConfig", "stopSequences"),
	"tools":             writeGeminiTools,
	"tool_choice": func(body object, choice gjson.Result) {
		config := object{"mode": strings.ToUpper(choice.Str)}
		name := choice.Get("function.name")
		if name.Exists() || choice.Str == "required" {
			config["mode"] = "ANY"
		}
		if name.Exists() {
			config["allowedFunctionNames"] = []string{name.Str}
		}
		put(body, config, "toolConfig", "functionCallingConfig")
	},
	"response_format": func(body object, format gjson.Result) {
		if format.Get("type").Str != "text" {
			put(body, "application/json", "generationConfig", "responseMimeType")
		}
		if schema := format.Get("json_schema.schema"); schema.IsObject() {
			put(body, encoded(schema), "generationConfig", "responseJsonSchema")
		}
	},
}

// writeGeminiTools declares all the functions in one tool. Any other tool, such as Google's search, goes as it is.
func writeGeminiTools(body object, tools gjson.Result) {
	var list []any
	var functions []object
	for _, tool := range tools.ForEach {
		function := tool.Get("function")
		if !function.Exists() {
			list = append(list, encoded(tool))
			continue
		}
		declaration := object{"name": function.Get("name").Str, "parametersJsonSchema": parameters(function)}
		if description := function.Get("description").Str; description != "" {
			declaration["description"] = description
		}
		functions = append(functions, declaration)
	}
	if functions != nil {
		list = append(list, object{"functionDeclarations": functions})
	}
	if list != nil {
		body["tools"] = list
	}
}

// readGemini reads a chunk or a whole reply. A stream has no last message: it ends after a finish reason.
func readGemini(r *Reply, data string) error {
	err := withErrorCheck(readGeminiResponse)(r, data)
	if errors.As(err, new(ServerError)) && gjson.Get(data, "error.code").Int() == http.StatusTooManyRequests {
		return StatusError{Status: http.StatusTooManyRequests, Message: err.Error()}
	}
	return err
}

func readGeminiResponse(r *Reply, message gjson.Result) error {
	var err error
	for key, value := range message.ForEach {
		switch key.Str {
		case "candidates":
			for _, candidate := range value.ForEach {
				candidateErr := r.readCandidate(candidate)
				err = cmp.Or(err, candidateErr)
			}
		case "usageMetadata":
			r.readGeminiUsage(value)
		case "promptFeedback":
			if reason := value.Get("blockReason").Str; reason != "" {
				err = ServerError("the prompt was blocked: " + reason)
			}
		}
	}
	return err
}

func (r *Reply) readCandidate(candidate gjson.Result) error {
	r.choice = 0
	if r.Choices > 1 {
		r.choice = uint8(min(max(candidate.Get("index").Int(), 0), math.MaxUint8))
	}
	for _, part := range candidate.Get("content.parts").ForEach {
		kind := TextEvent
		if part.Get("thought").Bool() {
			kind = ReasoningEvent
		}
		r.add(kind, part.Get("text").Str)
		if call := part.Get("functionCall"); call.Exists() {
			r.addToolName(call.Get("name").Str)
			r.add(ToolCallEvent, call.Get("args").Raw)
		}
	}
	reason := strings.ToLower(candidate.Get("finishReason").Str)
	if reason == "finish_reason_unspecified" {
		reason = ""
	}
	return r.endChoice(reason)
}

// readGeminiUsage counts thoughts as output. A count that is 0 is left out of the message.
func (r *Reply) readGeminiUsage(usage gjson.Result) {
	prompt := firstCount(usage, "promptTokenCount")
	if prompt != Unknown {
		r.Input = prompt + max(0, firstCount(usage, "toolUsePromptTokenCount"))
	}
	readCount(&r.Cached, usage.Get("cachedContentTokenCount"))
	answer := firstCount(usage, "candidatesTokenCount")
	thoughts := firstCount(usage, "thoughtsTokenCount")
	if answer != Unknown || thoughts != Unknown {
		r.Reasoning = max(0, thoughts)
		r.Output = max(0, answer) + r.Reasoning
	}
}
