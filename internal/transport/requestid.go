package transport

import (
	"bytes"
	"strings"
)

// maxRequestID is far longer than any provider's.
const maxRequestID = 128

// requestIDHeaders are those of OpenAI and most gateways, of Anthropic, and of AWS.
var requestIDHeaders = []string{"X-Request-Id", "Request-Id", "X-Amzn-Requestid"}

// noteRequestID takes the id from a reply's first message, where OpenAI's protocols put it before anything else.
func (c *connection) noteRequestID(message []byte) {
	c.heard = true
	rest, ok := bytes.CutPrefix(message, []byte(`{"id":`))
	if !ok {
		return
	}
	rest, ok = bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(`"`))
	if ok {
		id, _, _ := bytes.Cut(rest[:min(len(rest), maxRequestID+1)], []byte(`"`))
		c.requestID = string(id)
	}
}

func (c *connection) RequestID() string {
	id := c.requestID
	for _, name := range requestIDHeaders {
		if c.exchange != nil && len(c.exchange.Header[name]) > 0 {
			id = c.exchange.Header[name][0]
			break
		}
	}
	if len(id) > maxRequestID || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ""
	}
	return id
}
