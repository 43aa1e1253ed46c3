package cli_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio/audiotest"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// A mediaServer answers as servers of batches and of sound do, and keeps each text and sound that it got.
type mediaServer struct {
	mu  sync.Mutex
	got []string
}

func serveMedia(t *testing.T) (*mediaServer, string) {
	s := &mediaServer{}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
	})
	routes.HandleFunc("POST /v1/audio/transcriptions", s.transcribe)
	routes.HandleFunc("POST /v1/audio/speech", speak)
	routes.HandleFunc("POST /v1/embeddings", s.batch)
	routes.HandleFunc("POST /v1/rerank", s.batch)
	return s, clitest.Serve(t, routes)
}

func (s *mediaServer) keep(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.got = append(s.got, texts...)
}

func (s *mediaServer) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	got := s.got
	s.got = nil
	return got
}

func (s *mediaServer) transcribe(w http.ResponseWriter, r *http.Request) {
	file, header, err := r.FormFile("file")
	if err != nil || header.Filename != "audio.wav" || r.FormValue("model") != "m" {
		http.Error(w, "a wrong form", http.StatusBadRequest)
		return
	}
	defer file.Close()
	sound, _ := io.ReadAll(file)
	s.keep(string(sound))
	time.Sleep(2 * time.Millisecond)
	fmt.Fprintf(w, `{"text":%q,"usage":{"type":"duration","seconds":1}}`, r.FormValue("language"))
}

// speak makes 20 ms of sound, and then as much again at least 150 ms later.
func speak(w http.ResponseWriter, _ *http.Request) {
	sound := audiotest.WAV(40*time.Millisecond, 8000)
	_, _ = w.Write(sound[:len(sound)-320])
	w.(http.Flusher).Flush()
	time.Sleep(150 * time.Millisecond)
	_, _ = w.Write(sound[len(sound)-320:])
}

// batch counts a word as a token.
func (s *mediaServer) batch(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Input     any
		Query     string
		Documents []string
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	texts := body.Documents
	switch input := body.Input.(type) {
	case string:
		texts = []string{input}
	case []any:
		for _, text := range input {
			texts = append(texts, text.(string))
		}
	}
	s.keep(texts...)
	tokens := 0
	for _, text := range texts {
		tokens += len(strings.Fields(body.Query + " " + text))
	}
	results := strings.Join(slices.Repeat([]string{`{"embedding":[1],"relevance_score":0}`}, len(texts)), ",")
	fmt.Fprintf(w, `{"data":[%s],"usage":{"total_tokens":%d}}`, results, tokens)
}

// runAsGiven is run without an output length, which these protocols do not have.
func runAsGiven(t *testing.T, url string, args ...string) *clitest.Process {
	return clitest.Command(t, append([]string{"run", "--url", url}, args...)...)
}

func wantRatio(t *testing.T, what string, a, b, want float64) {
	t.Helper()
	if got := a / b; !(math.Abs(got/want-1) < 1e-3) {
		t.Errorf("%s: %v / %v is %v, want %v", what, a, b, got, want)
	}
}

