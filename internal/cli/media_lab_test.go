//go:build lab

package cli_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio/audiotest"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/metric"
)

// tallyUsage returns a proxy to a server, and adds up the prompt tokens of the replies that pass through it.
// llama.cpp's counters leave out embeddings and rerank, so its replies are all that it says of them.
func tallyUsage(t *testing.T, server string, tokens *atomic.Int64) string {
	address, _ := url.Parse(server)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ModifyResponse = func(response *http.Response) error {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		tokens.Add(gjson.GetBytes(body, "usage.prompt_tokens").Int())
		response.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	return clitest.Serve(t, proxy)
}

func TestLabLlamaCountsTheSameTokensInBatches(t *testing.T) {
	for _, c := range []struct {
		api, serverFlags string
		perItem          int64
	}{
		{"embeddings", "--embeddings --pooling mean", 1 + 40 + 1}, // [CLS] text [SEP]
		{"rerank", "--reranking", 1 + 16 + 1 + 40},                // [CLS] query [SEP] document
	} {
		t.Run(c.api, func(t *testing.T) {
			var theirs atomic.Int64
			bert := []string{"--model", labtest.Path(t, "encoders", "bert.gguf"), "--ctx-size", "2048"}
			front := tallyUsage(t, labtest.Llama(t, append(bert, strings.Fields(c.serverFlags)...)...), &theirs)
			cell := onlyCell(t, front, "--api", c.api, "--tokenizer", labtest.Path(t, "encoders", "bert"),
				"--batch-size", "48", "--input-tokens", "40", "--requests", "4", "--concurrency", "2")
			ours := int64(cell.Tokens.Input)
			if cell.Items != 4*48 || ours != theirs.Load() || ours != cell.Items*c.perItem {
				t.Errorf("%d items of %d tokens in all, where the server counted %d", cell.Items, ours, theirs.Load())
			}
			if cell.Account != nil {
				t.Errorf("counters that stood still are given as the server's account: %+v", cell.Account)
			}
			if cell.HasWarning("prompt_length", "cache_hits", "work_missing", "other_traffic", "counters_partial") {
				t.Errorf("a false alarm: %+v", cell.Warnings)
			}
		})
	}
}

func TestLabWhisperTranscribes(t *testing.T) {
	folder := audiotest.Folder(t, 2*time.Second, 3*time.Second)
	describe(t, folder, "file_name,text\n2s.wav,one two\n3s.wav,three four\n")
	c := onlyCell(t, labtest.Whisper(t), "--api", "transcription", "--path", "/inference", "--model", "tiny",
		"--audio", folder, "--requests", "2", "--answer-column", "text")
	if wer := *c.Quality.Share(metric.WordErrorRate); wer != 4 || c.Garbled > 0 {
		t.Errorf("eight wrong words for two give a rate of %v, and %d garbled replies", wer, c.Garbled)
	}
	if c.Audio.Seconds != 5 || c.RTF.Count != 2 || c.HasWarning("empty_replies", "audio_unsalted") {
		t.Errorf("%+v %+v", c.Audio, c.Warnings)
	}
	wantRatio(t, "the run's RTFx", *c.Throughput.Audio, *c.Throughput.Requests, 2.5)
}
