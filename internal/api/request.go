package api

import (
	"net/http"
	"strings"
	"time"
)

// A Request is the content to send.
type Request struct {
	Messages  []Message
	MaxTokens int
	// Batch holds the texts to embed in place of the messages, or the documents to rank.
	Batch []string
	// Model replaces the one that the cell's requests name, unless it is empty.
	Model  string
	Fields Fields
	// Raw is the whole body, for the protocol that takes no prompt.
	Raw []byte
	// Header holds this request's own headers. They replace those of the same name that every request has.
	Header http.Header
	// Class names the class of a mix that the request belongs to. It is not sent.
	Class string
	// CancelAfter, if set, is how long after its last byte the client hangs up, unless the reply has ended.
	CancelAfter time.Duration
}

// Text is the request as one prompt, for protocols that have no roles.
func (r Request) Text() string {
	texts := make([]string, len(r.Messages))
	for i, m := range r.Messages {
		texts[i] = m.Text()
	}
	// JSON would replace the bad bytes anyway, and an echo would then be longer than this.
	return strings.ToValidUTF8(strings.Join(texts, "\n\n"), "\uFFFD")
}

// A Message is one turn of a conversation.
type Message struct {
	Role  string
	Parts []Part
	// Raw is the message as a user's file gave it, where it holds more than a role and text.
	// It is in the shape of OpenAI's chat, so only that protocol sends it, in place of all parts but images.
	Raw map[string]any
}

// A PartKind says what a part of a message holds.
type PartKind uint8

// The kinds of part. Encode refuses a kind that its protocol cannot send.
// Tool calls are parts of an assistant's message. A tool's result is the one part of a message whose role is tool.
const (
	TextPart PartKind = iota
	ImagePart
	AudioPart
	ToolCallPart
	ToolResultPart
)

var partNames = map[PartKind]string{
	ImagePart:      "images",
	AudioPart:      "audio",
	ToolCallPart:   "tool calls",
	ToolResultPart: "tool results",
}

// A Part is one piece of a message's content.
type Part struct {
	Kind PartKind `json:",omitzero"`
	// Text is a text part's text, a tool call's arguments or a tool's result.
	Text string
	// Media is the content of an image part or an audio part.
	Media Media `json:",omitzero"`
	// ID ties a tool's result to its call, and Name is the tool's.
	ID, Name string `json:",omitzero"`
	// CacheMark is the JSON of Anthropic's cache_control, if the prompt is to be cached up to the end of this part.
	CacheMark string `json:",omitzero"`
}

// Media is an image or a sound, already encoded. Bodies share its bytes, so they must not change.
type Media struct {
	MIME   string
	Base64 []byte
	// Format is a sound's, such as wav. Data is its bytes, in place of Base64, for a protocol that posts a form.
	Format string `json:",omitzero"`
	Data   []byte `json:",omitzero"`
	// Seconds is a sound's length.
	Seconds float64 `json:",omitzero"`
}

func (m Media) url() string { return "data:" + m.MIME + ";base64," + string(m.Base64) }

// TextMessage returns a message that holds only text.
func TextMessage(role, text string) Message {
	return Message{Role: role, Parts: []Part{{Kind: TextPart, Text: text}}}
}

// Text joins the message's text parts, or is the result of a tool.
func (m Message) Text() string {
	var text string
	for _, part := range m.Parts {
		if part.Kind == TextPart || part.Kind == ToolResultPart {
			text += part.Text
		}
	}
	return text
}

// ToolCalls returns the message's tool call parts.
func (m Message) ToolCalls() []Part {
	var calls []Part
	for _, part := range m.Parts {
		if part.Kind == ToolCallPart {
			calls = append(calls, part)
		}
	}
	return calls
}

// ToolResultMessage returns the message that answers a tool call.
func ToolResultMessage(call Part, result string) Message {
	return Message{Role: "tool", Parts: []Part{{Kind: ToolResultPart, Text: result, ID: call.ID, Name: call.Name}}}
}

// toolResult returns the result that the message holds, if it answers a tool call.
func (m Message) toolResult() (Part, bool) {
	if len(m.Parts) == 0 || m.Parts[0].Kind != ToolResultPart {
		return Part{}, false
	}
	return m.Parts[0], true
}

// Images returns the content of the message's image parts.
func (m Message) Images() []Media {
	var images []Media
	for _, part := range m.Parts {
		if part.Kind == ImagePart {
			images = append(images, part.Media)
		}
	}
	return images
}

// content returns the message's text if it has no images or sound, and otherwise a list of its parts.
func (m Message) content(textType string, imagePart func(Media) object) any {
	if len(m.Images())+len(m.Sounds()) == 0 {
		return m.Text()
	}
	return m.contentParts(textType, imagePart)
}

// contentParts returns the message's text, images and sound as a list.
func (m Message) contentParts(textType string, imagePart func(Media) object) []object {
	var parts []object
	for _, part := range m.Parts {
		switch {
		case part.Kind == ImagePart:
			parts = append(parts, imagePart(part.Media))
		case part.Kind == AudioPart: // Of the protocols that list parts, only chat takes sound.
			parts = append(parts, chatSound(part.Media))
		case part.Kind == TextPart && part.Text != "": // Anthropic refuses an empty part
			parts = append(parts, object{"type": textType, "text": part.Text})
		}
	}
	return parts
}
