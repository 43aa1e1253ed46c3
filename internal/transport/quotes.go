package transport

import (
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

const (
	// quoteLength is how many bytes a message must have in common with a request to be quoting it. That is more than
	// the name of any field, which a prompt may well mention too.
	quoteLength = 24
	// A shorter text is looked for whole, unless it is so short that a message could hold it by chance.
	shortestText = 12
	quoteMark    = "… (the rest quotes the request)"
)

// textsOf returns what a user wrote in a request.
func textsOf(request api.Request) []string {
	texts := slices.Clone(request.Batch)
	for _, m := range request.Messages {
		for _, part := range m.Parts {
			texts = append(texts, part.Text)
		}
	}
	return texts
}

// cutAtQuote ends a server's message where it begins to quote the request. Servers built on pydantic, vLLM among
// them, answer a bad request with all of it, and the message is kept in the run folder.
func cutAtQuote(message string, texts []string) string {
	end := len(message)
	for _, text := range texts {
		if at := quoteOf(text, message[:min(len(message), end+quoteLength)]); at >= 0 {
			end = min(end, at)
		}
	}
	if end == len(message) {
		return message
	}
	return strings.ToValidUTF8(message[:end], "") + quoteMark
}

// quoteOf returns where a message first quotes a text, or -1.
func quoteOf(text, message string) int {
	if len(text) < shortestText {
		return -1
	}
	length := min(len(text), quoteLength)
	quotes := func(at int) bool { return strings.Contains(text, message[at:at+length]) }
	// A long text is searched only at every few bytes of the message, since an overloaded server fails many requests.
	step := 1
	if len(text) > 1000 {
		step = 8
	}
	for at := 0; at+length <= len(message); at += step {
		if !quotes(at) {
			continue
		}
		for at > 0 && quotes(at-1) {
			at--
		}
		return startOfText(message, at)
	}
	return -1
}

// startOfText goes back to the quotation mark that opens a quoted text. Its first lines may be too short to be known,
// since a message escapes their ends.
func startOfText(message string, at int) int {
	for _, opening := range []string{`: '`, `: "`, `:"`} {
		if found := strings.LastIndex(message[:at], opening); found >= 0 {
			at = found + len(opening)
			break
		}
	}
	return at
}
