// Package audio tells how long a sound is, and salts its samples. It leaves a file in its own format.
package audio

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Extensions are those of the files that Inspect reads.
var Extensions = []string{".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a"}

// A Format is a kind of audio file.
type Format struct {
	// Name is also the extension, by which some servers tell the format.
	Name, MIME string

	length func(data []byte) (time.Duration, error)
	// salt returns nil where it cannot change the samples.
	salt func(data []byte, rng *rand.Rand) []byte
}

var (
	wav  = &Format{Name: "wav", MIME: "audio/wav", length: wavLength, salt: saltWAV}
	flac = &Format{Name: "flac", MIME: "audio/flac", length: flacLength, salt: saltFLAC}
	mp3  = &Format{Name: "mp3", MIME: "audio/mpeg", length: mp3Length, salt: saltMP3}
	ogg  = &Format{Name: "ogg", MIME: "audio/ogg", length: oggLength}
	m4a  = &Format{Name: "m4a", MIME: "audio/mp4", length: m4aLength}
)

const (
	// The bounds on a sample rate, in hertz.
	MinRate, MaxRate = 4000, 768000

	maxLength = 24 * time.Hour
)

var errCutShort = errors.New("it is cut short")

// A Clip is what is known of a file.
type Clip struct {
	*Format
	Length time.Duration
}

// Inspect finds a file's format from its bytes, whatever its name, and checks that it is whole.
func Inspect(data []byte) (Clip, error) {
	format := formatOf(data)
	if format == nil {
		return Clip{}, errors.New("this is not WAV, FLAC, MP3, Ogg or M4A audio")
	}
	length, err := format.length(data)
	switch {
	case err != nil:
	case length < time.Millisecond:
		err = errors.New("it holds no sound")
	case length > maxLength:
		err = errors.New("it claims to be over 24 hours long")
	}
	if err != nil {
		return Clip{}, fmt.Errorf("this %s file cannot be used: %w", format.Name, err)
	}
	return Clip{Format: format, Length: length}, nil
}

// Salt returns a file that sounds the same and has other samples, since engines cache by what they decode.
// It may change data. It reports false, and returns data as it was, if the file's encoding does not allow that.
func (f *Format) Salt(data []byte, rng *rand.Rand) ([]byte, bool) {
	if f.salt == nil {
		return data, false
	}
	salted := f.salt(data, rng)
	if salted == nil {
		return data, false
	}
	return salted, true
}

func formatOf(data []byte) *Format {
	if format := containerOf(data); format != nil {
		return format
	}
	rest := data[tagSize(data):]
	if holds(rest, 0, "fLaC") {
		return flac
	}
	if _, found := firstMP3Frame(data); found {
		return mp3
	}
	return nil
}

// containerOf knows the formats that begin with a signature.
func containerOf(data []byte) *Format {
	switch {
	case holds(data, 0, "RIFF") && holds(data, 8, "WAVE"):
		return wav
	case holds(data, 0, "fLaC"):
		return flac
	case holds(data, 0, "OggS"):
		return ogg
	case holds(data, 4, "ftyp"):
		return m4a
	}
	return nil
}

func holds(data []byte, at int, text string) bool {
	return at <= len(data) && bytes.HasPrefix(data[at:], []byte(text))
}

// tagSize returns the length of the ID3 tag that data starts with, or 0.
func tagSize(data []byte) int {
	const header = 10
	if len(data) < header || !holds(data, 0, "ID3") {
		return 0
	}
	size := 0
	for _, b := range data[6:header] {
		size = size<<7 | int(b&0x7f)
	}
	return min(header+size, len(data))
}

// lengthOf returns how long a count of units lasts. It stops beyond maxLength, so that it cannot overflow.
func lengthOf(count uint64, perSecond int) time.Duration {
	seconds := float64(count) / float64(perSecond)
	return time.Duration(min(seconds, 2*maxLength.Seconds())*1e9 + 0.5)
}

func checkRate(rate int) error {
	if rate < MinRate || rate > MaxRate {
		return fmt.Errorf("its sample rate is %d Hz", rate)
	}
	return nil
}

// crc16 goes on with the checksum that FLAC and MP3 share.
func crc16(sum uint16, data []byte) uint16 {
	for _, b := range data {
		sum ^= uint16(b) << 8
		for range 8 {
			sum = sum<<1 ^ 0x8005*(sum>>15)
		}
	}
	return sum
}
