package load_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/hostedtest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/transport"
)

var hostedProtocols = []string{"bedrock", "sagemaker", "gemini"}

// aimAtService gives a config the path and the credentials that the mock of the cell's service wants.
func aimAtService(t testing.TB, cell plan.Cell, config *transport.Config) {
	address, err := config.URLs[0].Parse(cell.Server.PostPath())
	if err != nil {
		t.Fatal(err)
	}
	config.URLs[0] = address
	if cell.Server.Service() == api.Gemini {
		address.Path = "/v1beta" + address.Path
		config.Header = api.Lookup("gemini").Header(hostedtest.GeminiKey)
		return
	}
	settings := awsauth.Settings{Config: hostedtest.Config()}
	signer, err := awsauth.NewSigner(t.Context(), settings, cell.Server.SigningName())
	if err != nil {
		t.Fatal(err)
	}
	config.Sign = transport.SignForAWS(signer)
}

func baseReply() hostedtest.Reply {
	reply := hostedtest.Words(11)
	reply.First = 200 * ms
	reply.Gap = 20 * ms
	return reply
}

// tryHosted runs a cell against its service, which writes each byte alone. SageMaker's container speaks chat.
func tryHosted(t *testing.T, protocol string, requests int, answer func(number int) hostedtest.Reply) trial {
	t.Helper()
	given := flags{"api": protocol, "model": "m", "requests": fmt.Sprint(requests)}
	return try(t, given, func(c *call) {
		reply := answer(c.number)
		container := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			streamChat(&call{ResponseWriter: w, Request: r, began: c.began}, reply)
		})
		service := hostedtest.Service{
			Answer:    func(hostedtest.Request) hostedtest.Reply { return reply },
			Endpoints: map[string]http.Handler{"m": container},
			Split:     true,
		}
		service.ServeHTTP(c.ResponseWriter, c.Request)
	})
}

func streamChat(c *call, reply hostedtest.Reply) {
	c.at(5*ms, delta(`"role":"assistant"`))
	for i, d := range reply.Deltas {
		fields := fmt.Sprintf(`"content":%q,"reasoning":%q`, d.Text, d.Reasoning)
		c.at(reply.First+time.Duration(i)*reply.Gap, delta(fields))
	}
	if reply.Exception == nil && !reply.Unfinished {
		c.at(0, finish)
		time.Sleep(reply.UsageAfter)
		c.at(0, usage(len(reply.Deltas)), "[DONE]")
	}
}

func TestHostedBaseValuesWithEveryByteApart(t *testing.T) {
	for _, protocol := range hostedProtocols {
		t.Run(protocol, func(t *testing.T) {
			r := tryHosted(t, protocol, 2, func(int) hostedtest.Reply {
				reply := baseReply()
				reply.Deltas[7].Text = " wörd"
				reply.UsageAfter = 300 * ms
				for i := range 5 {
					reply.Deltas[i] = hostedtest.Delta{Reasoning: " hm"}
				}
				return reply
			})
			r.wantBase(t)
			r.wantVerdict(t, measure.Valid)
			want(t, "time to the first answer token", r.TTFAT.Mean, 300)
			want(t, "input tokens", r.Tokens.Input, 256)
			want(t, "connections", r.connections, 1)
			if finish := r.records[0].Finish; finish != "length" {
				t.Errorf("it finished for the reason %q", finish)
			}
		})
	}
}

