package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// A Head is a request's line and headers, up to the value of Content-Length, which comes last.
type Head []byte

// ownFields are the headers that a head writes itself, so that no header can change where a request ends.
var ownFields = map[string]bool{"Host": true, "Content-Length": true, "Transfer-Encoding": true}

// Head returns the head of a request with extra headers, which replace the endpoint's of the same name.
// It refuses a header that could break out of its line. With no extra headers it does no work.
func (e *Endpoint) Head(extra http.Header) (Head, error) {
	if len(extra) == 0 {
		return e.head, nil
	}
	header := e.header.Clone()
	for name, values := range extra {
		if err := checkField(name, values); err != nil {
			return nil, err
		}
		header[http.CanonicalHeaderKey(name)] = values
	}
	return e.format(header), nil
}

func (e *Endpoint) format(header http.Header) Head {
	var head bytes.Buffer
	host := cmp.Or(header.Get("Host"), e.url.Host)
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", e.uri, host)
	_ = header.WriteSubset(&head, ownFields) // a buffer does not fail
	head.WriteString("Content-Length: ")
	return head.Bytes()
}

// checkField leaves the value out of its errors, since that may be a secret.
func checkField(name string, values []string) error {
	if name == "" || strings.ContainsFunc(name, notInName) {
		return fmt.Errorf("%.100q is not a header's name", name)
	}
	for _, value := range values {
		if strings.ContainsFunc(value, notInValue) {
			return fmt.Errorf("the header %s holds a line break or another control character", name)
		}
	}
	return nil
}

func notInName(r rune) bool {
	return r <= ' ' || r >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

func notInValue(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

// Append appends the whole head of a request whose body has that many bytes.
func (h Head) Append(b []byte, bodySize int) []byte {
	b = append(b, h...)
	b = strconv.AppendInt(b, int64(bodySize), 10)
	return append(b, "\r\n\r\n"...)
}
