package wire

import (
	"bufio"
	"bytes"
	"io"
)

// plainHead reads the commonest head without allocating: a 200 with a Content-Length, on a connection that stays
// open. For anything else, or a head that is not all there yet, headSize is 0, and net/http decides.
func plainHead(data []byte) (headSize int, bodySize int64) {
	if !bytes.HasPrefix(data, []byte("HTTP/1.1 200 ")) {
		return 0, 0
	}
	_, rest, ok := cutLine(data) // the status line
	if !ok {
		return 0, 0
	}
	length := int64(-1) // until Content-Length comes
	for {
		var line []byte
		line, rest, ok = cutLine(rest)
		if !ok {
			return 0, 0
		}
		if len(line) == 0 && length >= 0 {
			return len(data) - len(rest), length
		}
		name, value, isField := bytes.Cut(line, []byte(":"))
		if !isField || !isPlainField(name, value) {
			return 0, 0
		}
		if equalFold(name, "content-length") {
			repeated := length >= 0
			length = decimal(bytes.Trim(value, " \t"))
			if repeated || length < 0 {
				return 0, 0
			}
		}
	}
}

// cutLine splits data after its first line. It reports false unless that line ends in CRLF.
func cutLine(data []byte) (line, rest []byte, ok bool) {
	end := bytes.IndexByte(data, '\n')
	if end < 1 || data[end-1] != '\r' {
		return nil, nil, false
	}
	return data[:end-1], data[end+1:], true
}

// isPlainField reports whether a header leaves the body as it is, and the connection open.
func isPlainField(name, value []byte) bool {
	switch {
	case len(name) == 0 || name[0] <= ' ': // White space continues the line before.
		return false
	case equalFold(name, "transfer-encoding") || equalFold(name, "content-encoding"):
		return false
	case equalFold(name, "connection"):
		return equalFold(bytes.Trim(value, " \t"), "keep-alive")
	}
	return true
}

func equalFold(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

// decimal returns -1 for anything but a number that fits.
func decimal(digits []byte) int64 {
	if len(digits) == 0 || len(digits) > 18 {
		return -1
	}
	var n int64
	for _, d := range digits {
		if d < '0' || d > '9' {
			return -1
		}
		n = n*10 + int64(d-'0')
	}
	return n
}

// A sizedBody is the body that follows a plain head.
type sizedBody struct {
	reader *bufio.Reader
	left   int64
}

func (b *sizedBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.reader.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if b.left == 0 {
		return n, io.EOF
	}
	if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}
