package vllmbench_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

func TestBadFlagsAreRefusedByName(t *testing.T) {
	s := serve(t, clitest.Engine(t))
	for flags, want := range map[string]string{
		"--no_such a b --api-key=hunter22":                 "--no-such, --api-key: not supported",
		"--random 1":                                       "is ambiguous",
		"--blazedit-min-distance 0.1":                      "built by vLLM's own code",
		"--dataset-name random-mm":                         "need openai-chat",
		"--dataset-name random-rerank":                     "--backend vllm-rerank",
		"--dataset-name prefix_repetition --num-prompts 9": "--prefix-repetition-num-prefixes:",
		"--dataset-name hf --dataset-path yale-nlp/MMVU":   "it is video",
		"--backend tgi":                                    `--backend: "tgi" is not supported`,
		"--backend openai --endpoint-type openai-chat":     "--endpoint-type:",
		"--endpoint /v1/chat/completions":                  "--endpoint:",
		"--dataset-name poem":                              `--dataset-name: "poem"`,
		"--dataset-name sharegpt":                          "--dataset-path: missing",
		"--num-prompts 0":                                  "--num-prompts:",
		"--num-prompts many":                               `--num-prompts: "many" is not a whole number`,
		"--num-prompts":                                    "--num-prompts: takes one value",
		"--num-warmups -1":                                 "--num-warmups:",
		"--max-concurrency 0":                              "--max-concurrency:",
		"--request-rate -1":                                "--request-rate:",
		"--request-rate nan":                               "--request-rate:",
		"--request-rate 1 --burstiness 0":                  "--burstiness:",
		"--random-range-ratio 1":                           "--random-range-ratio:",
		"--random-input-len 99999999":                      "--random-input-len:",
		"--random-prefix-len -1":                           "--random-prefix-len:",
		"--ramp-up-strategy linear":                        "--ramp-up-start-rps:",
		"--ignore-eos false":                               "--ignore-eos: takes no value",
		"--percentile-metrics ttft,e2e":                    `--percentile-metrics: "e2e"`,
		"--metric-percentiles 101":                         "--metric-percentiles:",
		"--goodput ttft:1 itl:1":                           `--goodput: "itl:1"`,
		"--header Authorization=Bearer hunter22":           "--header: value 2",
		"--metadata a":                                     "--metadata:",
		"--extra-body [1]":                                 "--extra-body:",
		"--temperature inf":                                "--temperature:",
		"--tokenizer no/such":                              "--tokenizer:",
		"--save-result --result-filename .":                "--result-filename:",
	} {
		p := command(t, s.url, flags).Wait().Want(2, want)
		if strings.Contains(p.Log, "hunter22") {
			t.Errorf("%s: a secret is in %s", flags, p.Log)
		}
	}
	if n := len(s.seen()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestHelp(t *testing.T) {
	clitest.Run(t, "as", "vllm-bench-serve", "--help").Want(0, "--random-range-ratio", "(default 1024)")
}

func TestDefaultRequest(t *testing.T) {
	s := serve(t, clitest.Engine(t))
	host, port, _ := strings.Cut(strings.TrimPrefix(s.url, "http://"), ":")
	p := clitest.Run(t, "as", "vllm-bench-serve", "--host", host, "--port", port,
		"--num-prompts", "2", "--burstiness", "1.0", "--out", "run")
	p.Want(0, "using the server's /tokenize")
	seen := s.seen()
	if len(seen) != 2 || seen[0].path != "/v1/completions" {
		t.Fatalf("sent %v", seen)
	}
	has(t, seen[0].body,
		"model", `"sim"`,
		"max_tokens", "128",
		"ignore_eos", "true",
		"stream", "true",
		"temperature", "",
		"repetition_penalty", "1",
	)
	params := cells(t, p)[0].Params
	if params.Text("input_tokens") != "1024" || params.Text("rate") != "inf" {
		t.Errorf("the cell is %v", params)
	}
}

func TestRequestOptions(t *testing.T) {
	s := serve(t, clitest.Engine(t))
	const flags = small + "--backend openai-chat --endpoint /chat/completions " +
		"--model not/listed --served-model-name sim --num-prompts 1 --temperature 0 --top_k 5"
	const extraBody = `{"seed": 9007199254740993, "top_k": 7, "stop": ["1"]}`
	p := command(t, s.url+"/v1", flags, "--header", "X-A=1", "X-B=b c=d", "--extra-body", extraBody)
	p.With("OPENAI_API_KEY=key").Wait().Want(0, "No tokenizer")
	sent := s.seen()[0]
	has(t, sent.body,
		"model", `"sim"`,
		"temperature", "0",
		"top_k", "7",
		"seed", "9007199254740993",
		"stop", `["1"]`,
		"messages.#", "1",
	)
	h := sent.header
	hasHeaders := h.Get("X-A") == "1" && h.Get("X-B") == "b c=d" && h.Get("Authorization") == "Bearer key"
	if sent.path != "/v1/chat/completions" || !hasHeaders {
		t.Errorf("sent %v to %s", h, sent.path)
	}
}

func TestOwnEndpoint(t *testing.T) {
	s := serve(t, http.StripPrefix("/gateway", clitest.Engine(t)))
	_, r := saved(t, 0, s.url, small+"--endpoint /gateway/v1/completions --model sim --num-prompts 1")
	has(t, r, "completed", "1")
}

func TestLoadFlags(t *testing.T) {
	url := simURL(t)
	for _, c := range []struct{ flags, want string }{
		{
			"--request-rate 200 --burstiness 0.5 --max-concurrency 2",
			"rate=200 burstiness=0.5 concurrency=2 warmup=0",
		},
		{
			"--request-rate 200 --burstiness inf --seed 3",
			"arrival=even seed=3",
		},
		{
			"--ramp-up-strategy linear --ramp-up-start-rps 50 --ramp-up-end-rps 99",
			"rate=50 ramp_to=99 ramp=exponential",
		},
		{
			"--random-input-len 25 --random-range-ratio 0.1 --random-prefix-len 032",
			"input_tokens=22..28 output_tokens=7..9 prefix_tokens=32",
		},
	} {
		p := command(t, url, small+"--num-prompts 2 "+c.flags).Wait().Want(0)
		params := cells(t, p)[0].Params
		for pair := range strings.FieldsSeq(c.want) {
			key, value, _ := strings.Cut(pair, "=")
			if params.Text(key) != value {
				t.Errorf("%s: %s is %s, want %s", c.flags, key, params.Text(key), value)
			}
		}
	}
}

func TestWarmUpEndsFirst(t *testing.T) {
	engine := clitest.Engine(t)
	var started, early atomic.Int32
	var warm atomic.Bool
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			engine.ServeHTTP(w, r)
			return
		}
		number := started.Add(1)
		if number == 1 { // the warm-up
			fmt.Fprint(w, `data: {"choices":[{"text":"a"}]}`+"\n\n")
			w.(http.Flusher).Flush()
			warm.Store(true)
			fmt.Fprint(w, `data: {"choices":[{"text":"b","finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
			return
		}
		if !warm.Load() {
			early.Add(1)
		}
		engine.ServeHTTP(w, r)
	}))
	_, r := saved(t, 0, s.url, small+"--num-warmups 1 --num-prompts 8")
	has(t, r, "completed", "8", "total_output_tokens", "64")
	if started.Load() != 9 || early.Load() > 0 {
		t.Errorf("%d requests, %d of them during the warm-up", started.Load(), early.Load())
	}
}

func TestReadyCheck(t *testing.T) {
	engine := clitest.Engine(t)
	var asked atomic.Int32
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	command(t, s.url, small+"--num-prompts 1 --ready-check-timeout-sec 600").Wait().Want(0, "Waiting up to 600 s")
	asked.Store(-1000) // The server fails its next thousand requests.
	command(t, s.url, "--ready-check-timeout-sec 1").Wait().Want(2, "--ready-check-timeout-sec:", "not ready")
}

func TestEmbeddings(t *testing.T) {
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":[{"index":0,"embedding":[0.5]}],"usage":{"prompt_tokens":16}}`)
	}))
	p, r := saved(t, 0, s.url, "--backend openai-embeddings --model m --random-input-len 16 --num-prompts 3")
	has(t, r, "completed", "3", "total_input_tokens", "48", "total_output_tokens", "", "mean_ttft_ms", "")
	p.Want(0, "P99 E2EL")
	if s.seen()[0].path != "/v1/embeddings" {
		t.Errorf("posted to %s", s.seen()[0].path)
	}
}

func TestShareGPT(t *testing.T) {
	row := func(prompt string) string {
		const form = `{"conversations":[{"from":"human","value":%q},{"from":"gpt","value":%q}]}`
		return fmt.Sprintf(form, prompt, strings.Repeat("word ", 10))
	}
	// Only the first row is neither too short nor too long.
	rows := []string{row("a question that is long enough"), row("Hi"), row(strings.Repeat("long ", 3000))}
	file := clitest.File(t, "sharegpt.json", "["+strings.Join(rows, ",")+"]")
	s := serve(t, clitest.Engine(t))
	const flags = "--dataset-name sharegpt --num-prompts 5 --sharegpt-output-len 3"
	_, r := saved(t, 0, s.url, flags, "--dataset-path", file)
	has(t, r, "completed", "5")
	for _, sent := range s.seen() {
		has(t, sent.body, "max_tokens", "3", "ignore_eos", "")
		if !strings.HasSuffix(sent.body.Get("prompt").Str, "long enough") {
			t.Errorf("sent %.80s", sent.body.Get("prompt"))
		}
	}
}
