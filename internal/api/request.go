package api

import (
	"net/http"
	"strings"
)

// A Request is the content to send.
type Request struct {
	Messages  []Message
	MaxTokens int
	// Raw is the whole body, for the protocol that takes no prompt.
	Raw []byte
	// Header holds this request's own headers. They replace those of the same name that every request has.
	Header http.Header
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
	// It is in the shape of OpenAI's chat, so only that protocol sends it, in place of the text parts.
	Raw map[string]any
}

// A PartKind says what a part of a message holds.
type PartKind uint8

// The kinds of part. Encode refuses a kind that its protocol cannot send, and none sends the last three.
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
}

// Media is an image or a sound, already encoded. Bodies share its bytes, so they must not change.
type Media struct {
	MIME   string
	Base64 []byte
}

func (m Media) url() string { return "data:" + m.MIME + ";base64," + string(m.Base64) }

// TextMessage returns a message that holds only text.
func TextMessage(role, text string) Message {
	return Message{Role: role, Parts: []Part{{Kind: TextPart, Text: text}}}
}

// Text joins the message's text parts.
func (m Message) Text() string {
	var text string
	for _, part := range m.Parts {
		if part.Kind == TextPart {
			text += part.Text
		}
	}
	return text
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

// content returns the message's text if it has no images, and otherwise a list of its parts.
func (m Message) content(textType string, imagePart func(Media) object) any {
	if len(m.Images()) == 0 {
		return m.Text()
	}
	var parts []object
	for _, part := range m.Parts {
		if part.Kind == ImagePart {
			parts = append(parts, imagePart(part.Media))
		} else if part.Text != "" { // Anthropic refuses an empty part
			parts = append(parts, object{"type": textType, "text": part.Text})
		}
	}
	return parts
}
