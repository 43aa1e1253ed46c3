package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime/multipart"
	"net/textproto"
	"slices"

	"github.com/tidwall/gjson"
)

// formBoundary is fixed, so that every request has the same head.
const formBoundary = "inferbench-4f9c1e7ab26d48530d7e"

var transcription = Protocol{
	Path:        fixedPath("/v1/audio/transcriptions"),
	Framing:     SSE,
	ContentType: "multipart/form-data; boundary=" + formBoundary,
	Prompts:     true,
	Audio:       true,
	Transcribes: true,
	NeedsModel:  true,
	Lists:       true,
	build: func(o Options, r Request) object {
		body := object{"model": o.Model}
		if hint := r.Text(); hint != "" {
			body["prompt"] = hint
		}
		if o.Stream {
			body["stream"] = true
			body["stream_include_usage"] = true // vLLM
		}
		return body
	},
	read: withErrorCheck(readTranscript),
}

// readTranscript reads a whole reply, an event of OpenAI's stream, or a chunk of vLLM's, which is shaped as chat's.
func readTranscript(r *Reply, message gjson.Result) error {
	if message.Get("choices").Exists() {
		return readOpenAI(r, message.Raw)
	}
	text := message.Get("text")
	switch message.Get("type").Str {
	case "transcript.text.delta":
		r.addTranscript(message.Get("delta").Str)
	case "transcript.text.segment":
		r.addTranscript(text.Str)
	case "transcript.text.done", "":
		if text.Type != gjson.String {
			return lacks("a text", message)
		}
		if !r.transcribed { // Otherwise it repeats the pieces.
			r.addTranscript(text.Str)
		}
		r.readUsage(message.Get("usage"), responsesUsage)
		r.Done = true
	}
	return nil
}

func (r *Reply) addTranscript(text string) {
	r.transcribed = r.transcribed || text != ""
	r.add(TextEvent, text)
}

// encodeForm returns the fields and the request's sound as a form. The sound's bytes are not copied.
func encodeForm(fields object, r Request) (Body, error) {
	var sounds []Media
	for _, m := range r.Messages {
		sounds = append(sounds, m.Sounds()...)
	}
	if len(sounds) != 1 {
		return nil, errors.New("a transcription takes one sound")
	}
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	if err := form.SetBoundary(formBoundary); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := writeFormField(form, name, fields[name]); err != nil {
			return nil, err
		}
	}
	_, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition("file", "audio."+sounds[0].Format)},
		"Content-Type":        {sounds[0].MIME},
	})
	if err != nil {
		return nil, err
	}
	return Body{head.Bytes(), sounds[0].Data, fmt.Appendf(nil, "\r\n--%s--\r\n", formBoundary)}, nil
}

// writeFormField writes a value as OpenAI's clients do: a list as name[], and an object's members as name[key].
func writeFormField(form *multipart.Writer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	parsed := gjson.ParseBytes(data)
	if parsed.Type != gjson.JSON {
		return form.WriteField(name, parsed.String())
	}
	for key, member := range parsed.ForEach {
		if err := writeFormField(form, name+"["+key.Str+"]", encoded(member)); err != nil {
			return err
		}
	}
	return nil
}

// Sounds returns the content of the message's audio parts.
func (m Message) Sounds() []Media {
	var sounds []Media
	for _, part := range m.Parts {
		if part.Kind == AudioPart {
			sounds = append(sounds, part.Media)
		}
	}
	return sounds
}

func chatSound(sound Media) object {
	return object{"type": "input_audio", "input_audio": object{"data": string(sound.Base64), "format": sound.Format}}
}
