//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	streamHead = "HTTP/1.1 200 OK\r\n" +
		"Content-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
	eventHead = `data: {"id":"chatcmpl-3f9a1c0e7b2d4e6f8a5c9d1b","object":"chat.completion.chunk",` +
		`"created":1767225600,"model":"referee",`
	tokenEvent = eventHead +
		`"choices":[{"index":0,"delta":{"content":" the"},"logprobs":null,"finish_reason":%s}]}` + "\n\n"
	usageEvent = eventHead +
		`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}` + "\n\ndata: [DONE]\n\n"
)

var (
	token = chunk(tokenEvent, "null")
	// lastToken carries the finish reason. vLLM's client would count a separate event for that as a token.
	lastToken = chunk(tokenEvent, `"length"`)
)

type server struct {
	ttft, itl time.Duration
	slots     chan struct{} // nil for no limit
	tls       *tls.Config   // nil for plain HTTP
	recorder  recorder
}

// serve stands in for http.Server, which reads ahead and so would blur a request's stamp.
func (s *server) serve(tcp *net.TCPConn) {
	defer tcp.Close()
	raw, err := tcp.SyscallConn()
	if err != nil {
		return
	}
	stamps := &stampedReader{raw: raw}
	var conn net.Conn = stampedConn{tcp, stamps}
	if s.tls != nil {
		secure := tls.Server(conn, s.tls)
		if secure.Handshake() != nil {
			return
		}
		conn = secure
	}
	reader := bufio.NewReader(conn)
	for {
		stamps.arrived = time.Time{}
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		path := request.URL.Path
		switch {
		case path == "/v1/chat/completions":
			// The handshake's last read may have brought the first request too.
			err = s.chat(conn, request, body, cmp.Or(stamps.arrived, stamps.latest))
		case path == "/v1/models":
			err = reply(conn, request, http.StatusOK, `{"object":"list","data":[{"id":"referee","object":"model"}]}`)
		case path == "/health", strings.HasPrefix(path, "/predictions/"):
			err = reply(conn, request, http.StatusOK, `{"status":"ok"}`)
		default:
			err = reply(conn, request, http.StatusNotFound, `{"error":{"message":"no such path"}}`)
		}
		if err != nil || request.Close {
			return
		}
	}
}

func (s *server) chat(conn net.Conn, request *http.Request, body []byte, arrived time.Time) error {
	var asked struct {
		MaxTokens           uint16 `json:"max_tokens"`
		MaxCompletionTokens uint16 `json:"max_completion_tokens"`
	}
	if json.Unmarshal(body, &asked) != nil {
		return reply(conn, request, http.StatusBadRequest, `{"error":{"message":"the body is not a chat request"}}`)
	}
	s.recorder.begin(arrived)
	if _, err := io.WriteString(conn, streamHead); err != nil {
		return err
	}
	if s.slots != nil {
		s.slots <- struct{}{}
		defer func() { <-s.slots }()
	}
	sent := make([]time.Duration, cmp.Or(asked.MaxCompletionTokens, asked.MaxTokens, 16))
	due := time.Now().Add(s.ttft)
	for i := range sent {
		event := token
		if i == len(sent)-1 {
			event = lastToken
		}
		time.Sleep(time.Until(due))
		due = due.Add(s.itl)
		sent[i] = time.Since(arrived)
		if _, err := conn.Write(event); err != nil {
			return err
		}
		s.recorder.events.Add(1)
	}
	s.recorder.end(sent)
	words := strings.Count(string(body), " ") + 1 // near enough to the prompt's length
	_, err := conn.Write(append(chunk(usageEvent, words, len(sent)), "0\r\n\r\n"...))
	return err
}

func chunk(format string, values ...any) []byte {
	text := fmt.Sprintf(format, values...)
	return fmt.Appendf(nil, "%x\r\n%s\r\n", len(text), text)
}

func reply(conn net.Conn, request *http.Request, status int, body string) error {
	connection := "keep-alive" // ab speaks HTTP/1.0, and must be told
	if request.Close {
		connection = "close"
	}
	const format = "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nConnection: %s\r\nContent-Length: %d\r\n\r\n%s"
	_, err := fmt.Fprintf(conn, format, status, http.StatusText(status), connection, len(body), body)
	return err
}
