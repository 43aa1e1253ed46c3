package wire

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// events is the standard's way to read a stream that is all in hand, with llama.cpp's error field.
func events(body string) []string {
	var all []string
	var data, mark string
	for _, line := range lineEnd.Split(body, -1) {
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			data = strings.TrimSpace(data)
			if data != "" {
				all = append(all, data+mark)
			}
			data = ""
			mark = ""
		case field == "data":
			data += value + "\n"
		case field == "error":
			data += value + "\n"
			mark = " (error)"
		case field == "event" && value == "error":
			mark = " (error)"
		case field == "event":
			mark = ""
		}
	}
	return all
}

func FuzzFramesDoNotDependOnReads(f *testing.F) {
	for _, body := range []string{
		"data: a\r\ndata\r\n\r\n: b\rerror:c\r\r",
		bom + "event: error\ndata:  é\n\ndata: b",
		" \n{a}\r\n\x00b",
	} {
		f.Add(body, []byte{0, 2})
	}
	f.Fuzz(func(t *testing.T, body string, sizes []byte) {
		sizes = append(slices.Clip(sizes), 0)
		for _, framing := range []Framing{SSE, LooseSSE, Lines, Whole} {
			rest := strings.NewReader(body)
			reads := 0
			split := readerFunc(func(p []byte) (int, error) {
				reads++
				return rest.Read(p[:min(len(p), 1+int(sizes[reads%len(sizes)]))])
			})
			got := frames(split, framing)
			want := frames(strings.NewReader(body), framing)
			if !slices.Equal(got, want) {
				t.Errorf("framing %d: in pieces %q, at once %q", framing, got, want)
			}
		}
		stream := ":\n" + body + "\n\n\n" // so that it is no JSON document, and is not cut
		got := frames(strings.NewReader(stream), SSE)
		want := events(stream)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
