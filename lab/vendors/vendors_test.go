// Package vendors_test holds the mocks of hosted services, and then our requests, against the vendors' own clients.
// It is a module of its own, so that the program cannot come to depend on those clients.
package vendors_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/hostedtest"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/transport"
)

type object = map[string]any

// serve starts a service, and points the environment at it and away from the user's own settings.
func serve(t *testing.T, service *hostedtest.Service) string {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	settings := append(hostedtest.Env(server.URL),
		"HOME="+t.TempDir(), "AWS_PROFILE=", "AWS_CONFIG_FILE=", "AWS_SHARED_CREDENTIALS_FILE=",
		"AWS_ENDPOINT_URL_BEDROCK_RUNTIME="+server.URL, "AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME="+server.URL,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false", "AWS_BEARER_TOKEN_BEDROCK=", "GOOGLE_GENAI_API_VERSION=",
		"GOOGLE_GEMINI_BASE_URL="+server.URL, "GOOGLE_API_KEY=", "GEMINI_API_KEY="+hostedtest.GeminiKey)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return server.URL
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, what string, got, right any) {
	t.Helper()
	if !reflect.DeepEqual(got, right) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, right)
	}
}

// script has each kind of output, and what it adds up to is in said.
var script = hostedtest.Reply{
	Deltas: []hostedtest.Delta{
		{Reasoning: "Hm."}, {Text: "At \"six\""}, {Text: " – or so."}, {Tool: "tide", Arguments: `{"port":"Oban"}`},
	},
	Input:  90,
	Cached: 64,
}

func replying(reply hostedtest.Reply) *hostedtest.Service {
	return &hostedtest.Service{Split: true, Answer: func(hostedtest.Request) hostedtest.Reply { return reply }}
}

// heard is what a client made of a reply.
type heard struct {
	reasoning, text, call string
	input, cached, output int
}

var said = heard{"Hm.", `At "six" – or so.`, `tide{"port":"Oban"}`, 90, 64, 4}

// The parts of a conversation that each client sends in its own terms.
const schema = `{"properties":{"port":{"type":"string"}},"type":"object"}`

var png = []byte("\x89PNG\r\n\x1a\n…")

