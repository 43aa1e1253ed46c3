package api

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTranscriptionIsAForm(t *testing.T) {
	sound := Media{MIME: "audio/flac", Format: "flac", Data: []byte("\x00\r\n--\xff")}
	request := Request{Messages: []Message{{Parts: []Part{{Text: "a hint"}, {Kind: AudioPart, Media: sound}}}}}
	options := Options{Model: "m", Stream: true, Extra: object{
		"temperature":             0.5,
		"timestamp_granularities": []any{"word", "segment"},
		"chunking_strategy":       object{"type": "server_vad"},
		"stream_include_usage":    nil,
	}}
	body := encode(t, "transcription", options, request)

	posted := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	posted.Header.Set("Content-Type", transcription.ContentType)
	file, header, err := posted.FormFile("file")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data, _ := io.ReadAll(file)
	if string(data) != string(sound.Data) || header.Filename != "audio.flac" {
		t.Errorf("%s holds %q", header.Filename, data)
	}
	want := "map[chunking_strategy[type]:[server_vad] model:[m] prompt:[a hint] stream:[true] temperature:[0.5] " +
		"timestamp_granularities[]:[word segment]]"
	if got := fmt.Sprint(posted.MultipartForm.Value); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}
