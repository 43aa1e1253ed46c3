package api

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio"
)

// maxSound ends a stream of sound that never does.
const maxSound = 4 * time.Hour

var speech = Protocol{
	Path:       fixedPath("/v1/audio/speech"),
	Framing:    SSE, // As a rule the body is the sound itself: see ReadSound.
	Prompts:    true,
	Speaks:     true,
	NeedsModel: true,
	Lists:      true,
	fields: map[string]fieldWriter{
		"voice":        at("voice"),
		"speed":        at("speed"),
		"instructions": at("instructions"),
	},
	build: func(o Options, r Request) object {
		body := object{"model": o.Model, "input": r.Text(), "voice": cmp.Or(o.Voice, "alloy")}
		body["response_format"] = "wav"
		if o.SampleRate > 0 {
			body["response_format"] = "pcm"
		}
		if o.Stream {
			body["stream"] = true // OpenAI always streams, and open servers only if they are asked.
		}
		return body
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		switch message.Get("type").Str {
		case "speech.audio.delta":
			piece, err := base64.StdEncoding.DecodeString(message.Get("audio").Str)
			if err != nil {
				return lacks("audio in base 64", message)
			}
			return r.addSound(piece)
		case "speech.audio.done":
			r.readUsage(message.Get("usage"), responsesUsage)
			r.Done = true
		case "":
			return lacks("audio", message)
		}
		return nil
	}),
}

// IsText reports whether a reply of speech that starts with these bytes holds messages, and not the sound itself.
func IsText(start []byte) bool {
	if slices.ContainsFunc(start, func(b byte) bool { return b > '~' || b < '\t' }) {
		return false
	}
	start = bytes.TrimSpace(start)
	openings := []string{"{", "<", ":", "data:", "event:", "id:"}
	return slices.ContainsFunc(openings, func(opening string) bool { return bytes.HasPrefix(start, []byte(opening)) })
}

// ExpectSound says that a reply with no WAV header holds bare samples at that rate, unless that is 0.
// The caller calls it after Reset.
func (r *Reply) ExpectSound(sampleRate int) { r.sound = audio.Stream{RawRate: sampleRate} }

// ReadSound takes the next bytes of a body that is the sound itself, and sets r.Events to what they add.
func (r *Reply) ReadSound(piece []byte) error {
	r.Events = r.Events[:0]
	return r.addSound(piece)
}

// CheckSound fails a reply of speech that has ended with no samples.
func (r *Reply) CheckSound() error {
	if r.sound.Length() < time.Microsecond {
		return shapeError("the reply held no sound")
	}
	return nil
}

func (r *Reply) addSound(piece []byte) error {
	before := r.sound.Length().Microseconds()
	if err := r.sound.Add(piece); err != nil {
		return shapeError("the reply is not the sound that was asked for: " + err.Error() +
			"; --sample-rate asks for bare samples in place of WAV")
	}
	if r.sound.Length() > maxSound {
		return shapeError("the sound went on past " + maxSound.String())
	}
	if added := r.sound.Length().Microseconds() - before; added > 0 {
		r.Events = append(r.Events, Event{Kind: AudioEvent, SoundMicros: uint32(added)})
	}
	return nil
}
