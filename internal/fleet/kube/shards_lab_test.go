//go:build lab && linux

package kube_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
)

const secondShard = "batch.kubernetes.io/job-completion-index=1"

// A countingServer is a simulated engine that keeps its own account of what it was sent.
type countingServer struct {
	engine http.Handler

	mu               sync.Mutex
	requests, tokens int
	prompts, clients map[string]bool
}

func newCountingServer(t *testing.T) *countingServer {
	return &countingServer{engine: clitest.Engine(t), prompts: map[string]bool{}, clients: map[string]bool{}}
}

func (c *countingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.URL.Path == "/v1/chat/completions" {
		client, _, _ := strings.Cut(r.RemoteAddr, ":")
		c.mu.Lock()
		c.prompts[gjson.GetBytes(body, "messages").Raw] = true
		c.clients[client] = true
		c.requests++
		c.tokens += int(gjson.GetBytes(body, "max_tokens").Int())
		c.mu.Unlock()
	}
	c.engine.ServeHTTP(w, r)
}

func (c *countingServer) sent() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func TestLabFourShardsSendEachRequestOnce(t *testing.T) {
	ns := newNamespace(t)
	server := newCountingServer(t)
	r := ns.run(nil, `server: {url: '`+ns.serve(server)+`'}
workload: {output_tokens: 2..9}
load: {shards: 4, concurrency: 16, requests: 2000, warmup: 0}`).Wait().Want(0).Results()
	c := r.Cells[0]
	if server.sent() != 2000 || len(server.prompts) != 2000 || len(server.clients) != 4 {
		t.Errorf("the server had %d requests with %d prompts from %d pods",
			server.requests, len(server.prompts), len(server.clients))
	}
	wantRequests := measure.Requests{Sent: 2000, OK: 2000}
	if c.Requests != wantRequests || int(c.Tokens.Output) != server.tokens || c.TTFT.Count != 2000 {
		t.Errorf("%+v and %d tokens, where the server made %d", c.Requests, c.Tokens.Output, server.tokens)
	}
}

func TestLabDeletedShardMakesTheCellInvalid(t *testing.T) {
	ns := newNamespace(t)
	server := newCountingServer(t)
	p := ns.run(object{"inferbench_image": ourImage}, `server: {url: '`+ns.serve(server)+`'}
workload: {output_tokens: 4}
load: {shards: 3, rate: 30, duration: 10m}`).Start()
	clitest.Await(t, "the load", func() bool { return server.sent() > 60 })
	ns.kubectl("delete", "pod", "--selector", secondShard, "--wait=false")
	c := p.Wait().Want(1, "was deleted").Results().Cells[0]
	w := c.Warnings[0]
	namesShard := w.Code == "shard_lost" && strings.HasPrefix(w.Message, "shard 1 of 3")
	if c.Verdict != measure.Invalid || !namesShard || len(server.clients) != 3 {
		t.Errorf("%s, from %d pods: %+v", c.Verdict, len(server.clients), c.Warnings)
	}
}

func TestLabResumedShardsLoseNoFinishedCell(t *testing.T) {
	for name, lose := range map[string]bool{"ReAttached": false, "OnePodGone": true} {
		t.Run(name, func(t *testing.T) {
			ns := newNamespace(t)
			server := newCountingServer(t)
			rest := `server: {url: '` + ns.serve(server) + `'}
workload: {output_tokens: 4}
load: [{shards: 2, concurrency: 2, requests: 10}, {shards: 2, rate: 20, requests: 60}]`
			p := ns.run(object{"inferbench_image": ourImage}, rest).Start()
			clitest.Await(t, "the second cell", func() bool { return ns.fetched() == 1 && server.sent() > 20 })
			ns.kill(p)
			pods := 2
			if lose {
				ns.kubectl("delete", "pod", "--selector", secondShard)
				pods = 4
			}
			r := ns.run(object{"inferbench_image": ourImage}, rest).Wait().Want(0).Results()
			first, second := r.Cells[0], r.Cells[1]
			if first.Requests.OK != 10 || second.Requests.OK != 60 || first.Salt == second.Salt || !r.Run.Complete {
				t.Errorf("the first cell was lost or done again, or the second not done: %+v", r.Cells)
			}
			if server.sent() == 0 || len(server.clients) != pods {
				t.Errorf("load came from %d pods, want %d", len(server.clients), pods)
			}
		})
	}
}
