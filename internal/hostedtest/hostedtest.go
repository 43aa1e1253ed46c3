// Package hostedtest has mocks of Bedrock, SageMaker and Gemini. It shares no code with the client that it
// tests, and the tests in lab/vendors hold it against the vendors' own clients.
package hostedtest

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// The only credentials and region that a Service takes.
const (
	Region       = "us-west-2"
	AccessKeyID  = "AKIDHOSTEDTEST"
	SecretKey    = "hosted/test+secret"
	SessionToken = "hosted-test-session-token"
	BedrockKey   = "hosted-test-bedrock-key"
	GeminiKey    = "hosted-test-gemini-key"
	// RegistryPassword is the one that ECR hands out.
	RegistryPassword = "hosted-test-ecr-password"
)

// Env returns the variables that send a process's requests for AWS to a Service, signed as it wants them.
func Env(url string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + url, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=" + SessionToken,
	}
}

// Config returns the same settings for a client in the test's own process.
func Config() aws.Config {
	return aws.Config{
		Region:      Region,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKeyID, SecretKey, SessionToken),
	}
}

// A Service is all three services at one address. Set its fields before it serves.
type Service struct {
	// Answer gives the reply of Bedrock or Gemini. By default it is as many words as were asked for.
	// Of SageMaker's replies, it gives only the Refusal, and the Exception that follows a container's last byte.
	Answer func(Request) Reply
	// Models are those of Bedrock and Gemini. Empty means any.
	Models []string
	// Endpoints are SageMaker's containers, by endpoint or by "endpoint/component". They are called at /invocations.
	Endpoints map[string]http.Handler
	// OpenAI serves what lies below Bedrock's /openai.
	OpenAI http.Handler
	// Prices are the dollars that an EC2 type costs an hour, in Region.
	Prices map[string]float64
	// Split has each byte written alone. In SageMaker's streams, each byte is also a part of its own.
	Split bool

	mu       sync.Mutex
	requests []Request
}

// A Request is one that a Service received.
type Request struct {
	Number int // from 1
	// URI is the path and query as they were sent.
	URI    string
	Host   string
	Header http.Header
	Body   []byte
	// MaxTokens is set for Answer, where the request has a limit.
	MaxTokens int
}

// A Reply is what a model says, in no service's format.
type Reply struct {
	// Deltas come one a chunk: the first after First, and the rest Gap apart. Each counts as one token.
	Deltas     []Delta
	First, Gap time.Duration
	// Input is the whole prompt's length, of which Cached came from the cache.
	Input, Cached int
	// Thoughts are Gemini's tokens that are counted, but not streamed.
	Thoughts int
	// UsageAfter is how long Bedrock's usage follows the reason to stop.
	UsageAfter time.Duration

	// Refusal fails the request before any output.
	Refusal *Fault
	// Exception ends the stream after the deltas.
	Exception *Fault
	// Unfinished ends the stream after the deltas, with no word on why.
	Unfinished bool
}

// A Delta is text, reasoning, or a whole call of a tool.
type Delta struct {
	Text, Reasoning string
	Tool, Arguments string
}

// A Fault is an error by the name that its service gives it, such as ThrottlingException or RESOURCE_EXHAUSTED.
type Fault struct {
	Status        int
	Name, Message string
}

// Words returns a reply of n words.
func Words(n int) Reply {
	return Reply{Deltas: slices.Repeat([]Delta{{Text: " word"}}, n), Input: 128}
}

// Requests returns all that have come, refused or not.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A call is a request that is being answered.
type call struct {
	Request
	service *Service
	w       http.ResponseWriter
	r       *http.Request
	began   time.Time
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{service: s, w: w, r: r, began: time.Now()}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	c.Request = Request{Number: len(s.requests) + 1, URI: r.RequestURI, Host: r.Host, Header: r.Header, Body: body}
	s.requests = append(s.requests, c.Request)
	s.mu.Unlock()

	// A name with a slash must have been escaped to stay one segment.
	segments := strings.Split(r.URL.EscapedPath(), "/")[1:]
	isCall := r.Method == http.MethodPost && len(segments) == 3
	switch {
	case r.Header.Get("X-Amz-Target") != "":
		c.control()
	case isCall && segments[0] == "model":
		c.converse(segments[1], segments[2])
	case isCall && segments[0] == "endpoints":
		c.invoke(segments[1], segments[2])
	case segments[0] == "openai" && s.OpenAI != nil:
		c.openAI()
	case r.Method == http.MethodPost && geminiPath.MatchString(r.URL.Path):
		c.generate()
	default:
		c.refuseForAWS(unknownOperation)
	}
}

func (c *call) answer() Reply {
	if c.service.Answer != nil {
		return c.service.Answer(c.Request)
	}
	return Words(min(c.MaxTokens, 1<<16))
}

func (c *call) hasModel(name string) bool {
	return len(c.service.Models) == 0 || slices.Contains(c.service.Models, name)
}

// waitFor returns when a reply's delta is due.
func (c *call) waitFor(reply Reply, delta int) {
	c.sleep(time.Until(c.began.Add(reply.First + time.Duration(delta)*reply.Gap)))
}

func (c *call) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.r.Context().Done():
	}
}

// send writes a part of the body at once.
func (c *call) send(data []byte) {
	for piece := range c.pieces(data) {
		_, _ = c.w.Write(piece) // The client may have gone.
		c.w.(http.Flusher).Flush()
	}
}

func (c *call) pieces(data []byte) iter.Seq[[]byte] {
	if c.service.Split {
		return slices.Chunk(data, 1)
	}
	return slices.Chunk(data, max(1, len(data)))
}

func (c *call) sendJSON(status int, value any) {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	c.send(marshal(value))
}

type object = map[string]any

func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // The test's own reply is wrong.
	}
	return data
}

// decodeStrictly refuses a field that the value has no place for.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