func TestHostedFailures(t *testing.T) {
	type fault = hostedtest.Fault
	for _, c := range []struct {
		protocol           string
		refusal, exception *fault
		kind               string
	}{
		{"bedrock", nil, &fault{Name: "modelStreamErrorException"}, record.Server},
		{"bedrock", nil, &fault{Name: "throttlingException"}, "http_429"},
		{"bedrock", &fault{Status: 429, Name: "ThrottlingException"}, nil, "http_429"},
		{"bedrock", &fault{Status: 400, Name: "ServiceQuotaExceededException"}, nil, "http_429"},
		{"bedrock", &fault{Status: 429, Name: "ModelNotReadyException"}, nil, "http_503"},
		{"bedrock", nil, nil, record.Truncated},
		{"sagemaker", nil, &fault{Name: "ModelStreamError"}, record.Server},
		{"sagemaker", &fault{Status: 400, Name: "ThrottlingException"}, nil, "http_429"},
		{"sagemaker", nil, nil, record.Truncated},
		{"gemini", nil, &fault{Status: 500, Name: "INTERNAL"}, record.Server},
		{"gemini", nil, &fault{Status: 429, Name: "RESOURCE_EXHAUSTED"}, "http_429"},
		{"gemini", &fault{Status: 429, Name: "RESOURCE_EXHAUSTED"}, nil, "http_429"},
		{"gemini", nil, nil, record.Truncated},
	} {
		t.Run(c.protocol+" "+c.kind, func(t *testing.T) {
			for _, f := range []*fault{c.refusal, c.exception} {
				if f != nil {
					f.Message = "its own words"
				}
			}
			r := tryHosted(t, c.protocol, 2, func(number int) hostedtest.Reply {
				reply := baseReply()
				if number == 1 {
					reply.Deltas = reply.Deltas[:2]
					reply.Refusal = c.refusal
					reply.Exception = c.exception
					reply.Unfinished = true
				}
				return reply
			})
			r.wantBase(t)
			want(t, "requests that succeeded", r.Requests.OK, 1)
			want(t, "requests at the service", len(r.arrivals), 2)
			failed := r.records[0]
			if failed.Error != c.kind || c.kind != record.Truncated && !strings.HasSuffix(failed.Message, "own words") {
				t.Errorf("it failed with %s: %s", failed.Error, failed.Message)
			}
			if c.kind == "http_429" && (failed.Status != 429 || failed.Class() != record.Overloaded) {
				t.Errorf("throttling has the status %d and the class %d", failed.Status, failed.Class())
			}
		})
	}
}

func TestGeminisHiddenThoughtsAreLeftOutOfTPOT(t *testing.T) {
	r := tryHosted(t, "gemini", 1, func(int) hostedtest.Reply {
		reply := baseReply()
		reply.Thoughts = 500
		return reply
	})
	want(t, "tokens", r.Tokens.Output, 511)
	want(t, "TPOT", r.TPOT.Mean, 20)
}

// Damage is a failure wherever it lies, even after the reason to stop.
func TestDamagedBedrockStreams(t *testing.T) {
	given := flags{"api": "bedrock", "model": "m", "requests": "1"}
	for _, c := range []struct {
		name   string
		damage func([]byte) []byte
		kind   string
	}{
		{"a changed word", func(b []byte) []byte { return bytes.Replace(b, []byte("word"), []byte("ward"), 1) },
			record.Malformed},
		{"changed usage", func(b []byte) []byte { return bytes.Replace(b, []byte(":128"), []byte(":129"), 1) },
			record.Malformed},
		{"a cut in the usage", func(b []byte) []byte { return b[:len(b)-5] }, record.Truncated},
		{"a page of HTML", func([]byte) []byte { return []byte("<html>Sign in first</html>") }, record.Malformed},
		{"an unknown event", func(b []byte) []byte {
			return append(hostedtest.Frame("news", []byte(`{"error":"none","delta":{"text":"x"}}`)), b...)
		}, ""},
	} {
		r := try(t, given, func(call *call) {
			whole := httptest.NewRecorder()
			new(hostedtest.Service).ServeHTTP(whole, call.Request)
			_, _ = call.ResponseWriter.Write(c.damage(whole.Body.Bytes()))
		})
		if got := r.records[0]; got.Error != c.kind || c.kind == "" && len(got.Gaps) != 10 {
			t.Errorf("%s: got %q (%s) and %d gaps", c.name, got.Error, got.Message, len(got.Gaps))
		}
	}
}

func TestSageMakerContainers(t *testing.T) {
	on := func(protocol string, container func(*call)) trial {
		return try(t, flags{"api": protocol, "sagemaker_endpoint": "e", "requests": "1"}, func(c *call) {
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				container(&call{ResponseWriter: w, Request: r, began: c.began})
			})
			service := hostedtest.Service{Endpoints: map[string]http.Handler{"e": handler}}
			service.ServeHTTP(c.ResponseWriter, c.Request)
		})
	}
	lines := func(token, last string) func(*call) {
		return func(c *call) {
			for i := range time.Duration(11) {
				c.at(200*ms + i*20*ms)
				_, _ = io.WriteString(c.ResponseWriter, token+"\n")
			}
			_, _ = io.WriteString(c.ResponseWriter, last+"\n")
		}
	}
	on("sagemaker", lines(delta(word), finish+"\n"+usage(11))).wantBase(t)
	on("sagemaker/djl", lines(`{"token":{"text":" word"}}`,
		`{"generated_text":"","details":{"finish_reason":"length","generated_tokens":11}}`)).wantBase(t)

	r := on("sagemaker", func(c *call) { http.Error(c.ResponseWriter, "queue full", http.StatusServiceUnavailable) })
	if got := r.records[0]; got.Error != "http_503" || !strings.Contains(got.Message, "queue full") {
		t.Errorf("a container's refusal is %s: %s", got.Error, got.Message)
	}
}
