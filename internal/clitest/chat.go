package clitest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// An Answer is what a Chat server says to one request.
type Answer struct {
	Text, Reasoning string
	// Tool names a tool to call with those Arguments.
	Tool, Arguments string
	// Finish is "stop" if it is empty. A Status makes the request fail.
	Finish string
	Status int
}

// Chat is a server of OpenAI's chat protocol that answers as it is told, at once. It is given the text of the last
// message, and the whole request.
type Chat func(prompt string, request gjson.Result) Answer

type object = map[string]any

func (c Chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/v1/models":
		fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
	case "/v1/chat/completions":
		body, _ := io.ReadAll(r.Body) // A request that was cut off gets an answer that nobody reads.
		request := gjson.ParseBytes(body)
		prompt := request.Get("messages.@reverse.0.content").String()
		c(prompt, request).write(w, request.Get("stream").Bool(), len(strings.Fields(prompt)))
	default:
		http.NotFound(w, r)
	}
}

func (a Answer) write(w http.ResponseWriter, stream bool, promptWords int) {
	if a.Status != 0 {
		http.Error(w, `{"error":{"message":"out of order"}}`, a.Status)
		return
	}
	if a.Finish == "" {
		a.Finish = "stop"
	}
	deltas := a.deltas()
	usage := object{"prompt_tokens": promptWords, "completion_tokens": len(deltas)}
	encoder := json.NewEncoder(w)
	if !stream {
		message := object{"content": a.Text, "reasoning_content": a.Reasoning}
		if a.Tool != "" {
			message["tool_calls"] = []object{{"function": object{"name": a.Tool, "arguments": a.Arguments}}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = encoder.Encode(object{"choices": []object{{"message": message, "finish_reason": a.Finish}}, "usage": usage})
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event object) {
		fmt.Fprint(w, "data: ")
		_ = encoder.Encode(event)
		fmt.Fprintln(w)
	}
	for _, delta := range deltas {
		send(object{"choices": []object{{"delta": delta}}})
	}
	send(object{"choices": []object{{"delta": object{}, "finish_reason": a.Finish}}, "usage": usage})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// deltas cuts the answer into words.
func (a Answer) deltas() []object {
	var deltas []object
	addWords := func(text string, delta func(word string) object) {
		for word := range strings.SplitAfterSeq(text, " ") {
			if word != "" {
				deltas = append(deltas, delta(word))
			}
		}
	}
	call := func(function object) object {
		return object{"tool_calls": []object{{"index": 0, "function": function}}}
	}
	addWords(a.Reasoning, func(word string) object { return object{"reasoning_content": word} })
	addWords(a.Text, func(word string) object { return object{"content": word} })
	addWords(a.Tool, func(name string) object { return call(object{"name": name}) })
	addWords(a.Arguments, func(word string) object { return call(object{"arguments": word}) })
	return deltas
}
