package hostedtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// geminiPath matches the Gemini API's calls, and Vertex AI's.
var geminiPath = regexp.MustCompile(`^/v1(?:beta1?)?(/projects/[^/]+/locations/[^/]+/publishers/google)?` +
	`/models/([^/:]+):(generateContent|streamGenerateContent)$`)

// A geminiRequest has the fields of generateContent, which refuses any other.
type geminiRequest struct {
	Contents          []geminiContent
	SystemInstruction geminiContent
	GenerationConfig  struct {
		MaxOutputTokens, CandidateCount, Seed                      int
		Temperature, TopP, TopK, PresencePenalty, FrequencyPenalty float64
		StopSequences                                              []string
		ResponseMimeType                                           string
		ResponseJSONSchema, ThinkingConfig                         object
	}
	Tools []struct {
		GoogleSearch         *struct{}
		FunctionDeclarations []struct {
			Name, Description    string
			ParametersJSONSchema object
		}
	}
	ToolConfig struct {
		FunctionCallingConfig struct {
			Mode                 string
			AllowedFunctionNames []string
		}
	}
}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text, ThoughtSignature string
		InlineData             *struct {
			MimeType string
			Data     []byte
		}
		FunctionCall, FunctionResponse *struct {
			ID, Name       string
			Args, Response object
		}
	}
}

func (r *geminiRequest) check() error {
	mode := r.ToolConfig.FunctionCallingConfig.Mode
	switch {
	case len(r.Contents) == 0:
		return errors.New("contents is not specified")
	case !slices.Contains([]string{"", "AUTO", "ANY", "NONE", "VALIDATED"}, mode):
		return fmt.Errorf("invalid value %q for the function calling mode", mode)
	case r.GenerationConfig.ResponseJSONSchema != nil && r.GenerationConfig.ResponseMimeType != "application/json":
		return errors.New("a response schema needs the response mime type application/json")
	}
	var awaited []string // the names of the calls in the turn before
	for _, content := range r.Contents {
		if content.Role != "user" && content.Role != "model" || len(content.Parts) == 0 {
			return errors.New("a content needs parts, and a valid role: user, model")
		}
		var calls, results []string
		for _, part := range content.Parts {
			switch {
			case part.FunctionCall != nil && calls == nil && part.ThoughtSignature == "":
				return errors.New("function call is missing a thought_signature")
			case part.FunctionCall != nil:
				calls = append(calls, part.FunctionCall.Name)
			case part.FunctionResponse != nil:
				results = append(results, part.FunctionResponse.Name)
			case part.Text == "" && part.InlineData == nil:
				return errors.New("a part must have one initialized field")
			}
		}
		if !slices.Equal(results, awaited) {
			return errors.New("the function responses must match the function calls of the turn before")
		}
		awaited = calls
	}
	return nil
}

func (c *call) generate() {
	match := geminiPath.FindStringSubmatch(c.r.URL.Path)
	atVertex, model, streams := match[1] != "", match[2], match[3] != "generateContent"
	var request geminiRequest
	if fault := c.checkGemini(atVertex, model, &request); fault != nil {
		c.sendJSON(fault.Status, geminiError(fault))
		return
	}
	c.MaxTokens = cmp.Or(request.GenerationConfig.MaxOutputTokens, 16)
	reply := c.answer()
	all := len(reply.Deltas)
	switch {
	case reply.Refusal != nil:
		c.sendJSON(reply.Refusal.Status, geminiError(reply.Refusal))
	case !streams:
		c.waitFor(reply, all-1)
		c.sendJSON(http.StatusOK, c.geminiChunk(reply, 0, all))
	case c.r.URL.Query().Get("alt") != "sse":
		c.sendJSON(http.StatusOK, []object{c.geminiChunk(reply, 0, all)})
	default:
		c.geminiStream(reply)
	}
}

func (c *call) checkGemini(atVertex bool, model string, request *geminiRequest) *Fault {
	key := cmp.Or(c.Header.Get("X-Goog-Api-Key"), c.r.URL.Query().Get("key"))
	switch {
	case atVertex && c.Header.Get("Authorization") != "Bearer "+GeminiKey:
		return &Fault{http.StatusUnauthorized, "UNAUTHENTICATED", "Request had invalid authentication credentials."}
	case !atVertex && key == "":
		return &Fault{http.StatusForbidden, "PERMISSION_DENIED", "Method doesn't allow unregistered callers."}
	case !atVertex && key != GeminiKey:
		return &Fault{http.StatusBadRequest, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."}
	case !c.hasModel(model):
		return &Fault{http.StatusNotFound, "NOT_FOUND", "models/" + model + " is not found"}
	}
	err := decodeStrictly(c.Body, request)
	if err == nil {
		err = request.check()
	}
	if err != nil {
		return &Fault{http.StatusBadRequest, "INVALID_ARGUMENT", err.Error()}
	}
	return nil
}

func geminiError(f *Fault) object {
	return object{"error": object{"code": f.Status, "message": f.Message, "status": f.Name}}
}

func (c *call) geminiStream(reply Reply) {
	c.w.Header().Set("Content-Type", "text/event-stream")
	for i := range reply.Deltas {
		c.waitFor(reply, i)
		c.send(fmt.Appendf(nil, "data: %s\r\n\r\n", marshal(c.geminiChunk(reply, i, i+1))))
	}
	if reply.Exception != nil {
		bare, _ := json.MarshalIndent(geminiError(reply.Exception), "", "  ") // It holds only strings and a number.
		c.send(append(bare, '\n'))
	}
}

// geminiChunk returns the response that holds some of a reply's deltas. Only the last has all the counts.
func (c *call) geminiChunk(reply Reply, from, to int) object {
	var parts []object
	for _, d := range reply.Deltas[from:to] {
		switch {
		case d.Tool != "":
			call := object{"name": d.Tool, "args": json.RawMessage(d.Arguments)}
			parts = append(parts, object{"functionCall": call, "thoughtSignature": "c2lnbmF0dXJl"})
		case d.Reasoning != "":
			parts = append(parts, object{"text": d.Reasoning, "thought": true})
		default:
			parts = append(parts, object{"text": d.Text})
		}
	}
	candidate := object{"content": object{"role": "model", "parts": parts}, "index": 0}
	usage := object{"promptTokenCount": reply.Input, "totalTokenCount": reply.Input}
	chunk := object{"candidates": []object{candidate}, "usageMetadata": usage, "responseId": "r1"}
	if to < len(reply.Deltas) || reply.Exception != nil || reply.Unfinished {
		return chunk
	}

	candidate["finishReason"] = "STOP"
	if c.stopReason(reply) == "max_tokens" {
		candidate["finishReason"] = "MAX_TOKENS"
	}
	answer := slices.DeleteFunc(slices.Clone(reply.Deltas), func(d Delta) bool { return d.Reasoning != "" })
	output := len(reply.Deltas) + reply.Thoughts
	usage["totalTokenCount"] = reply.Input + output
	for name, count := range map[string]int{
		"candidatesTokenCount":    len(answer),
		"thoughtsTokenCount":      output - len(answer),
		"cachedContentTokenCount": reply.Cached,
	} {
		if count > 0 {
			usage[name] = count
		}
	}
	return chunk
}
