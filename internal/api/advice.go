package api

import (
	"net/http"
	"slices"
	"strings"
)

// fieldAdvice says what to do when a server refuses a request with a message that holds a word. The first match wins.
var fieldAdvice = []struct{ word, advice string }{
	{"HTTPS", "The port speaks HTTPS: use https:// in --url."},
	{"ignore_eos", "Pass --ignore-eos=false."},
	{"stream_include_usage", `Pass --extra-body '{"stream_include_usage": null}'.`},
	{"stream_options", `Pass --extra-body '{"stream_options": null}'.`},
	{"context", "Lower --input-tokens or --output-tokens, or give the server a longer context."},
	{"max_tokens", "Send the limit under one name only: --length-field max_completion_tokens, or max_tokens."},
	{"max_completion_tokens", "Send the limit under one name only: " +
		"--length-field max_tokens, or max_completion_tokens."},
}

const (
	noTemplate = "The model has no chat template: pass --api completions, or give the server a template."
	pastTurn   = "The server's parser for gpt-oss fails when ignore_eos takes the model past the end of its turn: " +
		"pass --api completions, or --ignore-eos=false."
)

// chatAdvice is for faults of a server's chat layer. They come with any status, and inside a stream too.
var chatAdvice = []struct{ words, advice string }{
	{"must provide a chat template", noTemplate},       // vLLM
	{"chat_template is not set", noTemplate},           // transformers, as in SGLang
	{"Template error: template not found", noTemplate}, // TGI
	{"while expecting start token", pastTurn},          // openai-harmony, as is the next
	{"unexpected tokens remaining in message header", pastTurn},
}

const handlerFault = "The model's handler failed, which is no overload: " +
	"see its traceback in the server's log, and check the body and its content type."

// handlerAdvice is for faults of a TorchServe handler, which come with the status of an overload.
var handlerAdvice = []struct{ words, advice string }{
	{"Prediction failed", handlerFault},
	{"Invalid model predict output", handlerFault},
	{"number of batch response mismatched", "The handler does not answer whole batches: use a batch size of 1."},
}

var statusAdvice = map[int]string{
	http.StatusUnauthorized: "Put the server's key in OPENAI_API_KEY (ANTHROPIC_API_KEY for that protocol), " +
		"or name its place with --api-key-env or --api-key-file.",
	http.StatusForbidden: "Check that the key in OPENAI_API_KEY, --api-key-env or --api-key-file " +
		"may use this model.",
	http.StatusNotFound:           "Check --url, --model and --api.",
	http.StatusMethodNotAllowed:   "Check --url and --api.",
	http.StatusTooManyRequests:    "The server sheds load: lower the load, or raise its limit.",
	http.StatusServiceUnavailable: "The server is overloaded or still starting: lower the load, or wait for it.",
}

// Advice suggests what to do about a refusal with that status and message. It is empty where nothing is known.
func Advice(status int, message string) string {
	for _, known := range slices.Concat(chatAdvice, handlerAdvice, serviceAdvice) {
		if strings.Contains(message, known.words) {
			return known.advice
		}
	}
	if status == http.StatusBadRequest || status == http.StatusUnprocessableEntity {
		for _, known := range fieldAdvice {
			if strings.Contains(message, known.word) {
				return known.advice
			}
		}
	}
	return statusAdvice[status]
}