func parse(t *testing.T, text string) object {
	var value object
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// conversation has an image, two calls at once with their results, and every field that all the services take.
func conversation() api.Request {
	image := api.Media{MIME: "image/png", Base64: base64.StdEncoding.AppendEncode(nil, png)}
	calls := []api.Part{
		{Kind: api.ToolCallPart, ID: "c1", Name: "tide", Text: `{"port":"Leith"}`},
		{Kind: api.ToolCallPart, ID: "c2", Name: "tide", Text: `{"port":"Wick"}`},
	}
	return api.Request{
		MaxTokens: 9,
		Messages: []api.Message{
			api.TextMessage("system", "Be brief."),
			{Role: "user", Parts: []api.Part{{Text: "When?"}, {Kind: api.ImagePart, Media: image}}},
			{Role: "assistant", Parts: append([]api.Part{{Text: ""}}, calls...)},
			api.ToolResultMessage(calls[0], "six"),
			api.ToolResultMessage(api.Part{ID: "c2"}, "ten"),
		},
		Fields: api.Fields{
			"tools": []byte(`[{"type":"function",` +
				`"function":{"name":"tide","description":"Tides.","parameters":` + schema + `}}]`),
			"tool_choice":     []byte(`{"type":"function","function":{"name":"tide"}}`),
			"response_format": []byte(`{"type":"json_schema","json_schema":{"name":"t","schema":` + schema + `}}`),
			"temperature":     []byte(`0.25`),
			"top_p":           []byte(`0.5`),
			"stop":            []byte(`"END"`),
		},
	}
}

// ours sends a request as a run with those plan keys would, and returns what it made of the reply.
func ours(t *testing.T, keys map[string]string, request api.Request) heard {
	t.Helper()
	p := plan.New()
	for name, value := range keys {
		check(t, p.Set(plan.Lookup(name), value))
	}
	cells, err := p.Cells()
	check(t, err)
	s := cells[0].Server
	client, err := target.Connect(t.Context(), cells[0])
	check(t, err)
	config := transport.Config{
		URLs:     []*url.URL{client.URL(s.PostPath())},
		Header:   client.Header(),
		TLS:      client.TLS(),
		Protocol: api.Lookup(s.API),
		Options:  api.Options{Model: s.Model, Endpoint: s.SageMakerEndpoint, Stream: s.Stream},
		Timeout:  time.Minute,
	}
	if signer := client.Signer(); signer != nil {
		config.Sign = transport.SignForAWS(signer)
	}
	carrier, err := transport.New(config)
	check(t, err)
	call, err := carrier.Prepare(request)
	check(t, err)
	connection := carrier.Connect(t.Context(), 0)
	defer connection.Close()
	defer connection.Finish()

	var h heard
	_, failure := connection.Send(call)
	if failure == nil {
		_, failure = connection.Receive(h.add)
	}
	if failure != nil {
		t.Fatalf("%+v", failure)
	}
	return h
}

func (h *heard) add(_ load.Stamp, events []api.Event) {
	for _, event := range events {
		text := strings.Clone(event.Text)
		switch event.Kind {
		case api.ReasoningEvent:
			h.reasoning += text
		case api.TextEvent:
			h.text += text
		case api.ToolCallEvent:
			h.call += text
		case api.UsageEvent:
			h.input, h.cached, h.output = event.Usage.Input, event.Usage.Cached, event.Usage.Output
		}
	}
}

// wantAlike compares the service's two requests, of which the vendor's came first.
func wantAlike(t *testing.T, service *hostedtest.Service, headers ...string) {
	t.Helper()
	requests := service.Requests()
	if len(requests) != 2 {
		t.Fatalf("the service got %d requests", len(requests))
	}
	theirs, ours := requests[0], requests[1]
	want(t, "address", ours.Host+ours.URI, theirs.Host+theirs.URI)
	theirBody := strings.ReplaceAll(string(theirs.Body), placeholderFromGo, placeholder)
	want(t, "body", parse(t, string(ours.Body)), parse(t, theirBody))
	for _, name := range append(headers, "Content-Type") {
		if theirs.Header.Get(name) == "" {
			t.Errorf("the vendor's client sent no %s", name)
		}
		want(t, name, ours.Header.Get(name), theirs.Header.Get(name))
	}
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]+)`)

// wantSameSignature signs our address with the vendor's time, headers and bytes. Those differ from ours only in
// the client's own headers and in the order of the body's fields.
func wantSameSignature(t *testing.T, service *hostedtest.Service, signingName string) {
	t.Helper()
	theirs, ours := service.Requests()[0], service.Requests()[1]
	request := httptest.NewRequest(http.MethodPost, "http://"+ours.Host+ours.URI, bytes.NewReader(theirs.Body))
	authorization := theirs.Header.Get("Authorization")
	for name := range strings.SplitSeq(signedHeaders.FindStringSubmatch(authorization)[1], ";") {
		if name != "host" && name != "x-amz-date" && name != "x-amz-security-token" {
			request.Header.Set(name, theirs.Header.Get(name))
		}
	}
	at, err := time.Parse("20060102T150405Z", theirs.Header.Get("X-Amz-Date"))
	check(t, err)
	settings, err := awsauth.Load(t.Context(), "")
	check(t, err)
	signer, err := awsauth.NewSigner(t.Context(), settings, signingName)
	check(t, err)
	hash := sha256.Sum256(theirs.Body)
	signature, err := signer.Sign(t.Context(), request, hash[:], at)
	check(t, err)
	want(t, "signature", signature.Get("Authorization"), authorization)
}

func eachWay(t *testing.T, test func(t *testing.T, stream bool)) {
	for _, stream := range []bool{true, false} {
		t.Run(fmt.Sprint("stream=", stream), func(t *testing.T) { test(t, stream) })
	}
}
