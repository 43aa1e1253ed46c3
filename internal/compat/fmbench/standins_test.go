//go:build linux

package fmbench_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/hostedtest"
)

const djlImage = "763104351884.dkr.ecr." + hostedtest.Region + ".amazonaws.com/djl-inference:0.29.0"

// The test binary is also the mock for docker, which keeps its notes in the home folder.
func init() {
	if filepath.Base(os.Args[0]) != "docker" {
		return
	}
	if err := docker(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	os.Exit(0)
}

// withTools returns a PATH that has the mock for docker, and shell scripts by their names.
func withTools(t *testing.T, scripts map[string]string) string {
	bin := t.TempDir()
	if err := os.Symlink(must(os.Executable()), filepath.Join(bin, "docker")); err != nil {
		t.Fatal(err)
	}
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + bin + ":" + os.Getenv("PATH")
}

// docker has no image yet, and can pull only DJL's, after a login, and Ollama's.
func docker(args []string) error {
	loggedIn := filepath.Join(os.Getenv("HOME"), "logged-in")
	switch args[0] {
	case "image":
		return fmt.Errorf("no such image: %s", args[2])
	case "login":
		password := string(must(io.ReadAll(os.Stdin)))
		if password != hostedtest.RegistryPassword || !strings.HasPrefix(djlImage, args[len(args)-1]+"/") {
			return fmt.Errorf("login attempt to %s failed with status: 400 Bad Request", args[len(args)-1])
		}
		return os.WriteFile(loggedIn, nil, 0o600)
	case "run":
	default:
		return nil
	}
	fmt.Println("docker", strings.Join(args, " "))
	flags := map[string][]string{}
	rest := args[1:]
	for ; strings.HasPrefix(rest[0], "-"); rest = rest[1:] {
		if name := rest[0]; !slices.Contains([]string{"--rm", "--init", "--privileged"}, name) {
			rest = rest[1:]
			flags[name] = append(flags[name], rest[0])
		}
	}
	var container http.Handler
	switch _, err := os.Stat(loggedIn); {
	case rest[0] == "ollama/ollama":
		container = ollama()
	case rest[0] != djlImage:
		return fmt.Errorf("pull access denied for %s, repository does not exist", rest[0])
	case err != nil:
		return fmt.Errorf("pull %s: no basic auth credentials", rest[0])
	default:
		container = djl(slices.ContainsFunc(flags["-e"], func(v string) bool { return v == "HF_MODEL_ID=sim" }))
	}
	time.AfterFunc(5*time.Minute, func() { os.Exit(9) }) // Even a failed test leaves nothing for long.
	published := flags["--publish"][0]
	return http.ListenAndServe(published[:strings.LastIndex(published, ":")], container)
}

// djl follows DJL Serving 0.29, whose /ping succeeds with no model, and with one that still loads.
func djl(hasModel bool) http.Handler {
	var pings atomic.Int32
	const loadingPings = 2
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !hasModel:
			fmt.Fprint(w, `{}`)
		case pings.Add(1) <= loadingPings:
			w.WriteHeader(http.StatusMultiStatus)
			fmt.Fprint(w, `{"sim":{"status":"PENDING"}}`)
		default:
			fmt.Fprint(w, `{"sim":{"status":"Healthy"}}`)
		}
	})
	mux.HandleFunc("POST /invocations", func(w http.ResponseWriter, r *http.Request) {
		if pings.Load() <= loadingPings {
			http.Error(w, `{"code":404,"type":"ModelNotFoundException"}`, http.StatusNotFound)
			return
		}
		generate(w, r)
	})
	return mux
}

// generate answers as DJL's rolling batch does.
func generate(w http.ResponseWriter, r *http.Request) {
	body := gjson.ParseBytes(must(io.ReadAll(r.Body)))
	if body.Get("inputs").Str == "" || body.Get("temperature").Exists() {
		http.Error(w, `{"code":424,"error":"invalid input"}`, http.StatusFailedDependency)
		return
	}
	tokens := int(body.Get("parameters.max_new_tokens").Int())
	end := fmt.Sprintf(`"generated_text":%q,"details":{"finish_reason":"length","generated_tokens":%d}`,
		strings.Repeat(" word", tokens), tokens)
	if !body.Get("stream").Bool() {
		fmt.Fprintf(w, "{%s}", end)
		return
	}
	const token = `"token":{"id":1,"text":" word","log_prob":-0.1}`
	for range tokens - 1 {
		emit(w, "{"+token+"}")
	}
	emit(w, "{"+token+","+end+"}")
}

func emit(w http.ResponseWriter, line string) {
	time.Sleep(time.Millisecond)
	fmt.Fprintln(w, line)
	w.(http.Flusher).Flush()
}

// ollama has no model until one is pulled.
func ollama() http.Handler {
	var pulled atomic.Value
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := gjson.ParseBytes(must(io.ReadAll(r.Body)))
		switch {
		case r.URL.Path == "/api/version":
			fmt.Fprint(w, `{"version":"0.24.0"}`)
		case r.URL.Path == "/api/pull":
			pulled.Store(body.Get("model").Str)
		case pulled.Load() != body.Get("model").Str || r.URL.Path != "/api/generate":
			http.Error(w, `{"error":"not found"}`, http.StatusNotFound)
		default:
			tokens := body.Get("options.num_predict").Int()
			for range tokens {
				emit(w, `{"response":" word","done":false}`)
			}
			emit(w, string(must(json.Marshal(map[string]any{
				"done": true, "done_reason": "length", "eval_count": tokens,
				"prompt_eval_count": len(strings.Fields(body.Get("prompt").Str)),
			}))))
		}
	})
}
