package secret

import (
	"bytes"
	"errors"
	"io"
)

// A stream scrubs a text that comes in pieces. However the text is cut, the result is the same.
type stream struct {
	scrubber Scrubber
	// held is the end of the text so far, which may be the start of a secret.
	held []byte
	// hidden is how many bytes at the start of held belong to a secret that has been replaced already.
	hidden int
}

// next takes a piece, and returns as much clean text as is certain. After the last piece it holds nothing back.
func (s *stream) next(piece []byte, last bool) []byte {
	text := piece
	if len(s.held) > 0 {
		s.held = append(s.held, piece...)
		text = s.held
	}
	clean := make([]byte, 0, len(text))
	for ; len(text) > 0; text = text[1:] {
		length, undecided := s.scrubber.match(text, last)
		if undecided {
			break
		}
		if length > 0 && s.hidden == 0 {
			clean = append(clean, Redacted...)
		}
		s.hidden = max(s.hidden, length)
		if s.hidden > 0 {
			s.hidden--
		} else {
			clean = append(clean, text[0])
		}
	}
	s.held = bytes.Clone(text)
	return clean
}

// A Writer scrubs what is written to it, even where a secret straddles two writes. It is not safe for concurrent use.
type Writer struct {
	stream stream
	out    io.Writer
}

// Writer returns a Writer that passes the clean text on to out. Close it at the end of the text.
func (s Scrubber) Writer(out io.Writer) *Writer {
	return &Writer{stream: stream{scrubber: s}, out: out}
}

// Write passes p on at once, except for an end that may be the start of a secret.
func (w *Writer) Write(p []byte) (int, error) {
	if _, err := w.out.Write(w.stream.next(p, false)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close passes on what was held back. It leaves the underlying writer open, and may be called again.
func (w *Writer) Close() error {
	_, err := w.out.Write(w.stream.next(nil, true))
	return err
}

// Reader returns the text of source without the secrets. If source fails, an end that may be the start of a secret
// is dropped.
func (s Scrubber) Reader(source io.Reader) io.Reader {
	return &reader{stream: stream{scrubber: s}, source: source}
}

type reader struct {
	stream stream
	source io.Reader
	clean  []byte // scrubbed, and not yet read
	err    error  // the source's, to return after clean
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.clean) == 0 && r.err == nil && len(p) > 0 {
		n, err := r.source.Read(p)
		r.clean = r.stream.next(p[:n], errors.Is(err, io.EOF))
		r.err = err
	}
	if len(r.clean) == 0 {
		return 0, r.err
	}
	n := copy(p, r.clean)
	r.clean = r.clean[n:]
	return n, nil
}
