package vllmbench_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

// letters returns a tokenizer that has a token for each character, and adds two special tokens to a prompt.
func letters() string {
	vocab := `" ":0,".":1`
	for i := range 26 {
		vocab += fmt.Sprintf(`,"%c":%d`, 'a'+i, i+2)
	}
	return `{"post_processor":{"type":"BertProcessing"},"model":{"type":"BPE","merges":[],"vocab":{` + vocab + `}}}`
}

func TestTokenizers(t *testing.T) {
	dir := filepath.Dir(clitest.File(t, "tokenizer.json", letters()))
	hub := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/org/known/resolve/main/tokenizer.json" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, letters())
	}))
	for _, c := range []struct {
		flag, value string
		found       bool
	}{
		{"--tokenizer", dir, true},
		{"--tokenizer", "org/known", true},
		{"--model", dir, true},
		{"--model", "org/known", true},
		{"--model", "org/unknown", false},
		{"--model", "llama3:8b", false},
	} {
		s := serve(t, clitest.Engine(t))
		const flags = "--served-model-name sim --random-input-len 60 --random-output-len 2 --num-prompts 1"
		p := command(t, s.url, flags, c.flag, c.value)
		p.With("HF_HUB_OFFLINE=0", "HF_ENDPOINT="+hub).Wait().Want(0)
		prompt := s.seen()[0].body.Get("prompt").Str
		found := !strings.Contains(p.Log, "No tokenizer")
		// Of the 60 tokens, the tokenizer's special ones take two.
		if found != c.found || (found && len(prompt) != 58) {
			t.Errorf("%s %s: sent %q\n%s", c.flag, c.value, prompt, p.Log)
		}
	}
	command(t, hub, "--random-input-len 2", "--tokenizer", dir).Wait().
		Want(2, "--random-input-len: must be above the 2 special tokens")
}
