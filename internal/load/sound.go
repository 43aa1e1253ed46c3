package load

import "github.com/inferbench/inferbench/internal/record"

// leastUnderrun is the shortest stall that counts as an underrun. Shorter ones only add to their total time.
const leastUnderrun = record.Micros(1000)

// addSound takes a piece of a reply's sound, and follows a player that began with the first piece.
func (r *reply) addSound(stamp *Stamp, length record.Micros) {
	if length == 0 { // It is chat's, whose length is not known.
		return
	}
	rec := r.record
	if rec.Audio == nil {
		rec.Audio = &record.Audio{}
	}
	sound := rec.Audio
	r.noteClock(stamp)
	if r.runner.traits.Streams {
		at := max(1, r.arrival(stamp)-rec.Sent)
		if sound.First == 0 {
			sound.First = at
		}
		playedOut := sound.First + sound.Underrun + sound.Length
		stall := max(0, at-playedOut)
		sound.Underrun += stall
		if stall >= leastUnderrun {
			sound.Underruns++
		}
	}
	sound.Length += length
}

// endTranscript ends a transcription with its reply, since the server may work on through sound that has no words.
func (r *reply) endTranscript() {
	r.record.End = max(r.record.End, r.first.end())
	r.record.Textless = r.estimated == 0
}
