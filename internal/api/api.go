// Package api holds the protocols of model servers, a file each: how to build a
// request, and how to read its reply. It knows nothing of sockets or statistics.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

var protocols = map[string]*Protocol{
	"chat":            &chat,
	"completions":     &completions,
	"embeddings":      &embeddings,
	"rerank":          &rerank,
	"transcription":   &transcription,
	"speech":          &speech,
	"responses":       &responses,
	"anthropic":       &anthropic,
	"bedrock":         &bedrock,
	"gemini":          &gemini,
	"ollama":          &ollama,
	"ollama-generate": &ollamaGenerate,
	"tgi":             &tgi,
	"kserve":          &kserve,
	"triton":          &triton,
	"djl":             &djl,
	"llamacpp":        &llamaCpp,
	"vllm-generate":   &vllmGenerate,
	"mii":             &mii,
	"raw":             &raw,
}

// Lookup returns the protocol of that name, or nil.
func Lookup(name string) *Protocol { return cmp.Or(protocols[name], onSageMaker[name]) }

// Names lists the protocols.
func Names() []string { return slices.Sorted(maps.Keys(protocols)) }

// A Framing is the way that a reply's body is cut into messages.
type Framing int

// The framings.
const (
	Whole     Framing = iota // the body is one message
	SSE                      // server-sent events
	Lines                    // each message ends in a line break or NUL
	LooseSSE                 // server-sent events, among which bare JSON objects are messages too
	AWSEvents                // AWS's binary frames, which hold Converse's events
)

// A Protocol is one way to ask a server for output.
type Protocol struct {
	// Path is where to post, below the server's base URL, unescaped. Empty means the URL as given.
	// A Service's path is escaped, and may have a query.
	Path func(Options) string
	// Service is empty for a protocol that any server may speak.
	Service Service
	// Framing is how a streamed reply is cut. A protocol whose framing is Whole never streams.
	Framing Framing
	// ContentType is that of a body that is not JSON.
	ContentType string

	Prompts    bool // it takes a prompt
	Roles      bool // it takes messages, and the server applies a chat template to them
	Images     bool // it takes images
	Tools      bool // its messages hold tool calls and their results
	RawChat    bool // it sends a message of OpenAI's chat as it is, whatever that holds
	CacheMarks bool // it takes Anthropic's cache_control, and a message's texts as separate blocks
	NeedsModel bool // the request names a model
	Lists      bool // its servers list their models at /v1/models
	IgnoresEOS bool // it can ask for the whole length
	Generates  bool // its replies hold output tokens
	OpenEnded  bool // it has no last message, so a clean end of the body is success

	Audio       bool // it takes sound
	Batches     bool // a request may hold several texts, each with a result of its own
	Ranks       bool // those texts are documents, and the prompt is their query
	Transcribes bool // a request is a form with one sound, and its prompt is only a hint
	Speaks      bool // its replies are sound

	// build returns the body, before the user's extra fields are merged into it.
	build func(Options, Request) object
	// fields write a request's fields into the body, and one that is nil refuses its field.
	fields      map[string]fieldWriter
	otherFields fieldPolicy
	// read takes one message of the reply, which is valid JSON. Without it, replies are not looked at.
	read func(r *Reply, data string) error
	// cumulative says that each message repeats the output so far.
	cumulative bool
	// authorize sets the headers that identify the client, where they are not a bearer token.
	authorize func(h http.Header, apiKey string)
}

// CountsInput reports whether the protocol's work is measured in input tokens. That of sound is measured in seconds.
func (p *Protocol) CountsInput() bool { return p.Prompts && !p.Transcribes && !p.Speaks }

// Header returns the headers that every request needs.
func (p *Protocol) Header(apiKey string) http.Header {
	h := http.Header{"Content-Type": {"application/json"}}
	if p.authorize != nil {
		p.authorize(h, apiKey)
	} else if apiKey != "" {
		h.Set("Authorization", "Bearer "+apiKey)
	}
	return h
}

// Options are the settings that all requests of a cell share.
type Options struct {
	Model     string
	Stream    bool
	IgnoreEOS bool
	// LengthField is the one name to give the output limit under. Empty sends all that the protocol has.
	LengthField string
	// Omit are fields of our own that the server refuses.
	Omit []string
	// InputName is KServe's input tensor. Empty means text_input.
	InputName string
	// Endpoint is SageMaker's. Empty means that Model names it.
	Endpoint string
	// Voice is that of speech. SampleRate, unless it is 0, asks for bare samples in place of WAV, and gives their rate.
	Voice      string
	SampleRate int
	// Extra is merged into the body, where null removes a field.
	Extra map[string]any
}

// A Body is a request's bytes, in parts so that large ones need not be copied.
type Body [][]byte

// Size is the body's length in bytes.
func (b Body) Size() int {
	n := 0
	for _, part := range b {
		n += len(part)
	}
	return n
}

type object = map[string]any

// Encode returns the body that asks for r.
func (p *Protocol) Encode(o Options, r Request) (Body, error) {
	if !p.Prompts {
		return Body{r.Raw}, nil
	}
	if err := p.checkParts(r); err != nil {
		return nil, err
	}
	r, lifted := liftLargeParts(r)
	o.Model = cmp.Or(r.Model, o.Model)
	o.IgnoreEOS = o.IgnoreEOS && !r.Fields.Constrained()
	body := p.build(o, r)
	for _, name := range o.Omit {
		delete(body, name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		write := p.fieldWriter(name)
		if write == nil {
			return nil, errors.New("this protocol takes no " + name)
		}
		write(body, r.Fields.Get(name))
	}
	merge(body, o.Extra)
	if p.Transcribes {
		return encodeForm(body, r)
	}
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return spliceLargeParts(data, lifted), nil
}

// checkParts refuses a request with a part that the protocol would have to drop.
func (p *Protocol) checkParts(r Request) error {
	for _, m := range r.Messages {
		for _, part := range m.Parts {
			ofTools := part.Kind == ToolCallPart || part.Kind == ToolResultPart
			takes := part.Kind == TextPart || part.Kind == ImagePart && p.Images || ofTools && p.Tools
			if !takes && (part.Kind != AudioPart || !p.Audio) {
				return errors.New("this protocol takes no " + partNames[part.Kind])
			}
		}
	}
	return nil
}

// setLimit puts the output limit in fields, under the protocol's name for it unless the user chose another.
// A protocol that has no limit passes no name.
func (o Options) setLimit(fields object, name string, r Request) {
	name = cmp.Or(o.LengthField, name)
	if name != "" {
		fields[name] = r.MaxTokens
	}
}

// setIgnoreEOS asks the server to generate up to the limit, if the user wants that.
func (o Options) setIgnoreEOS(fields object, name string) {
	if o.IgnoreEOS {
		fields[name] = true
	}
}

// generatePath is the last part of the path, for servers that stream at a path of its own.
func (o Options) generatePath() string {
	if o.Stream {
		return "/generate_stream"
	}
	return "/generate"
}

// merge adds one object's fields to another, at any depth. A null removes its field.
func merge(into, from object) {
	for key, value := range from {
		inner, isObject := value.(object)
		if raw, isRaw := into[key].(json.RawMessage); isRaw && isObject && raw[0] == '{' {
			into[key] = members(gjson.ParseBytes(raw))
		}
		existing, wasObject := into[key].(object)
		switch {
		case value == nil:
			delete(into, key)
		case isObject && wasObject:
			merge(existing, inner)
		default:
			into[key] = value
		}
	}
}

func fixedPath(path string) func(Options) string { return func(Options) string { return path } }
