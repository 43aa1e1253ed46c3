package transport_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/transport"
)

// serve starts a local server, and returns a config for streamed chat with it.
func serve(t *testing.T, handler http.HandlerFunc) transport.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return configFor(server.Listener.Addr())
}

func configFor(server net.Addr) transport.Config {
	return transport.Config{
		URLs:     []*url.URL{{Scheme: "http", Host: server.String(), Path: "/chat", RawQuery: "v=1"}},
		Header:   http.Header{"X-Tenant": {"all"}, "X-Shared": {"yes"}},
		Protocol: api.Lookup("chat"),
		Options:  api.Options{Model: "m", Stream: true},
		Timeout:  time.Minute,
	}
}

// answer streams text as the whole reply.
func answer(w http.ResponseWriter, text string) {
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\ndata: [DONE]\n\n", text)
}

func saying(text string, header http.Header) api.Request {
	return api.Request{Messages: []api.Message{api.TextMessage("user", text)}, Header: header}
}

// A client is a transport with one connection.
type client struct {
	*transport.HTTP
	t          *testing.T
	connection load.Connection
}

func connect(t *testing.T, config transport.Config, server int) client {
	carrier, err := transport.New(config)
	if err != nil {
		t.Fatal(err)
	}
	connection := carrier.Connect(t.Context(), server)
	t.Cleanup(connection.Close)
	return client{HTTP: carrier, t: t, connection: connection}
}

// ask sends a request, and returns the answer.
func (c client) ask(request api.Request) (string, *load.Failure) {
	c.t.Helper()
	call, err := c.Prepare(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer c.connection.Finish()
	if _, failure := c.connection.Send(call); failure != nil {
		return "", failure
	}
	var whole strings.Builder
	_, failure := c.connection.Receive(func(_ load.Stamp, events []api.Event) {
		text, _ := api.Output(events)
		whole.WriteString(text)
	})
	return whole.String(), failure
}

func TestHeadsDifferOnOneConnection(t *testing.T) {
	peers := make(chan string, 4)
	c := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		answer(w, fmt.Sprint(r.Header["X-Tenant"], r.Header["X-Shared"], r.Header["X-Session"]))
	}), 0)
	for _, request := range []struct {
		header http.Header
		want   string
	}{
		{nil, "[all] [yes] []"},
		{http.Header{"x-tenant": {"b"}, "X-Session": {"1", "2"}}, "[b] [yes] [1 2]"},
		{http.Header{"content-length": {"1"}, "transfer-encoding": {"chunked"}}, "[all] [yes] []"},
		{nil, "[all] [yes] []"},
	} {
		got, failure := c.ask(saying("hi", request.header))
		if got != request.want || failure != nil {
			t.Fatalf("with %v the server saw %s, want %s (%+v)", request.header, got, request.want, failure)
		}
	}
	first := <-peers
	for range 3 {
		if <-peers != first {
			t.Error("a request came on a new connection")
		}
	}
}

func TestOwnHeadersGoToAnyCopy(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) { answer(w, r.Host+r.Header.Get("X-Tenant")) }
	config := serve(t, handler)
	config.URLs = append(config.URLs, serve(t, handler).URLs...)
	for server, address := range config.URLs {
		got, failure := connect(t, config, server).ask(saying("hi", http.Header{"X-Tenant": {"b"}}))
		if got != address.Host+"b" {
			t.Errorf("the copy at %s saw %s (%+v)", address.Host, got, failure)
		}
	}
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

func sign(_ context.Context, r transport.Unsigned) (http.Header, error) {
	signature := digest(r.Method, r.URL, r.Header.Get("X-Tenant"), bytes.Join(r.Body, nil))
	return http.Header{"Authorization": {signature}}, nil
}

func TestSignerSeesWhatIsSent(t *testing.T) {
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		right := digest(r.Method, "http://"+r.Host+r.RequestURI, r.Header.Get("X-Tenant"), body)
		if r.Header.Get("Authorization") != right {
			http.Error(w, "wrong signature", http.StatusForbidden)
			return
		}
		answer(w, r.Header.Get("X-Tenant"))
	})
	signed := 0
	config.Sign = func(ctx context.Context, r transport.Unsigned) (http.Header, error) {
		signed++
		return sign(ctx, r)
	}
	c := connect(t, config, 0)
	if _, err := c.Prepare(saying("early", nil)); err != nil || signed > 0 {
		t.Fatalf("preparing signed %d requests (%v)", signed, err)
	}

	withImage := saying("look", http.Header{"X-Tenant": {"b"}})
	image := api.Media{MIME: "image/png", Base64: bytes.Repeat([]byte("AAAA"), 1<<16)}
	withImage.Messages[0].Parts = append(withImage.Messages[0].Parts, api.Part{Kind: api.ImagePart, Media: image})
	for want, request := range map[string]api.Request{"all": saying("hi", nil), "b": withImage} {
		got, failure := c.ask(request)
		if got != want || failure != nil {
			t.Errorf("got %q, want %q (%+v)", got, want, failure)
		}
	}
}

