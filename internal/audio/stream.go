package audio

import (
	"errors"
	"fmt"
	"time"
)

const (
	// Signature is how many bytes show what a stream holds.
	Signature = 12
	// maxHeader bounds what is kept of a stream while its samples have not begun.
	maxHeader = 64 << 10
)

// A Stream tells how much sound has come of a WAV file or of bare samples that arrive in pieces.
type Stream struct {
	// RawRate is the sample rate of bare samples, which have 16 bits and one channel. At 0 only WAV is taken.
	RawRate int

	header         []byte
	bytesPerSecond int // 0 until the samples begin
	bytes          uint64
}

// Add takes the next piece. A streamed WAV header's length is not believed, since its writer could not know it.
func (s *Stream) Add(piece []byte) error {
	if s.bytesPerSecond > 0 {
		s.bytes += uint64(len(piece))
		return nil
	}
	s.header = append(s.header, piece...)
	if len(s.header) < Signature {
		return nil
	}
	format := containerOf(s.header)
	switch {
	case format == wav:
		return s.readHeader()
	case format != nil || holds(s.header, 0, "ID3"):
		return errors.New("it is compressed, so its bytes do not give its length")
	case s.RawRate == 0:
		return fmt.Errorf("it begins with %q, and not with a WAV header", s.header[:Signature])
	}
	if _, isMP3 := firstMP3Frame(s.header); isMP3 {
		return errors.New("it is MP3, so its bytes do not give its length")
	}
	s.begin(0, 2*s.RawRate)
	return nil
}

func (s *Stream) readHeader() error {
	h, err := readWAVHeader(s.header)
	switch {
	case errors.Is(err, errCutShort) && len(s.header) < maxHeader:
		return nil
	case err != nil:
		return err
	}
	s.begin(h.start, h.bytesPerSecond())
	return nil
}

func (s *Stream) begin(start, bytesPerSecond int) {
	s.bytesPerSecond = bytesPerSecond
	s.bytes = uint64(len(s.header) - start)
	s.header = nil
}

// Length returns how long the sound is that has come so far.
func (s *Stream) Length() time.Duration {
	if s.bytesPerSecond == 0 {
		return 0
	}
	return lengthOf(s.bytes, s.bytesPerSecond)
}
