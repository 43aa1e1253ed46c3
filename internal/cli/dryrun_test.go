package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
)

func previews(t *testing.T, p *clitest.Process) []campaign.Preview {
	t.Helper()
	var printed struct{ Workloads []campaign.Preview }
	if err := json.Unmarshal([]byte(p.Wait().Want(0).Out), &printed); err != nil {
		t.Fatal(err)
	}
	return printed.Workloads
}

func TestDryRunShowsWhatARunSends(t *testing.T) {
	server, url := spyOn(t, clitest.Engine(t))
	flags := []string{
		"--input-tokens", "8,16", "--concurrency", "1,2", "--requests", "3", "--warmup", "0",
		"--salt", "fixed", "--json",
	}
	dry := run(t, url+"/v1", append(flags, "--dry-run")...)
	shown := previews(t, dry)
	if written, _ := os.ReadDir(dry.Dir); len(server.seen()) > 0 || len(written) > 0 {
		t.Fatalf("it sent %d requests, and wrote %v", len(server.seen()), written)
	}
	if len(shown) != 2 || len(shown[1].Cells) != 2 || len(shown[1].Requests) != 3 || len(shown[1].Notes) > 0 {
		t.Fatalf("%+v", shown)
	}

	run(t, url+"/v1", flags...).Wait().Want(0)
	for i, workload := range shown {
		for j, r := range workload.Requests {
			n := 6*i + j
			if r.Method != "POST" || r.URL != url+"/v1/chat/completions" || r.Body != server.seen()[n] {
				t.Errorf("it showed %+v, and sent %s", r, server.seen()[n])
			}
			for name, values := range server.header(n) {
				if !slices.Contains(r.Headers, name+": "+values[0]) {
					t.Errorf("%q lacks %s: %s", r.Headers, name, values[0])
				}
			}
		}
	}
}

func TestDryRunHidesSecretsAndShortensMedia(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	p := run(t, url+"?sig=s3cr3t&v=1", "--dry-run", "--images", "synthetic", "--requests", "1",
		"--header", "X-Team: ${TEAM}", "--header", "X-Id: 7", "--extra-body", `{"user": "key-9876"}`).
		With("OPENAI_API_KEY=key-9876", "TEAM=blue-team").Wait()
	p.Want(0, "/v1/chat/completions?sig=REDACTED&v=REDACTED\n", "Authorization: Bearer REDACTED\n", "X-Id: REDACTED\n",
		"Content-Type: application/json\n", "data:image/jpeg;base64,/9j/", " characters)")
	for _, secret := range []string{"s3cr3t", "key-9876", "blue-team"} {
		if strings.Contains(p.Out+p.Log, secret) {
			t.Errorf("it printed %s", secret)
		}
	}
	if len(p.Out) > 3000 {
		t.Errorf("it printed %d bytes", len(p.Out))
	}
	run(t, url, "--dry-run", "--api", "anthropic", "--model", "m").With("ANTHROPIC_API_KEY=k").Wait().
		Want(0, "X-Api-Key: REDACTED\n", "Anthropic-Version: 2023-06-01\n")

	body := clitest.File(t, "cat.jpg", "\xff\xd8\x1b[2J")
	clitest.Run(t, "run", "--dry-run", "--url", url+"/predict", "--api", "raw", "--body", body).
		Want(0, "POST "+url+"/predict\n", "Content-Type: image/jpeg", "(6 bytes of binary data)")
}

func TestDryRunFollowsAConversation(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	requests := previews(t, run(t, url, "--dry-run", "--json", "--turns", "2", "--input-tokens", "4"))[0].Requests
	for i, replies := range []int{0, 1, 0} {
		if strings.Count(requests[i].Body, "(the server's reply)") != replies {
			t.Errorf("request %d is %s", i, requests[i].Body)
		}
	}
}

func TestDryRunLaunchesNothing(t *testing.T) {
	started := filepath.Join(t.TempDir(), "started")
	file := clitest.File(t, "plan.yaml", `
server: {command: "touch `+started+` {port}", model: m}
workload: {input_tokens: 4}
---
hosts: {ssh: {address: "127.0.0.1:1"}}
server: {url: "http://127.0.0.1:1", model: m}
workload: [{input_tokens: 5}, {dataset: "host:rows.jsonl"}]
---
server: {url: "http://127.0.0.1:1", model: m}
workload: {input_tokens: 6}
`)
	p := clitest.Run(t, "run", file, "--dry-run").Want(0, "The server was not started",
		"a remote host is to reach it", "only the remote host has its files",
		"A real run would stop here: cannot reach")
	if _, err := os.Stat(started); err == nil || strings.Count(p.Out, "\nPOST ") != 9 {
		t.Errorf("the server may have been started:\n%s", p.Out)
	}
	clitest.Run(t, "run", "--engine", "sim", "--dataset", "none.jsonl", "--dry-run").Want(2, "none.jsonl")
}

func TestDryRunShowsASearchsFirstProbeAndPlainWords(t *testing.T) {
	server, url := spyOn(t, clitest.Engine(t))
	flags := []string{
		"--search", "concurrency", "--slo", "e2e_p50=1m", "--requests", "1", "--warmup", "0", "--salt", "fixed",
		"--prompt", "about production", "--header", "X-Env: production", "--json",
	}
	shown := previews(t, run(t, url, append(flags, "--dry-run")...))[0].Requests[0]
	run(t, url, flags...).Wait().Want(0)
	if shown.Body != server.seen()[0] {
		t.Errorf("it showed %s, and sent %s", shown.Body, server.seen()[0])
	}
	clitest.Run(t, "run", "--engine", "llama.cpp", "--model", "none.gguf", "--dry-run").Want(0, "A real run would stop")
}