func TestTranscription(t *testing.T) {
	s, url := serveMedia(t)
	folder := audiotest.Folder(t, time.Second, 3*time.Second)
	out := filepath.Join(t.TempDir(), "run")
	p := runAsGiven(t, url, "--api", "transcription", "--dataset", folder, "--extra-body", `{"language":"en"}`,
		"--requests", "8", "--warmup", "0", "--repeat", "3", "--slo", "rtf_max=100", "--usd-per-hour", "2",
		"--out", out, "--json").Wait().Want(0)
	if n := distinct(s.take()); n != 24 {
		t.Errorf("%d distinct sounds", n)
	}
	c := p.Results().Cells[0]
	if c.Audio.Seconds != 48 || c.Tokens.Input != measure.NoCount || warned(c, "tokens_estimated") || !c.SLO.Met {
		t.Errorf("%+v %+v %+v", c.Audio, c.Tokens, c.Warnings)
	}
	wantRatio(t, "the run's RTFx", *c.Throughput.Audio, *c.Throughput.Requests, 2)
	wantRatio(t, "a request's RTFx", 1/c.RTF.Max, c.Audio.RTFx.Min, 1)
	wantRatio(t, "an hour of audio", 2, *c.Cost.AudioHour, *c.Throughput.Audio)
	clitest.WantReplayable(t, out)

	clitest.Run(t, "report", out, "--format", "csv").Want(0, "audio_seconds_per_s", ",rtf_p99,", "usd_per_audio_hour")
	clitest.Run(t, "report", out, "--format", "markdown", "--slo", "rtf_max=0.0001").Want(0, "the limit is 0.0001 ×")
	compared := clitest.Run(t, "compare", out, out)
	for _, gate := range []string{"audio_seconds_per_s", "rtf_p50", "slo_rtf_max"} {
		if !strings.Contains(compared.Out, gate) {
			t.Errorf("compare does not gate %s:\n%s%s", gate, compared.Out, compared.Log)
		}
	}
}

func TestABatchInTheExtraBodyIsCountedByItsTexts(t *testing.T) {
	s, url := serveMedia(t)
	c := cellsOf(t, runAsGiven(t, url, "--api", "embeddings", "--extra-body", `{"input":["a","b","c"]}`,
		"--requests", "2", "--warmup", "0", "--json"))[0]
	if got := len(s.take()); c.Items != 6 || got != 6 {
		t.Errorf("%d items, where the server got %d", c.Items, got)
	}
}

