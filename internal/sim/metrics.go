package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// labelEscaper escapes only what Prometheus's text format allows; %q does more.
var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// serveMetrics uses vLLM's names, so that clients need no case for the simulator.
func (e *Engine) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	e.mu.Lock()
	s := e.sched
	metrics := []struct {
		name, kind string
		value      float64
	}{
		{"num_requests_running", "gauge", float64(len(s.running))},
		{"num_requests_waiting", "gauge", float64(len(s.waiting))},
		{"kv_cache_usage_perc", "gauge", s.kvUsage()}, // from 0 to 1, despite its name
		{"request_success_total", "counter", float64(s.totals.finished)},
		{"prompt_tokens_total", "counter", float64(s.totals.prompt)},
		{"generation_tokens_total", "counter", float64(s.totals.generated)},
		{"prefix_cache_queries_total", "counter", float64(s.totals.cacheQueries)},
		{"prefix_cache_hits_total", "counter", float64(s.totals.cacheHits)},
	}
	e.mu.Unlock()

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	model := labelEscaper.Replace(e.cfg.Model)
	for _, m := range metrics {
		fmt.Fprintf(w, "# TYPE vllm:%s %s\n", m.name, m.kind)
		fmt.Fprintf(w, "vllm:%s{model_name=\"%s\"} %s\n", m.name, model, strconv.FormatFloat(m.value, 'f', -1, 64))
	}
}
