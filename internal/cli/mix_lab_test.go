//go:build lab

package cli_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

// classUsage is what passed for one class.
type classUsage struct{ Requests, Input, Output int64 }

// A recordingProxy adds up the usage of the replies, by the tenant that asked and the model that answered.
type recordingProxy struct {
	*httputil.ReverseProxy
	mu   sync.Mutex
	seen map[string]classUsage
}

type teeWriter struct {
	http.ResponseWriter
	copied bytes.Buffer
}

func (w *teeWriter) Write(p []byte) (int, error) {
	return io.MultiWriter(&w.copied, w.ResponseWriter).Write(p)
}

func (w *teeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (p *recordingProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tee := &teeWriter{ResponseWriter: w}
	defer func() { // The proxy panics if the client leaves once it has the last event.
		p.mu.Lock()
		defer p.mu.Unlock()
		for line := range strings.Lines(tee.copied.String()) {
			event := gjson.Parse(strings.TrimPrefix(line, "data: "))
			if usage := event.Get("usage"); usage.IsObject() && event.Get("choices.#").Int() == 0 {
				key := r.Header.Get("X-Tenant") + " " + event.Get("model").Str
				sum := p.seen[key]
				sum.Requests++
				sum.Input += usage.Get("prompt_tokens").Int()
				sum.Output += usage.Get("completion_tokens").Int()
				p.seen[key] = sum
			}
		}
	}()
	p.ReverseProxy.ServeHTTP(tee, r)
}

func TestVLLMMixOnTwoAdapters(t *testing.T) {
	server := labtest.VLLM(t, "--enable-lora", "--max-loras", "2",
		"--lora-modules", "sql="+t.TempDir(), "legal="+t.TempDir())
	wantWitnessesContent := func(t *testing.T, p *clitest.Process) {
		cell := p.Results().Cells[0]
		if cell.Account == nil || warned(cell, "other_traffic") || warned(cell, "work_missing") {
			t.Errorf("%+v: %+v", cell.Account, cell.Warnings)
		}
		t.Logf("%s: %+v, %+v", cell.Verdict, cell.Requests, cell.Warnings)
	}

	t.Run("each class is what a proxy saw", func(t *testing.T) {
		address, _ := url.Parse(server)
		proxy := &recordingProxy{seen: map[string]classUsage{}}
		proxy.ReverseProxy = httputil.NewSingleHostReverseProxy(address)
		p := clitest.Run(t, "run", "--url", clitest.Serve(t, proxy), "--json", mixPlan(t, `
load: {rate: 15, requests: 160, warmup: 0}
workload:
  mix:
    - {name: chat, weight: 6, turns: 2, input_tokens: 20..60, output_tokens: 8..24, headers: {X-Tenant: chat}}
    - {name: sql, weight: 3, model: sql, input_tokens: 300, output_tokens: 12~3, headers: {X-Tenant: sql}}
    - {name: legal, model: legal, dataset: rows.txt, reuse_rows: true, output_tokens: 5, headers: {X-Tenant: legal}}
`)).Want(0)
		ours := map[string]classUsage{}
		for i, c := range p.Results().Cells[0].Classes {
			model := []string{labtest.Model, "sql", "legal"}[i]
			ours[c.Name+" "+model] = classUsage{int64(c.Requests.OK), int64(c.Tokens.Input), int64(c.Tokens.Output)}
		}
		proxy.mu.Lock()
		defer proxy.mu.Unlock()
		t.Logf("the proxy saw %+v", proxy.seen)
		clitest.WantSame(t, "the classes", ours, proxy.seen)
		wantWitnessesContent(t, p)
	})

	t.Run("cancelled requests upset no witness", func(t *testing.T) {
		const flags = "--json --concurrency 8 --requests 60 --output-tokens 100 --cancel-rate 0.4 --cancel-after 150ms"
		p := clitest.Run(t, append([]string{"run", "--url", server}, strings.Fields(flags)...)...).Want(0)
		if cell := p.Results().Cells[0]; cell.Requests.OnPurpose < 10 || warned(cell, "cancel_ignored") {
			t.Errorf("%+v", cell.Requests)
		}
		wantWitnessesContent(t, p)
	})
}
