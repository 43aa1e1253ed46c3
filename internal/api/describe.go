package api

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// tellingMembers are the names by which a protocol's messages, or a server's complaints, can be told.
var tellingMembers = []string{
	"choices", "candidates", "content", "data", "delta", "detail", "embedding", "embeddings", "generated_text",
	"message", "output", "outputs", "response", "results", "status", "text", "text_output", "token", "type", "usage",
}

// formOf says what a message that is not in the protocol looks like. It quotes none of it, since errors are kept in
// the results, and the message may hold a private reply.
func formOf(data string) string {
	size := fmt.Sprintf("%d bytes", len(data))
	if len(data) == 1 {
		size = "1 byte"
	}
	start := strings.TrimSpace(data)
	switch {
	case strings.HasPrefix(start, "<"):
		return "it is " + size + " of HTML or XML"
	case strings.HasPrefix(start, "data:"), strings.HasPrefix(start, "event:"):
		return "it is " + size + " of server-sent events"
	case !valid(data):
		return "it is " + size + " long"
	}
	var found []string
	for _, name := range tellingMembers {
		if gjson.Get(data, name).Exists() {
			found = append(found, name)
		}
	}
	if found == nil {
		return "it is " + size + " of JSON"
	}
	return "it is " + size + " of JSON, with " + strings.Join(found, ", ")
}
