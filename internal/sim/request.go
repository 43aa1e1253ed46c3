package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// maxBody leaves room for a few inline images.
const maxBody = 32 << 20

// An api is one of the two generation routes.
type api int

const (
	chatAPI api = iota
	completionsAPI
)

// A request holds the fields of either API that change the simulation.
type request struct {
	Model    string          `json:"model"`
	Prompt   json.RawMessage `json:"prompt"`
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	MaxTokens           *int `json:"max_tokens"`
	MaxCompletionTokens *int `json:"max_completion_tokens"`
	IgnoreEOS           bool `json:"ignore_eos"`
	Stream              bool `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func readRequest(w http.ResponseWriter, r *http.Request) (*request, *refusal) {
	// Read to the end: only then does net/http watch for the client hanging up.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB", maxBody>>20)
	}
	var req request
	if err == nil {
		err = json.Unmarshal(body, &req)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not a valid request: %v", err)
	}
	return &req, nil
}

// plan checks the request and decides how long its reply is, and why it ends.
func (r *request) plan(api api, cfg Config) (seq *sequence, finishReason string, _ *refusal) {
	if r.Model != "" && r.Model != cfg.Model {
		return nil, "", refuse(http.StatusNotFound,
			"the model %q does not exist: this server has %q", r.Model, cfg.Model)
	}
	tokenize := r.chatPrompt
	if api == completionsAPI {
		tokenize = r.plainPrompt
	}
	p, err := tokenize()
	if err != nil {
		return nil, "", refuse(http.StatusBadRequest, "%v", err)
	}
	limit := cfg.Context - p.tokens
	if limit < 1 {
		return nil, "", refuse(http.StatusBadRequest,
			"the maximum context length is %d tokens, reply included, but the prompt has %d", cfg.Context, p.tokens)
	}
	if asked := cmp.Or(r.MaxCompletionTokens, r.MaxTokens); asked != nil {
		if *asked < 1 {
			return nil, "", refuse(http.StatusBadRequest, "max_tokens must be at least 1, not %d", *asked)
		}
		limit = min(limit, *asked)
	}
	if n := p.naturalLength(limit); n < limit && !r.IgnoreEOS {
		return newSequence(p, n), "stop", nil
	}
	return newSequence(p, limit), "length", nil
}

func (r *request) plainPrompt() (prompt, error) {
	var (
		p    prompt
		text string
		ids  []int
	)
	if json.Unmarshal(r.Prompt, &text) == nil {
		p.addText(text)
	} else if json.Unmarshal(r.Prompt, &ids) == nil {
		for _, id := range ids {
			p.addToken(strconv.Itoa(id))
		}
	}
	if p.tokens == 0 {
		return p, errors.New("prompt must be a string or a list of token ids, and not empty")
	}
	return p, nil
}

func (r *request) chatPrompt() (prompt, error) {
	var p prompt
	if len(r.Messages) == 0 {
		return p, errors.New("messages must not be empty")
	}
	for i, m := range r.Messages {
		p.addToken("<" + m.Role + ">")
		if err := addContent(&p, m.Content); err != nil {
			return p, fmt.Errorf("messages[%d]: %w", i, err)
		}
		p.addToken("<end>")
	}
	p.addToken("<assistant>")
	return p, nil
}

func addContent(p *prompt, content json.RawMessage) error {
	var text string
	// A message that only calls a tool has no content.
	if len(content) == 0 || json.Unmarshal(content, &text) == nil {
		p.addText(text)
		return nil
	}
	var parts []struct {
		Type  string `json:"type"`
		Text  string `json:"text"`
		Image struct {
			URL string `json:"url"`
		} `json:"image_url"`
	}
	if json.Unmarshal(content, &parts) != nil {
		return errors.New("content must be a string or a list of parts")
	}
	for _, part := range parts {
		switch part.Type {
		case "text":
			p.addText(part.Text)
		case "image_url":
			p.addImage(part.Image.URL)
		default:
			return fmt.Errorf("a part's type must be text or image_url, not %q", part.Type)
		}
	}
	return nil
}
