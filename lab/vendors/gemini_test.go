package vendors_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"google.golang.org/genai"

	"github.com/inferbench/inferbench/internal/hostedtest"
)

const geminiModel = "gemini-2.5-flash"

// Google's documents give this thought signature as text, which is base64 in the alphabet for URLs. Its Go client
// takes the bytes, and writes them in the standard alphabet. JSON for protocol buffers allows both.
const placeholder, placeholderFromGo = "skip_thought_signature_validator", "skip/thought/signature/validator"

func geminiRequest(t *testing.T) ([]*genai.Content, *genai.GenerateContentConfig) {
	signature, err := base64.URLEncoding.DecodeString(placeholder)
	check(t, err)
	call := func(port string) *genai.Part {
		part := genai.NewPartFromFunctionCall("tide", object{"port": port})
		part.ThoughtSignature = signature
		return part
	}
	result := func(text string) *genai.Part {
		return genai.NewPartFromFunctionResponse("tide", object{"output": text})
	}
	contents := []*genai.Content{
		{Role: "user", Parts: []*genai.Part{{Text: "When?"}, genai.NewPartFromBytes(png, "image/png")}},
		{Role: "model", Parts: []*genai.Part{call("Leith"), call("Wick")}},
		{Role: "user", Parts: []*genai.Part{result("six"), result("ten")}},
	}
	tide := &genai.FunctionDeclaration{Name: "tide", Description: "Tides.", ParametersJsonSchema: parse(t, schema)}
	return contents, &genai.GenerateContentConfig{
		SystemInstruction:  genai.NewContentFromText("Be brief.", genai.RoleUser),
		MaxOutputTokens:    9,
		Temperature:        new(float32(0.25)),
		TopP:               new(float32(0.5)),
		StopSequences:      []string{"END"},
		ResponseMIMEType:   "application/json",
		ResponseJsonSchema: parse(t, schema),
		Tools:              []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{tide}}},
		ToolConfig: &genai.ToolConfig{FunctionCallingConfig: &genai.FunctionCallingConfig{
			Mode:                 genai.FunctionCallingConfigModeAny,
			AllowedFunctionNames: []string{"tide"},
		}},
	}
}

func generate(t *testing.T, config *genai.ClientConfig, stream bool) (h heard, err error) {
	client, err := genai.NewClient(t.Context(), config)
	check(t, err)
	contents, options := geminiRequest(t)
	responses := func(yield func(*genai.GenerateContentResponse, error) bool) {
		yield(client.Models.GenerateContent(t.Context(), geminiModel, contents, options))
	}
	if stream {
		responses = client.Models.GenerateContentStream(t.Context(), geminiModel, contents, options)
	}
	for response, err := range responses {
		if err != nil {
			return h, err
		}
		for _, part := range response.Candidates[0].Content.Parts {
			switch {
			case part.FunctionCall != nil:
				arguments, err := json.Marshal(part.FunctionCall.Args)
				check(t, err)
				h.call += part.FunctionCall.Name + string(arguments)
			case part.Thought:
				h.reasoning += part.Text
			default:
				h.text += part.Text
			}
		}
		usage := response.UsageMetadata
		h.input = int(usage.PromptTokenCount)
		h.cached = int(usage.CachedContentTokenCount)
		h.output = int(usage.CandidatesTokenCount + usage.ThoughtsTokenCount)
	}
	return h, nil
}

func TestGemini(t *testing.T) {
	eachWay(t, func(t *testing.T, stream bool) {
		service := replying(script)
		serve(t, service)
		beta := genai.HTTPOptions{APIVersion: "v1beta"}
		theirs, err := generate(t, &genai.ClientConfig{Backend: genai.BackendGeminiAPI, HTTPOptions: beta}, stream)
		check(t, err)
		want(t, "what Google's client read", theirs, said)

		keys := map[string]string{"api": "gemini", "model": geminiModel, "stream": fmt.Sprint(stream)}
		want(t, "what we read", ours(t, keys, conversation()), said)
		wantAlike(t, service, "X-Goog-Api-Key")
	})
}

// Google's client defaults to v1. We default to v1beta, because v1 lacks the previews and the aliases.
func TestGeminiV1(t *testing.T) {
	service := replying(script)
	address := serve(t, service)
	_, err := generate(t, &genai.ClientConfig{Backend: genai.BackendGeminiAPI}, true)
	check(t, err)
	ours(t, map[string]string{"api": "gemini", "model": geminiModel, "url": address + "/v1"}, conversation())
	wantAlike(t, service, "X-Goog-Api-Key")
}

func TestVertex(t *testing.T) {
	service := replying(script)
	address := serve(t, service)
	t.Setenv("GEMINI_API_KEY", "")
	const token = "Bearer " + hostedtest.GeminiKey
	theirs, err := generate(t, &genai.ClientConfig{
		Backend:     genai.BackendVertexAI,
		Project:     "p",
		Location:    "us-central1",
		HTTPClient:  http.DefaultClient, // With a client of ours, it looks for no credentials.
		HTTPOptions: genai.HTTPOptions{BaseURL: address, Headers: http.Header{"Authorization": {token}}},
	}, true)
	check(t, err)
	want(t, "what Google's client read", theirs, said)

	ours(t, map[string]string{
		"api": "gemini", "model": geminiModel, "headers": "Authorization: " + token,
		"url": address + "/v1beta1/projects/p/locations/us-central1",
	}, conversation())
	wantAlike(t, service, "Authorization")
}

func TestGeminiErrors(t *testing.T) {
	fault := &hostedtest.Fault{Status: 429, Name: "RESOURCE_EXHAUSTED", Message: "Wait."}
	for _, reply := range []hostedtest.Reply{{Refusal: fault}, {Deltas: script.Deltas, Exception: fault}} {
		serve(t, replying(reply))
		_, err := generate(t, &genai.ClientConfig{Backend: genai.BackendGeminiAPI}, true)
		if refusal, ok := errors.AsType[genai.APIError](err); !ok || refusal.Code != 429 || refusal.Message != "Wait." {
			t.Errorf("throttling was read as %v", err)
		}
	}
}
