package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/aws/smithy-go/eventstream"
)

// A frame of AWS's event stream is a prelude (its length, the headers' length and a checksum of the two), the
// headers, the payload, and a checksum of all that.
const (
	checksumSize = 4
	preludeSize  = 8 + checksumSize
	// maxFrameHeaders is the format's own limit.
	maxFrameHeaders = 128 << 10
)

var (
	// ErrBadFrame ends an event stream whose bytes cannot be trusted.
	ErrBadFrame = errors.New("the reply is not a valid AWS event stream")
	// ErrCutFrame ends an event stream that stops inside a frame.
	ErrCutFrame = errors.New("the stream ended inside a frame")
)

// An Exception is a failure that an event stream reported after its status of 200.
type Exception struct {
	Name string
	// Detail is a JSON object, or plain text.
	Detail string
}

func (e Exception) Error() string { return e.Name + ": " + e.Detail }

// An EventStream reads the frames of a body in AWS's binary format. Like Frames, it reads only when it holds no whole
// frame, so the reader's latest stamp is the time of the frame returned.
type EventStream struct {
	in Frames // its buffer, and the limits on that
	// headers are those of the latest event, which was of that type.
	headers   []byte
	eventType string
	unread    []byte // what Read has yet to give of the latest payload
	// preludes have been found right, and lie by their frame's length. It is made for the first frame.
	preludes *[64][preludeSize]byte
}

// Reset starts on a new body, keeping small buffers.
func (s *EventStream) Reset(r io.Reader) {
	s.in.Reset(r, Lines)
	s.headers = s.headers[:0]
	s.eventType = ""
	s.unread = nil
}

// Next returns the next event's type and payload, or io.EOF at the body's clean end. The payload is the caller's to
// change, until the next is read.
func (s *EventStream) Next() (eventType string, payload []byte, err error) {
	frame, err := s.nextFrame()
	if err != nil {
		return "", nil, err
	}
	payloadAt := preludeSize + binary.BigEndian.Uint32(frame[4:])
	headers := frame[preludeSize:payloadAt]
	// AWS's decoder costs several times what a token's whole path may, and tokens repeat their headers.
	if !bytes.Equal(headers, s.headers) {
		s.eventType, err = decodeEventType(frame)
		if err != nil {
			return "", nil, err
		}
		s.headers = append(s.headers[:0], headers...)
	}
	return s.eventType, frame[payloadAt : len(frame)-checksumSize], nil
}

// Read joins the payloads of SageMaker's events, which are a container's reply cut at any place.
func (s *EventStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		eventType, payload, err := s.Next()
		if err != nil {
			return 0, err
		}
		if eventType == "PayloadPart" {
			s.unread = payload
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// nextFrame returns a whole frame whose lengths and checksums are right.
// The buffer grows with the bytes that arrive, never with the length that a frame claims.
func (s *EventStream) nextFrame() ([]byte, error) {
	prelude, err := s.peek(preludeSize)
	if err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(prelude))
	headersSize := int64(binary.BigEndian.Uint32(prelude[4:]))
	switch {
	case !s.isPrelude(prelude):
		return nil, fmt.Errorf("%w: the checksum of a frame's length is wrong in %q", ErrBadFrame, prelude)
	case size > maxFrame || headersSize > maxFrameHeaders || size < preludeSize+headersSize+checksumSize:
		return nil, fmt.Errorf("%w: a frame claims a length of %d bytes, with %d of headers",
			ErrBadFrame, size, headersSize)
	}
	frame, err := s.peek(int(size))
	if err != nil {
		return nil, err
	}
	if !endsInChecksum(frame) {
		return nil, fmt.Errorf("%w: a frame's checksum is wrong", ErrBadFrame)
	}
	s.in.start += len(frame)
	return frame, nil
}

// isPrelude reports whether a prelude's checksum is right. That of so few bytes is slow to work out, and tokens repeat
// a few lengths. A prelude of zeros passes here, and is refused for its length.
func (s *EventStream) isPrelude(prelude []byte) bool {
	if s.preludes == nil {
		s.preludes = new([64][preludeSize]byte)
	}
	known := &s.preludes[prelude[3]%64]
	if *known == [preludeSize]byte(prelude) {
		return true
	}
	if !endsInChecksum(prelude) {
		return false
	}
	copy(known[:], prelude)
	return true
}

// peek returns the next n bytes without consuming them.
func (s *EventStream) peek(n int) ([]byte, error) {
	in := &s.in
	for len(in.buf)-in.start < n {
		ended := in.err == io.EOF || errors.Is(in.err, io.ErrUnexpectedEOF) //nolint:errorlint // Only a clean end.
		switch {
		case ended && in.start < len(in.buf):
			return nil, ErrCutFrame
		case in.err != nil:
			return nil, in.err
		}
		in.fill()
	}
	return in.buf[in.start : in.start+n], nil
}

func endsInChecksum(data []byte) bool {
	end := len(data) - checksumSize
	return crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

// decodeEventType returns an Exception for a frame that reports one.
func decodeEventType(frame []byte) (string, error) {
	message, err := eventstream.NewDecoder().Decode(bytes.NewReader(frame), nil)
	if err != nil {
		// It is not wrapped, because the decoder's io.EOF is no end of the body.
		return "", fmt.Errorf("%w: a frame's headers cannot be read: %s", ErrBadFrame, err.Error())
	}
	header := func(name string) string {
		value, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(value)
	}
	switch header(":message-type") {
	case "exception":
		return "", Exception{Name: header(":exception-type"), Detail: string(message.Payload)}
	case "error":
		return "", Exception{Name: header(":error-code"), Detail: header(":error-message")}
	}
	return header(":event-type"), nil
}