// describe gives a folder of sounds its list.
func describe(t *testing.T, folder, rows string) {
	if err := os.WriteFile(filepath.Join(folder, "metadata.csv"), []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTranscriptsAreGradedByAFoldersList(t *testing.T) {
	_, url := serveMedia(t)
	folder := audiotest.Folder(t, time.Second, 2*time.Second)
	describe(t, folder, "file_name,text\n1s.wav,Good morning.\n2s.wav,good day to you\n")
	out := filepath.Join(t.TempDir(), "run")
	args := []string{"--api", "transcription", "--audio", folder, "--grade", "wer", "--requests", "4"}
	c := cellsOf(t, runAsGiven(t, url, append(args, "--extra-body", `{"language":"good morning"}`,
		"--answer-column", "text", "--save-replies", "--out", out, "--json")...))[0]
	if wer := c.Quality.Share(metric.WordErrorRate); wer == nil || *wer != 3.0/6 || warned(c, "cache_unknown") {
		t.Errorf("%+v %+v", c.Quality, c.Warnings)
	}
	clitest.WantReplayable(t, out)
	runAsGiven(t, url, append(args, "--answer-column", "sentence")...).Wait().Want(2, "metadata.csv:", "sentence")
}

// The server bills a query with each document, which is far more than the bytes of the request.
func TestRerankStaysUnderTheCap(t *testing.T) {
	s, url := serveMedia(t)
	runAsGiven(t, url, "--api", "rerank", "--batch-size", "100", "--query-tokens", "999", "--input-tokens", "1",
		"--concurrency", "16", "--requests", "64", "--warmup", "0",
		"--usd-per-million-input", "1", "--max-usd", "0.95").Wait().Want(1, "cap")
	if usd := float64(len(s.take())) * 1000 / 1e6; usd == 0 || usd > 0.95 {
		t.Errorf("the server billed $%v", usd)
	}
}

func TestBatchesAreInTheEstimate(t *testing.T) {
	file := clitest.File(t, "plan.yaml", `
server: {url: "http://localhost:1", api: rerank, usd_per_million_input: 2}
workload: {batch_size: 50, query_tokens: 10, input_tokens: 90}
load: {requests: 100, warmup: 0}`)
	planned := clitest.Run(t, "plan", file, "--json").Want(0)
	if usd := gjson.Get(planned.Out, "cells.0.estimated_usd").Num; math.Abs(usd-1) > 1e-9 {
		t.Errorf("$%v in %s", usd, planned.Out)
	}
}

func TestADryRunShowsTheFieldsOfAForm(t *testing.T) {
	_, url := serveMedia(t)
	runAsGiven(t, url, "--api", "transcription", "--audio", audiotest.Folder(t, time.Second), "--prompt", "a hint",
		"--dry-run").Wait().Want(0, "name=\"prompt\"\n\na hint\n", "audio/wav\n\n…(32")
}

func TestTranscriptionsThatCannotBeBelieved(t *testing.T) {
	_, url := serveMedia(t)
	c := runAsGiven(t, url, "--api", "transcription", "--audio", audiotest.Folder(t, time.Second), "--salt", "off",
		"--requests", "3", "--json").Wait().Want(0).Results().Cells[0]
	if !warned(c, "audio_unsalted") || !warned(c, "empty_replies") || c.Verdict != measure.Suspect {
		t.Errorf("%+v", c.Warnings)
	}
}

func TestSpeech(t *testing.T) {
	_, url := serveMedia(t)
	out := filepath.Join(t.TempDir(), "run")
	c := runAsGiven(t, url, "--api", "speech", "--requests", "2", "--warmup", "0", "--rate", "50",
		"--slo", "rtf_mean=1", "--out", out, "--json").Wait().Want(3).Results().Cells[0]
	if c.Audio.Seconds != 0.08 || c.RTF.Min < 150.0/40 || c.TTFAFromDue == nil || c.Underrun == nil || c.TTFT != nil {
		t.Errorf("%+v", c.Figures)
	}
	if *c.SLO.Limits[0].Value != c.RTFFromDue.Mean || warned(c, "tokens_estimated") {
		t.Errorf("%+v %+v", c.SLO, c.Warnings)
	}
	clitest.WantReplayable(t, out)
}

func TestSoundInChatHasItsHitRate(t *testing.T) {
	var s mediaServer
	inputAudio := regexp.MustCompile(`"input_audio":\{"data":"([^"]+)","format":"wav"\}`)
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		found := inputAudio.FindSubmatch(body)
		if found == nil {
			http.NotFound(w, r)
			return
		}
		if sound, err := base64.StdEncoding.DecodeString(string(found[1])); err != nil || len(sound) != 32044 {
			t.Errorf("%d bytes, %v", len(sound), err)
		}
		s.keep(string(body), string(found[1]))
		fmt.Fprint(w, `{"choices":[{"message":{"content":"a"},"finish_reason":"length"}],`+
			`"usage":{"prompt_tokens":900,"completion_tokens":1}}`)
	}))
	p := runAsGiven(t, url, "--model", "m", "--audio", audiotest.Folder(t, time.Second), "--audio-hit-rate", "0.75",
		"--output-tokens", "1", "--requests", "20", "--concurrency", "1,2", "--warmup", "0", "--json").Wait().Want(0)
	if n := distinct(s.take()); n != 2*2*5 { // Requests that repeat a sound repeat their text too.
		t.Errorf("%d distinct bodies and sounds", n)
	}
	for _, c := range p.Results().Cells {
		if *c.Audio.HitRate != 0.75 || warned(c, "prompt_length") {
			t.Errorf("%+v %+v", c.Audio, c.Warnings)
		}
	}
}

func TestBatchSizeIsAnAxis(t *testing.T) {
	s, url := serveMedia(t)
	out := filepath.Join(t.TempDir(), "run")
	p := runAsGiven(t, url, "--api", "embeddings", "--batch-size", "1,32", "--input-tokens", "20", "--requests", "5",
		"--warmup", "0", "--usd-per-million-input", "0.5", "--out", out, "--json").Wait().Want(0)
	if n := distinct(s.take()); n != 5*33 {
		t.Errorf("%d distinct texts", n)
	}
	for i, c := range p.Results().Cells {
		size := []int{1, 32}[i]
		if c.Items != int64(5*size) || int(c.Tokens.Input) != 100*size || warned(c, "prompt_length") {
			t.Errorf("%d items, %+v %+v", c.Items, c.Tokens, c.Warnings)
		}
		wantRatio(t, "items a request", *c.Throughput.Items, *c.Throughput.Requests, float64(size))
		wantRatio(t, "a million items", *c.Cost.MillionItems, 0.5, 20)
	}
	clitest.WantReplayable(t, out)
	clitest.Run(t, "report", out, "--format", "markdown").Want(0, "items/s", "all batch sizes", "per million items")
}

