package vllmbench_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/sim"
)

// tally counts the requests by what a function makes of each.
func tally(s *server, of func(request) string) map[string]int {
	counts := map[string]int{}
	for _, sent := range s.seen() {
		counts[of(sent)]++
	}
	return counts
}

func TestFlagsWithoutEffectAreNoted(t *testing.T) {
	const flags = "--num-prompt 2 --random_input 16 --output-len 3 --trust-remote-code --port 9 --dataset-path a " +
		"--sonnet-input-len 9 --burstiness 0.5 --result-dir r --logprobs 2 --extra-body.a.b 1"
	s := serve(t, clitest.Engine(t))
	p := command(t, s.url, flags).Wait().Want(0)
	for _, flag := range strings.Fields("trust-remote-code port dataset-path sonnet-input-len burstiness result-dir") {
		p.Want(0, "--"+flag+" has no effect")
	}
	if n := strings.Count(p.Log, "has no effect"); n != 6 {
		t.Error(p.Log)
	}
	has(t, s.seen()[1].body, "max_tokens", "3", "logprobs", "2", "a.b", "1")
}

func TestDatasetsOfPrompts(t *testing.T) {
	rows := `{"prompt": "own", "output_tokens": 5, "category": "qa", "turns": ["first", "second"], ` +
		`"messages": [{"role": "user", "content": "asked"}, {"role": "user", "content": "again"}]}` + "\n" +
		`{"prompt": "own", "output_tokens": 5, "category": "math", "turns": ["no"], "messages": [{"content": "no"}]}`
	file := clitest.File(t, "qualitative.jsonl", rows)
	const chat = "/v1/chat/completions"
	for _, c := range []struct{ flags, file, path, text, length string }{
		{"custom --endpoint /v1/completions", file, chat, "own", "256"},
		{"custom --skip-chat-template --custom-output-len -1", file, "/v1/completions", "own", "5"},
		{"spec_bench --spec-bench-category qa --output-len 3", file, chat, "first", "3"},
		{"speed_bench --speed-bench-category qa --output-len 4", filepath.Dir(file), chat, "asked", "4"},
		{"hf --hf-name philschmid/mt-bench --hf-output-len 2 --extra-body {}", file, chat, "", "2"},
	} {
		s := serve(t, clitest.Engine(t))
		_, r := saved(t, 0, s.url, "--num-prompts 3 --dataset-name "+c.flags, "--dataset-path", c.file)
		has(t, r, "completed", "3")
		for _, sent := range s.seen() {
			text := sent.body.Get("prompt").Str + sent.body.Get("messages.0.content").Str
			if sent.path != c.path || !strings.HasSuffix(text, c.text) || sent.body.Get("messages.1").Exists() {
				t.Errorf("%s: sent %s to %s", c.flags, sent.body, sent.path)
			}
			has(t, sent.body, "max_tokens", c.length, "ignore_eos", "")
		}
	}
}

func TestBurstGPT(t *testing.T) {
	file := clitest.File(t, "b.csv", "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"+
		"5,ChatGPT,40,9,49,API log\n45,GPT-4,30,4,34,API log\n118,GPT-4,20,0,20,API log\n900,GPT-4,10,3,13,API log\n")
	s := serve(t, clitest.Engine(t))
	saved(t, 0, s.url, "--dataset-name burstgpt --num-prompts 4 --dataset-path "+file)
	got := tally(s, func(r request) string { return r.body.Get("max_tokens").Raw })
	if !maps.Equal(got, map[string]int{"4": 2, "3": 2}) {
		t.Error(got)
	}
}

func TestSonnet(t *testing.T) {
	var poem strings.Builder
	for i := range 50 {
		fmt.Fprintf(&poem, "line %02d of poem\r\n\r\n", i) // four tokens, by the estimate
	}
	s := serve(t, clitest.Engine(t))
	p, _ := saved(t, 0, s.url, "--dataset-name sonnet --num-prompts 4 --sonnet-input-len 60 --sonnet-prefix-len 24 "+
		"--sonnet-output-len 2 --dataset-path "+clitest.File(t, "poem.txt", poem.String()))
	p.Want(0, "lengths are estimates")
	prompts := tally(s, func(r request) string { return r.body.Get("messages.0.content").Str })
	for prompt := range prompts {
		shared := strings.Contains(prompt, ":\nline 00 of poem\nline 01 of poem\n")
		if !shared || strings.Count(prompt, "of poem") != 11 || len(prompts) != 4 {
			t.Errorf("one of %d prompts is %q", len(prompts), prompt)
		}
	}
}

func TestPrefixRepetition(t *testing.T) {
	s := serve(t, clitest.Engine(t))
	saved(t, 0, s.url, "--dataset-name prefix_repetition --num-prompts 14 --prefix-repetition-num-prefixes 3 "+
		"--prefix-repetition-prefix-len 20 --prefix-repetition-suffix-len 10 --output-len 2")
	prefixes := tally(s, func(r request) string { return fmt.Sprint(strings.Fields(r.body.Get("prompt").Str)[:20]) })
	for _, count := range prefixes {
		if count != 4 || len(prefixes) != 3 {
			t.Error(prefixes)
		}
	}
}

