package mmmu_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A server records the requests that it is sent.
type server struct {
	url    string
	mu     sync.Mutex
	bodies []gjson.Result
}

// serve starts a server that fails the requests with those numbers, counted from 0.
func serve(t *testing.T, failing ...int) *server {
	s := new(server)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"version":"0.10.2"}`)
	})
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"vlm"}]}`)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		number := len(s.bodies)
		s.bodies = append(s.bodies, gjson.ParseBytes(body))
		if slices.Contains(failing, number) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, `{"choices":[{"message":{"content":"Answer: A"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":300,"completion_tokens":3}}`)
	})
	s.url = clitest.Serve(t, mux)
	return s
}

func (s *server) seen() []gjson.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// images returns the data URL of each request's image.
func (s *server) images() []string {
	var urls []string
	for _, body := range s.seen() {
		urls = append(urls, body.Get("messages.0.content.1.image_url.url").Str)
	}
	return urls
}

// folder returns a folder of n different PNG files of 48 by 32 pixels.
func folder(t *testing.T, n int) string {
	dir := t.TempDir()
	for i := range n {
		picture := image.NewNRGBA(image.Rect(0, 0, 48, 32))
		for at := range 48 * 32 {
			picture.Set(at%48, at/48, color.NRGBA{uint8(i * 20), uint8(at), 0, 255})
		}
		var file bytes.Buffer
		if err := png.Encode(&file, picture); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".png")), file.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func bench(t *testing.T, url, images, flags string) *clitest.Process {
	args := append([]string{"as", "mmmu-bench", "--url", url, "--images", images}, strings.Fields(flags)...)
	return clitest.Command(t, args...).With("HF_HUB_OFFLINE=1").Wait()
}

func wantLines(t *testing.T, p *clitest.Process, requests, images int) {
	t.Helper()
	lines := fmt.Sprintf(`^Total %d requests with %d unique images\nThroughput: \d+\.\d\d req/s\n$`, requests, images)
	if !regexp.MustCompile(lines).MatchString(p.Out) {
		t.Errorf("printed %q, want %s", p.Out, lines)
	}
}

func TestRequest(t *testing.T) {
	s := serve(t)
	wantLines(t, bench(t, s.url, folder(t, 2), "--num_prompts 2").Want(0), 2, 2)
	if len(s.seen()) != 2 {
		t.Fatalf("%d requests were sent", len(s.seen()))
	}
	url := s.images()[0]
	const want = `{"max_tokens":128,"messages":[{"content":[` +
		`{"text":"Answer with the option letter from the given choices directly. ` +
		`The last line of your response should be of the following format: ` +
		`'Answer: $LETTER' (without quotes) where LETTER is one of options.","type":"text"},` +
		`{"image_url":{"url":"IMAGE"},"type":"image_url"}],"role":"user"}],` +
		`"model":"vlm","stream":false,"temperature":0.01}`
	got := strings.Replace(s.seen()[0].Raw, url, "IMAGE", 1)
	if got != want {
		t.Errorf("sent %s\nwant %s", got, want)
	}
	data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(url, "data:image/jpeg;base64,"))
	if err != nil {
		t.Fatal(err)
	}
	size, err := jpeg.DecodeConfig(bytes.NewReader(data))
	if err != nil || size.Width != 48 || size.Height != 32 {
		t.Errorf("the image is %v: %v", size, err)
	}
	tableStart := []byte{8, 6, 6, 7, 6, 5, 8, 7}
	if !bytes.Contains(data, tableStart) {
		t.Error("the image lacks the quantisation table of quality 75")
	}
}

func TestHitRates(t *testing.T) {
	images := folder(t, 10)
	for rate, want := range map[string]int{"0": 10, "0.1": 9, "0.3": 7, "0.6": 4, "0.8": 2, "0.9": 1, "1": 1} {
		s := serve(t)
		p := bench(t, s.url, images, "--num-prompts 10 --max-concurrency 1 --image-hit-rate "+rate).Want(0)
		wantLines(t, p, 10, want)
		// An image's repeats follow it directly, so each distinct image makes one run.
		sent := s.images()
		runs := slices.Compact(slices.Clone(sent))
		distinct := slices.Compact(slices.Sorted(slices.Values(sent)))
		if len(sent) != 10 || len(runs) != want || len(distinct) != want {
			t.Errorf("at %s: %d requests had %d images in %d runs, want %d",
				rate, len(sent), len(distinct), len(runs), want)
		}
	}
}

