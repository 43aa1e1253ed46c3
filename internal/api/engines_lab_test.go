//go:build lab

package api

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"net/http"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/wire"
)

// ask sends a request to a real server, and returns its reply and how many messages held output.
func ask(t *testing.T, url, name string, stream bool, messages ...Message) (Reply, int) {
	t.Helper()
	p := Lookup(name)
	o := Options{Model: labtest.Model, Stream: stream, IgnoreEOS: true}
	body := encode(t, name, o, Request{Messages: messages, MaxTokens: 8})
	// llama-server drops a connection after a stream, without saying so.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post(url+p.Path(o), "application/json", bytes.NewBufferString(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	framing := wire.Whole
	if stream {
		framing = framings[p.Framing]
	}
	var f wire.Frames
	f.Reset(response.Body, framing)
	defer f.Reset(nil, framing)
	var r Reply
	r.Reset()
	chunks := 0
	for !r.Done {
		frame, err := f.Next()
		if err == nil {
			err = p.Read(&r, frame.Data)
		}
		if err != nil {
			t.Fatalf("%s, stream %t: %v", name, stream, err)
		}
		if r.has(TextEvent) {
			chunks++
		}
		if f.Framing() == wire.Whole {
			break
		}
	}
	return r, chunks
}

// agree checks that each protocol counts the same prompt as a reference does, and all the output.
func agree(t *testing.T, url, reference string, names []string, messages ...Message) {
	t.Helper()
	want, _ := ask(t, url, reference, true, messages...)
	for _, name := range names {
		for stream, wantChunks := range map[bool]int{true: 8, false: 1} {
			r, chunks := ask(t, url, name, stream, messages...)
			if r.Input <= 0 || r.Input != want.Input || r.Output != 8 || r.Finish == "" || chunks != wantChunks {
				t.Errorf("%s, stream %t: %d in (%s has %d), %d out, %d chunks, finish %q",
					name, stream, r.Input, reference, want.Input, r.Output, chunks, r.Finish)
			}
		}
	}
}

var conversation = []Message{
	TextMessage("system", "Be brief."),
	TextMessage("user", "Hello."),
	TextMessage("assistant", "Yes?"),
	TextMessage("user", "Name a colour."),
}

func checkEmbeddings(t *testing.T, url string) {
	if r, _ := ask(t, url, "embeddings", false, TextMessage("user", "hi there")); r.Input != 5 {
		t.Errorf("embeddings: %d tokens in", r.Input)
	}
}

func TestLabLlamaProtocols(t *testing.T) {
	url := labtest.Llama(t, "--mmproj", labtest.Path(t, "model", "mmproj.gguf"), "--embeddings", "--pooling", "mean")
	agree(t, url, "chat", []string{"responses", "anthropic"}, conversation...)
	agree(t, url, "completions", []string{"llamacpp"}, conversation...)
	checkEmbeddings(t, url)

	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 32, 32))); err != nil {
		t.Fatal(err)
	}
	picture := Media{MIME: "image/png", Base64: base64.StdEncoding.AppendEncode(nil, file.Bytes())}
	message := withImages(TextMessage("user", "Compare."), picture, picture)
	agree(t, url, "chat", []string{"chat", "responses", "anthropic"}, message)
	if r, _ := ask(t, url, "chat", true, message); r.Input < 2*256 {
		t.Errorf("two images made only %d tokens", r.Input)
	}
}

func TestLabOllamaProtocols(t *testing.T) {
	url := labtest.Ollama(t)
	agree(t, url, "chat", []string{"ollama", "responses", "anthropic"}, conversation...)
	agree(t, url, "completions", []string{"ollama-generate"}, conversation...)
	checkEmbeddings(t, url)
}