func imageSizes(r request) string {
	var sizes []string
	for _, url := range r.body.Get("messages.0.content.#.image_url.url").Array() {
		_, data, _ := strings.Cut(url.Str, ",")
		config, _, _ := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
		sizes = append(sizes, fmt.Sprintf("%dx%d", config.Width, config.Height))
	}
	return strings.Join(sizes, " ")
}

func TestRandomImages(t *testing.T) {
	s := serve(t, clitest.Engine(t))
	saved(t, 0, s.url, small+"--dataset-name random-mm --backend openai-chat --num-prompts 100 "+
		"--random-mm-num-mm-items-range-ratio 1 --random-mm-limit-mm-per-prompt.image 1",
		"--random-mm-bucket-config", "{(32, 48, 1): 4, (64, 64, 1): 1, (64, 64, 8): 5}")
	got := tally(s, imageSizes)
	if got[""] < 48 || got["48x32"] < 38 || got["64x64"] < 9 || len(got) != 3 {
		t.Error(got)
	}
}

func TestAVisionDatasetFetchesOnlyItsFirstFile(t *testing.T) {
	type picture struct {
		Bytes []byte `parquet:"bytes"`
	}
	type message struct {
		Content string `parquet:"content"`
	}
	type row struct {
		Images       []picture   `parquet:"images,list"`
		Conversation [][]message `parquet:"conversation,list"`
	}
	draw := func(side int) picture {
		var data bytes.Buffer
		_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, side, side)))
		return picture{data.Bytes()}
	}
	talk := [][]message{{{"what is this"}}, {{"a square"}}}
	var file bytes.Buffer
	err := parquet.Write(&file, []row{{[]picture{draw(32), draw(99)}, talk}, {[]picture{draw(40)}, talk}})
	if err != nil {
		t.Fatal(err)
	}
	hub := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/datasets/lmarena-ai/VisionArena-Chat/parquet/default/train":
			_, _ = io.WriteString(w, `["/0.parquet", "/1.parquet"]`)
		case "/0.parquet":
			_, _ = w.Write(file.Bytes())
		default:
			t.Errorf("%s was asked for", r.URL)
		}
	}))
	s := serve(t, clitest.Engine(t))
	command(t, s.url, "--backend openai-chat --dataset-name hf --dataset-path lmarena-ai/VisionArena-Chat "+
		"--num-prompts 2 --hf-output-len 2").With("HF_ENDPOINT="+hub, "HF_HUB_OFFLINE=0").Wait().Want(0)
	if got := tally(s, imageSizes); !maps.Equal(got, map[string]int{"32x32": 1, "40x40": 1}) {
		t.Error(got)
	}
	if text := s.seen()[0].body.Get("messages.0.content.0.text").Str; !strings.HasSuffix(text, "what is this") {
		t.Error(text)
	}
}

func TestAdaptersShareTheRequests(t *testing.T) {
	engines := map[string]http.Handler{}
	for _, name := range []string{"a", "org/b"} {
		engines[name] = clitest.Engine(t, func(c *sim.Config) { c.Model = name })
	}
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		for name, engine := range engines {
			if bytes.Contains(body, []byte(`"`+name+`"`)) {
				engine.ServeHTTP(w, r)
				return
			}
		}
		http.NotFound(w, r)
	}))
	_, r := saved(t, 0, s.url, small+"--model base --num-prompts 100 --lora-modules a org/b")
	has(t, r, "completed", "100", "total_output_tokens", "800")
	if got := tally(s, func(r request) string { return r.body.Get("model").Str }); got["a"] != 50 || len(got) != 2 {
		t.Error(got)
	}
}

func TestBatches(t *testing.T) {
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		item := `{"index":0,"embedding":[0.5],"relevance_score":1}`
		fmt.Fprintf(w, `{"data":[%s,%[1]s],"results":[%[1]s,%[1]s],"usage":{"prompt_tokens":32}}`, item)
	}))
	const flags = " --model m --random-input-len 16 --num-prompts 5 --random-batch-size 2"
	_, r := saved(t, 0, s.url, "--backend openai-embeddings"+flags)
	has(t, r, "completed", "3")
	has(t, s.seen()[0].body, "input.#", "2")
	saved(t, 0, s.url, "--backend vllm-rerank --dataset-name random-rerank --endpoint /v1/rerank"+flags)
	has(t, s.seen()[3].body, "documents.#", "2")
}

func TestProfile(t *testing.T) {
	command(t, simURL(t), small+"--num-prompts 1 --profile").Wait().Want(2, "VLLM_TORCH_PROFILER_DIR")

	mux := http.NewServeMux()
	mux.Handle("/", clitest.Engine(t))
	for _, path := range []string{"POST /start_profile", "POST /stop_profile"} {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) {})
	}
	s := serve(t, mux)
	command(t, s.url, small+"--num-prompts 1 --profile").Wait().Want(0, "slows the server")
	if sent := s.seen(); len(sent) != 3 || sent[0].path != "/start_profile" || sent[2].path != "/stop_profile" {
		t.Error(sent)
	}
}