func TestOnlyCompletedRequestsCount(t *testing.T) {
	// The images go AABBCC: one A fails, and both of B.
	p := bench(t, serve(t, 0, 2, 3).url, folder(t, 3), "--num-prompts 6 --max-concurrency 1 --image-hit-rate 0.5")
	wantLines(t, p.Want(1, "3 of 6 requests failed"), 3, 2)

	p = bench(t, serve(t, 0).url, folder(t, 1), "--num-prompts 1").Want(1, "http_500")
	if p.Out != "" {
		t.Errorf("with no success, printed %q", p.Out)
	}
}

func TestStartsVLLM(t *testing.T) {
	// A mock for vllm records its arguments, and serves the simulated engine.
	bin := gputest.Install(t, 4)
	recorded := filepath.Join(t.TempDir(), "args")
	program, _ := os.Executable()
	script := fmt.Sprintf(`#!/bin/sh
echo "$*" > %q
model=$2
while [ "$1" != --port ]; do shift; done
exec %q sim --model "$model" --port "$2"
`, recorded, program)
	if err := os.WriteFile(filepath.Join(bin, "vllm"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	const flags = "--num-prompts 2 --output-len 2 --model org/vlm --tokenizer org/words --seed 3 " +
		"-tp 2 -q fp8 --enforce_eager --served-model-name org/vlm other --mm-processor-kwargs.max_pixels=4096"
	args := append([]string{"as", "mmmu-bench", "--images", folder(t, 2)}, strings.Fields(flags)...)
	p := clitest.Command(t, args...).With("HF_HUB_OFFLINE=1", "PATH="+bin+":"+os.Getenv("PATH")).Wait().Want(0)
	wantLines(t, p, 2, 2)
	line, _ := os.ReadFile(recorded)
	for _, want := range []string{
		"serve org/vlm", "--tensor-parallel-size 2", "-q fp8", "--enforce-eager -",
		"--tokenizer org/words", "--seed 3", "--generation-config vllm --max-num-batched-tokens 16384",
		"--served-model-name org/vlm other", "--mm-processor-kwargs.max_pixels 4096",
	} {
		if !strings.Contains(string(line), want) {
			t.Errorf("vllm %s lacks %s", line, want)
		}
	}
}

func TestTheCapFillsTheEngine(t *testing.T) {
	p := bench(t, serve(t).url, folder(t, 1), "--num-prompt 1 --image-hit 0 --out run").Want(0)
	results, _ := os.ReadFile(filepath.Join(p.Dir, "run", "results.json"))
	const sequencesOfAnH100 = 1024
	if got := gjson.GetBytes(results, "cells.0.params.concurrency").Int(); got <= sequencesOfAnH100 {
		t.Errorf("only %d requests may be in flight", got)
	}
}

func TestBadInput(t *testing.T) {
	s := serve(t)
	images := folder(t, 2)
	bench(t, s.url, images, "--tensor_parallel_size 2 -q fp8 --enforce-eager").
		Want(2, "--tensor-parallel-size, -q, --enforce-eager: not supported with --url")
	for flags, want := range map[string]string{
		"--image-hit-rate 1.5":          "--image-hit-rate:",
		"--image-hit-rate -0.1":         "--image-hit-rate:",
		"--num-prompts 0":               "--num-prompts:",
		"--output-len 0":                "--output-len:",
		"--max-concurrency 0":           "--max-concurrency:",
		"--num-prompts 3":               "images",
		"--num-prompts 1 --model other": `no model "other"`,
	} {
		bench(t, s.url, images, flags).Want(2, want)
	}
	clitest.Run(t, "as", "mmmu-bench").Want(2, "--model: missing")
	clitest.Run(t, "as", "mmmu-bench", "--model", "m", "-tp", "0").Want(2, "--tensor-parallel-size:")
	clitest.Run(t, "as", "mmmu-bench", "--model", "m", "-tp").Want(2, "-tp: takes one value")
	clitest.Command(t, "as", "mmmu-bench", "--url", s.url).With("HF_HUB_OFFLINE=1").Wait().Want(2, "MMMU/MMMU_Pro")
	if n := len(s.seen()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}