func TestRerank(t *testing.T) {
	s, url := serveMedia(t)
	args := []string{"--api", "rerank", "--warmup", "0", "--json"}
	c := cellsOf(t, runAsGiven(t, url, append(args, "--input-tokens", "30", "--requests", "4")...))[0]
	if c.Items != 40 || c.Tokens.Input != 40*(16+30) || distinct(s.take()) != 40 || warned(c, "prompt_length") {
		t.Errorf("%d items, %+v %+v", c.Items, c.Tokens, c.Warnings)
	}
	rows := clitest.File(t, "rows.jsonl", `{"query":"q","documents":["a",{"text":"b"},"c"]}`+"\n"+
		`{"query":"r","documents":["d"]}`)
	c = runAsGiven(t, url, append(args, "--dataset", rows, "--requests", "2")...).Wait().Want(0).Results().Cells[0]
	if got := slices.Sorted(slices.Values(s.take())); c.Items != 4 || fmt.Sprint(got) != "[a b c d]" {
		t.Errorf("%d items: %q", c.Items, got)
	}
	if warned(c, "unused_columns") {
		t.Errorf("%+v", c.Warnings)
	}
	runAsGiven(t, url, append(args, "--dataset", rows, "--requests", "1", "--batch-size", "2")...).Wait().Want(0)
	if got := s.take(); fmt.Sprint(got) != "[a b]" {
		t.Errorf("%q", got)
	}
}

func TestBadMediaIsSaidBeforeAnyLoad(t *testing.T) {
	s, url := serveMedia(t)
	good, broken := audiotest.Folder(t, time.Second), audiotest.Folder(t, time.Second, 2*time.Second)
	if err := os.Truncate(filepath.Join(broken, "2s.wav"), 1000); err != nil {
		t.Fatal(err)
	}
	rows := clitest.File(t, "rows.jsonl", `{"query":"q"}`)
	list := clitest.File(t, "list.csv", "File_Name,text\r\ngone.wav,hello\r\n")
	for want, args := range map[string][]string{
		"has no batches":                    {"--batch-size", "8"},
		"over the limit":                    {"--api", "embeddings", "--batch-size", "9999", "--input-tokens", "9999"},
		"rows.jsonl:1: a row to rerank":     {"--api", "rerank", "--dataset", rows},
		"name a folder of audio":            {"--api", "transcription"},
		"has no audio":                      {"--api", "transcription", "--audio", t.TempDir()},
		"2s.wav: this wav file":             {"--api", "transcription", "--audio", broken},
		"list.csv:2":                        {"--api", "transcription", "--dataset", list},
		"rows.jsonl:1: the row names no":    {"--audio", rows},
		"not apply to the protocol ollama":  {"--api", "ollama", "--audio", good},
		"its response_format is wav":        {"--api", "speech", "--extra-body", `{"response_format":"mp3"}`},
		"the text that is salted":           {"--api", "speech", "--extra-body", `{"input":"hello"}`},
		"speech has no ttft":                {"--api", "speech", "--slo", "ttft_p99=1s"},
		"ttfa_p99 needs the protocol":       {"--slo", "ttfa_p99=1s"},
		`"500ms" is not a real-time factor`: {"--api", "speech", "--slo", "rtf_p99=500ms"},
	} {
		runAsGiven(t, url, append(args, "--requests", "2")...).Wait().Want(2, want)
	}
	if got := s.take(); got != nil {
		t.Errorf("the server got %d requests", len(got))
	}
}
