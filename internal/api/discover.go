package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An Asker puts a question to a server that is no part of the load: a GET of a path, or with a body a POST.
type Asker func(ctx context.Context, path string, body []byte) ([]byte, error)

// ModelsPath is where the servers of a protocol that Lists give their models.
const ModelsPath = "/v1/models"

// Models are the names that a server answers to.
type Models []string

// ListModels returns the server's models, and then their aliases.
func ListModels(ctx context.Context, ask Asker) (Models, error) {
	answer, err := ask(ctx, ModelsPath, nil)
	var listed Models
	for _, name := range gjson.GetBytes(answer, `[data.#.id,data.#.aliases].@flatten:{"deep":true}`).Array() {
		if name.Str != "" && !slices.Contains(listed, name.Str) {
			listed = append(listed, name.Str)
		}
	}
	return listed, err
}

// Has reports whether the server takes that name. Ollama lists a model with a tag, and Gemini with a prefix,
// that may be left out.
func (m Models) Has(name string) bool {
	return slices.Contains(m, name) || slices.Contains(m, name+":latest") || slices.Contains(m, "models/"+name)
}

// An Engine is what a server says of itself. The zero value is one that says nothing.
type Engine struct {
	Version string
	// ColdField is the field of a request that keeps it from being served from the engine's cache, if there is one.
	ColdField string
	// Lenient says that it is known to take all the fields that inferbench adds.
	Lenient bool
	isTGI   bool
}

// The fields that keep a prompt cold. Only requests with the same CacheSalt share a cache, and CachePrompt ends it.
const (
	CacheSalt   = "cache_salt"
	CachePrompt = "cache_prompt"
)

var coldFields = map[string]string{"/version": CacheSalt, "/props": CachePrompt}

// versionPlaces are where engines tell their versions.
var versionPlaces = []struct{ path, field string }{
	{"/version", "version"},         // vLLM, TensorRT-LLM and the simulator
	{"/props", "build_info"},        // llama.cpp
	{"/api/version", "version"},     // Ollama
	{"/server_info", "version"},     // SGLang
	{"/get_server_info", "version"}, // older SGLang
	{"/info", "version"},            // TGI
}

// Identify asks a server which engine it is.
func Identify(ctx context.Context, ask Asker) Engine {
	for _, place := range versionPlaces {
		answer, _ := ask(ctx, place.path, nil) // Most places are not this engine's.
		if version := gjson.GetBytes(answer, place.field).Str; version != "" {
			return Engine{
				Version:   fmt.Sprintf("%.100s", version),
				ColdField: coldFields[place.path],
				Lenient:   place.path != "/version" || ownsModels(ctx, ask, "vllm", "inferbench"),
				isTGI:     gjson.GetBytes(answer, "router").Str == "text-generation-router",
			}
		}
	}
	return Engine{}
}

// ownsModels reports whether the server's list of models names one of those engines as their owner.
func ownsModels(ctx context.Context, ask Asker, engines ...string) bool {
	answer, _ := ask(ctx, ModelsPath, nil) // With no list, it is not known to be any of them.
	return slices.Contains(engines, gjson.GetBytes(answer, "data.0.owned_by").Str)
}

// SoleLengthField returns the one name to give the output limit under, for a server that refuses chat's two names
// at once. It is empty for any other server or protocol.
func (p *Protocol) SoleLengthField(engine Engine, hostname string) string {
	switch {
	case p != &chat:
		return ""
	case engine.isTGI:
		return "max_tokens" // Its older releases know no other.
	case strings.EqualFold(hostname, "api.openai.com"):
		return "max_completion_tokens" // Its reasoning models take no other.
	}
	return ""
}

// KeyVariable is the environment variable that usually holds a key for the protocol's servers.
func (p *Protocol) KeyVariable() string {
	if p == &anthropic {
		return "ANTHROPIC_API_KEY"
	}
	return "OPENAI_API_KEY"
}

// AlsoBearer reports whether the key must go as a bearer token too, beside the protocol's own header. vLLM and SGLang
// check only that. Anthropic itself takes a bearer for an OAuth token.
func (p *Protocol) AlsoBearer(hostname string) bool {
	return p == &anthropic && !strings.HasSuffix("."+strings.ToLower(hostname), ".anthropic.com")
}

// TokenizePath is where engines count tokens.
const TokenizePath = "/tokenize"

var errNoTokens = errors.New("the server listed no tokens")

// CountTokens has the server count a text, with no special tokens.
func CountTokens(ctx context.Context, ask Asker, model, text string) (int, error) {
	question, err := json.Marshal(map[string]any{
		"model":              model,
		"prompt":             text, // vLLM and SGLang
		"content":            text, // llama.cpp
		"inputs":             text, // TGI
		"add_special_tokens": false,
	})
	if err != nil {
		return 0, err
	}
	answer, err := ask(ctx, TokenizePath, question)
	if err != nil || !json.Valid(answer) {
		return 0, errors.Join(err, errNoTokens)
	}
	if tokens := gjson.GetBytes(answer, "tokens"); tokens.IsArray() {
		return int(tokens.Get("#").Int()), nil
	}
	// TGI lists the tokens with their places in the text. Its special tokens cover none.
	var count int
	for _, token := range gjson.ParseBytes(answer).ForEach {
		if token.Get("stop").Int() > token.Get("start").Int() {
			count++
		}
	}
	if count == 0 && text != "" {
		return 0, errNoTokens
	}
	return count, nil
}
