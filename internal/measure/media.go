package measure

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// audibleUnderrun is the most that a reply's sound may stall in all, and still count as continuous.
const audibleUnderrun = 100 * ms

// Speech cannot hold more tokens of text than so many a second, and a few beside. People say about four a second,
// and servers offer up to four times that speed.
const (
	mostSpokenPerSecond = 20
	unspokenTokens      = 16
)

// Audio describes the sound of the successful requests: what they sent, or what their replies held.
type Audio struct {
	Seconds    float64  `json:"seconds"`
	PerRequest *Summary `json:"seconds_per_request"`
	// RTFx is each request's seconds of sound over its own latency. The run's is in the throughput.
	RTFx *Summary `json:"rtfx_per_request"`
	// HitRate is the share of requests that repeated an earlier one's sound. Speech has none.
	HitRate *float64 `json:"hit_rate,omitempty"`
	// Underruns counts the stalls in streamed speech.
	// Continuity is the share of replies that stalled for 0.1 s or less.
	Underruns  *int     `json:"underruns,omitempty"`
	Continuity *float64 `json:"continuity,omitempty"`
}

// A mediaTally adds up the batches and the sound of successful requests.
type mediaTally struct {
	items int64

	sound          record.Micros
	lengths, rtfx  Histogram
	hits, unsalted int
	wordless       int // transcriptions with no text
	tooShort       int // sounds that cannot hold the request's text

	streamed, continuous, underruns int
}

func (m *mediaTally) add(r *record.Record) {
	m.items += int64(r.Items)
	a := r.Audio
	if a == nil {
		return
	}
	m.sound += a.Length
	m.lengths.Add(float64(a.Length))
	m.rtfx.Add(float64(a.Length) / float64(max(1, r.End-r.Sent)))
	if a.Hit {
		m.hits++
	}
	if a.Unsalted {
		m.unsalted++
	}
	if r.Textless {
		m.wordless++
	}
	if float64(cmp.Or(r.AskedInput, r.Input)) > unspokenTokens+mostSpokenPerSecond*seconds(a.Length) {
		m.tooShort++
	}
	if a.First == 0 {
		return
	}
	m.streamed++
	m.underruns += a.Underruns
	if a.Underrun <= audibleUnderrun {
		m.continuous++
	}
}

// soundOf returns the seconds of a request's sound.
func soundOf(r *record.Record) float64 {
	if r.Audio == nil {
		return 0
	}
	return seconds(r.Audio.Length)
}

// addTo sets Items and Audio.
func (m *mediaTally) addTo(f *Figures, protocol ProtocolSpec) {
	f.Items = m.items
	if m.lengths.count == 0 {
		return
	}
	f.Audio = &Audio{Seconds: seconds(m.sound), PerRequest: m.lengths.summary(1e6), RTFx: m.rtfx.summary(1)}
	if !protocol.Speaks {
		f.Audio.HitRate = ratio(m.hits, m.lengths.count)
	}
	if m.streamed > 0 {
		f.Audio.Underruns = new(m.underruns)
		f.Audio.Continuity = ratio(m.continuous, m.streamed)
	}
}

// addRates sets the rates of items and of sound, where the cell has them.
func (m *mediaTally) addRates(rates *Throughput, w work, seconds float64) {
	if m.items > 0 {
		rates.Items = ratio(w.items, seconds)
	}
	if m.sound > 0 {
		rates.Audio = ratio(w.sound, seconds)
	}
}

func (j *judge) checkSound() {
	m := &j.media
	if j.often(m.unsalted) {
		fix := "Convert the files to WAV or FLAC."
		if j.spec.Workload.SaltOff {
			fix = "Leave --salt unset."
		}
		j.warn("audio_unsalted", Suspect, fix,
			"%d of %d sounds went as their files have them, so a server that had seen one may have used its cache",
			m.unsalted, j.Requests.OK)
	}
	// A chat's empty replies are judged by their tokens. A few clips of any corpus may hold no words.
	if !j.spec.Protocol.Generates && m.wordless*2 > j.Requests.OK {
		j.warn(codeEmpty, Suspect, "Send real speech, since silence and noise take a model far less work.",
			"%d of %d transcriptions had no text", m.wordless, j.Requests.OK)
	}
	if j.spec.Protocol.Speaks && j.often(m.tooShort) {
		j.warn("speech_short", Suspect, "Listen to one reply. Send shorter texts, and check any --sample-rate.",
			"the sound of %d of %d replies is too short to hold their text, so the server did not read all of it out",
			m.tooShort, j.Requests.OK)
	}
	if m.streamed > 0 && j.TTFA.P50 > 0.9*j.Latency(metric.E2E).P50 {
		j.warn("audio_whole", Valid, "If the server can stream, turn off buffering in any proxy on the way.",
			"the sound came all at once, so the time to first audio is that of the whole reply, and nothing underran")
	}
}
