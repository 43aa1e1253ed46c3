package record

// Audio is the sound that a request sent, or that its reply held. Its times are durations.
type Audio struct {
	Length Micros `json:"length_us"`

	// Of a sound that was sent.
	Hit      bool `json:"hit,omitempty"`      // an earlier request had it too, on purpose
	Unsalted bool `json:"unsalted,omitempty"` // it went as its file has it

	// Of a sound that was streamed back. A player that starts at the first samples stalls Underruns times,
	// for Underrun in all.
	First     Micros `json:"first_us,omitempty"` // from the send
	Underrun  Micros `json:"underrun_us,omitempty"`
	Underruns int    `json:"underruns,omitempty"`
}

func (a *Audio) appendJSON(b []byte) []byte {
	if a == nil {
		return b
	}
	b = number(b, `,"audio":{"length_us":`, a.Length)
	b = flag(b, `,"hit":true`, a.Hit)
	b = flag(b, `,"unsalted":true`, a.Unsalted)
	b = optional(b, `,"first_us":`, a.First)
	b = optional(b, `,"underrun_us":`, a.Underrun)
	b = optional(b, `,"underruns":`, a.Underruns)
	return append(b, '}')
}

// HasMedia reports whether the prompt may hold tokens of images or of sound, which the client cannot count.
func (r *Record) HasMedia() bool { return r.Images > 0 || r.Audio != nil }

// MediaHit reports whether an earlier request had the same images or the same sound.
func (r *Record) MediaHit() bool { return r.ImageHit || r.Audio != nil && r.Audio.Hit }