func TestHeadersCannotBreakOutOfTheirLine(t *testing.T) {
	var arrived atomic.Int32
	config := serve(t, func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	for _, header := range []http.Header{
		{"X-A": {"hush\r\nX-B: 1"}},
		{"X-A": {"fine", "hush\n"}},
		{"X-A": {"hush\x00"}},
		{"Host": {"hush\r\n\r\nPOST / HTTP/1.1"}},
		{"X-A: 1\r\nX-B": {"hush"}},
		{"Content-Length ": {"1"}},
		{"": {"hush"}},
	} {
		config.Sign = nil
		_, err := connect(t, config, 0).Prepare(saying("hi", header))
		if err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("a request with %q: %v", header, err)
		}

		config.Sign = func(context.Context, transport.Unsigned) (http.Header, error) { return header, nil }
		_, failure := connect(t, config, 0).ask(saying("hi", nil))
		if failure == nil || failure.Kind != record.Unsigned || strings.Contains(failure.Message, "hush") {
			t.Errorf("a signature of %q: %+v", header, failure)
		}
	}
	if arrived.Load() > 0 {
		t.Errorf("%d requests were sent", arrived.Load())
	}
}

func TestSignerThatFailsSendsNothing(t *testing.T) {
	config := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	config.Sign = func(context.Context, transport.Unsigned) (http.Header, error) { return nil, errors.New("expired") }
	_, failure := connect(t, config, 0).ask(saying("hi", nil))
	right := load.Failure{Kind: record.Unsigned, Class: record.ClientLimit, Message: "sign the request: expired"}
	right.TurnedAway = true
	if failure == nil || *failure != right {
		t.Errorf("got %+v", failure)
	}
}

func TestPreviewIsWhatIsSent(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	config := configFor(listener.Addr())
	config.Sign = sign
	c := connect(t, config, 0)
	request := saying("hi", http.Header{"X-Tenant": {"b: c"}})
	preview, err := c.Preview(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	if preview.URL != "http://"+listener.Addr().String()+"/chat?v=1" {
		t.Errorf("the URL is %s", preview.URL)
	}

	// Only the first connection is served, so the preview must have opened none.
	var received bytes.Buffer
	served := make(chan struct{})
	go func() {
		defer close(served)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if r, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &received))); err == nil {
			_, _ = io.Copy(io.Discard, r.Body)
		}
	}()
	c.ask(request)
	<-served

	want := preview.Method + " /chat?v=1 HTTP/1.1\r\n"
	for _, field := range preview.Header {
		want += field.Name + ": " + field.Value + "\r\n"
	}
	want += "\r\n" + string(preview.Body)
	if received.String() != want {
		t.Errorf("sent\n%s\nbut the preview is\n%s", &received, want)
	}
}

func TestEventsAreStampedInOrder(t *testing.T) {
	c := connect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { answer(w, "a") }), 0)
	call, err := c.Prepare(saying("hi", nil))
	if err != nil {
		t.Fatal(err)
	}
	receipt, failure := c.connection.Send(call)
	defer c.connection.Finish()
	if failure != nil || receipt.Status != http.StatusOK {
		t.Fatalf("%+v, %+v", receipt, failure)
	}
	var kinds []api.EventKind
	c.connection.Receive(func(stamp load.Stamp, events []api.Event) {
		if stamp.At.Before(receipt.Sent) {
			t.Errorf("an event came at %v, before the send at %v", stamp.At, receipt.Sent)
		}
		for _, event := range events {
			kinds = append(kinds, event.Kind)
		}
	})
	if !slices.Equal(kinds, []api.EventKind{api.TextEvent, api.EndEvent}) {
		t.Errorf("the events are of the kinds %v", kinds)
	}
}

func TestFailuresHaveAKindAndAClass(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   load.Failure
	}{
		{401, "bad key sk-123", load.Failure{Kind: "http_401", Class: record.Denied, Message: "bad key ***"}},
		{400, "", load.Failure{Kind: "http_400", Class: record.Rejected, Message: "Bad Request"}},
		{429, "slow", load.Failure{Kind: "http_429", Class: record.Overloaded, Message: "slow"}},
		{500, strings.Repeat("x", 497) + "sk-123 and more", load.Failure{
			Kind:    "http_500",
			Class:   record.ServerFault,
			Message: strings.Repeat("x", 497) + "***",
		}},
		{200, `data: {"error":"oom"}`, load.Failure{Kind: record.Server, Class: record.ServerFault, Message: "oom"}},
		{200, "data: [DONE]", load.Failure{
			Kind:    record.Malformed,
			Class:   record.BadReply,
			Message: "the reply held no output, no usage and no finish reason",
		}},
	} {
		config := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		config.Scrub = strings.NewReplacer("sk-123", "***").Replace
		_, failure := connect(t, config, 0).ask(saying("hi", nil))
		c.want.TurnedAway = c.status/100 == 4
		if failure == nil || *failure != c.want {
			t.Errorf("got %+v, want %+v", failure, c.want)
		}
	}
}
