package sim

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// generate returns the handler for one generation route.
func (e *Engine) generate(api api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req, refused := readRequest(w, r)
		if refused != nil {
			refused.send(w)
			return
		}
		seq, finishReason, refused := req.plan(api, e.cfg)
		if refused != nil {
			refused.send(w)
			return
		}
		if !e.submit(seq) {
			refuse(http.StatusTooManyRequests, "the queue is full: %d requests are waiting", e.cfg.MaxQueue).send(w)
			return
		}
		defer e.release(seq)

		rep := reply{
			engine:       e,
			w:            w,
			api:          api,
			seq:          seq,
			finishReason: finishReason,
			head: response{
				ID:      "sim-" + rand.Text(),
				Object:  "text_completion",
				Created: time.Now().Unix(),
				Model:   e.cfg.Model,
			},
		}
		if req.Stream {
			rep.stream(r.Context(), req.StreamOptions.IncludeUsage)
		} else {
			rep.whole(r.Context())
		}
	}
}

// A reply writes one sequence's tokens to its client.
type reply struct {
	engine       *Engine
	w            http.ResponseWriter
	api          api
	seq          *sequence
	finishReason string
	head         response // the fields that every chunk repeats
}

type response struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   object   `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Text         string   `json:"text,omitempty"`
	Delta        *message `json:"delta,omitempty"`
	Message      *message `json:"message,omitempty"`
	FinishReason *string  `json:"finish_reason"`
}

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

// whole waits for the last token, and sends the reply as one JSON body.
func (r *reply) whole(ctx context.Context) {
	if _, ok := r.engine.await(ctx, r.seq, r.seq.length); !ok {
		errStopped.send(r.w)
		return
	}
	var text strings.Builder
	for i := range r.seq.length {
		text.WriteString(r.seq.prompt.word(i))
	}
	c := choice{FinishReason: &r.finishReason}
	if r.api == chatAPI {
		r.head.Object = "chat.completion"
		c.Message = &message{Role: "assistant", Content: text.String()}
	} else {
		c.Text = text.String()
	}
	sendJSON(r.w, http.StatusOK, r.response(r.usage(), c))
}

func (r *reply) stream(ctx context.Context, includeUsage bool) {
	if r.api == chatAPI {
		r.head.Object = "chat.completion.chunk"
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	r.w.Header().Set("Cache-Control", "no-cache")
	defer fmt.Fprint(r.w, "data: [DONE]\n\n") // vLLM sends it after an error too

	out := http.NewResponseController(r.w)
	for sent := 0; sent < r.seq.length; {
		// Flushing before each wait sends the headers at once, and reports any
		// write that failed. The handler's return flushes the last token.
		if out.Flush() != nil {
			return
		}
		generated, ok := r.engine.await(ctx, r.seq, sent+1)
		if !ok {
			r.event(object{"error": errStopped})
			return
		}
		for ; sent < generated; sent++ {
			r.token(sent)
		}
	}
	if includeUsage {
		r.event(r.response(r.usage()))
	}
}

// token writes output token i as a chunk of its own.
func (r *reply) token(i int) {
	var c choice
	word := r.seq.prompt.word(i)
	if r.api == chatAPI {
		if i == 0 {
			r.event(r.response(nil, choice{Delta: &message{Role: "assistant"}}))
		}
		c.Delta = &message{Content: word}
	} else {
		c.Text = word
	}
	if i == r.seq.length-1 {
		c.FinishReason = &r.finishReason
	}
	r.event(r.response(nil, c))
}

func (r *reply) event(v any) {
	data, _ := json.Marshal(v) // strings and integers always encode
	fmt.Fprintf(r.w, "data: %s\n\n", data)
}

func (r *reply) response(usage object, choices ...choice) response {
	resp := r.head
	resp.Choices = append([]choice{}, choices...) // [] rather than null when empty
	resp.Usage = usage
	return resp
}

// usage may be called only once the sequence has finished, and so stopped changing.
func (r *reply) usage() object {
	return object{
		"prompt_tokens":         r.seq.prompt.tokens,
		"completion_tokens":     r.seq.length,
		"total_tokens":          r.seq.prompt.tokens + r.seq.length,
		"prompt_tokens_details": object{"cached_tokens": r.seq.cached},
	}
}
