package wire

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
)

func FuzzPlainHeadAgreesWithNetHTTP(f *testing.F) {
	const ok = "HTTP/1.1 200 OK\r\n"
	size, length := plainHead([]byte(ok + "connection: Keep-Alive\r\ncontent-length: 12\r\n\r\n{"))
	if size != 63 || length != 12 {
		f.Errorf("a plain head is %d bytes, before %d", size, length)
	}
	for _, fields := range []string{
		"",
		"Content-Length: 0",
		"Content-Length: +1",
		"Content-Length: 1\r\nContent-Length: 2",
		"Content-Length: 1\r\n 2",
		"Content-Length: 1\r\nConnection: close",
		"Content-Length: 1\r\nTransfer-Encoding: chunked",
		"Content-Length: 1\r\nContent-Encoding: gzip",
		"Content-Length: 99999999999999999999",
		"Content-Length: 1\n\nA: b",
	} {
		f.Add(ok + fields + "\r\n\r\nbody")
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, length := plainHead([]byte(text))
		source := strings.NewReader(text)
		reader := bufio.NewReader(source)
		r, err := http.ReadResponse(reader, nil) //nolint:bodyclose // It is a string.
		// net/http also refuses odd bytes in fields that say nothing of the body.
		if size == 0 || err != nil && strings.Contains(err.Error(), "malformed MIME header") {
			return
		}
		consumed := len(text) - source.Len() - reader.Buffered()
		plain := err == nil && !r.Close && r.Header.Get("Content-Encoding") == ""
		if !plain || r.ContentLength != length || size != consumed {
			t.Errorf("a head of %d bytes before %d, but net/http has %+v, %v", size, length, r, err)
		}
	})
}
