package telemetry

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
)

// metrics gives each common name its engines' metrics. The first one on a page is used, since a
// release that renames a metric serves both names for a while.
var metrics = map[string][]string{
	running: {
		"vllm:num_requests_running", "sglang:num_running_reqs",
		"llamacpp:requests_processing", "tgi_batch_current_size",
	},
	queued: {
		"vllm:num_requests_waiting", "sglang:num_queue_reqs",
		"llamacpp:requests_deferred", "tgi_queue_size",
	},
	kvCachePercent: {
		"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc",
		"sglang:token_usage", "llamacpp:kv_cache_usage_ratio",
	},
	cacheHitTokens:   {"vllm:prefix_cache_hits_total", "sglang:cached_tokens_total"},
	cacheQueryTokens: {"vllm:prefix_cache_queries_total", "sglang:prompt_tokens_total"},
	preemptions:      {"vllm:num_preemptions_total", "sglang:num_retracted_requests_total"},
}

// shardLabels tell apart SGLang's schedulers that work on the same requests.
var shardLabels = []string{"tp_rank", "pp_rank", "moe_ep_rank"}

// Server reads an engine's Prometheus page. If the first scrape fails or has no metric that it
// knows, it asks no more, so that a server without them is not pestered during the measurement.
func Server(scrape func(context.Context) ([]byte, error)) Source {
	wanted := map[string]bool{}
	for _, names := range metrics {
		for _, name := range names {
			wanted[name] = true
		}
	}
	var answered, givenUp atomic.Bool
	return func(ctx context.Context, into map[string]float64) {
		if givenUp.Load() {
			return
		}
		page, err := scrape(ctx)
		found := false
		if err == nil {
			found = translate(parsePage(page, wanted), into)
		}
		if found {
			answered.Store(true)
			return
		}
		if !answered.Load() && !errors.Is(ctx.Err(), context.Canceled) {
			givenUp.Store(true)
		}
	}
}

// translate adds an engine's metrics under their common names, and reports whether the page had any.
func translate(page map[string][]series, into map[string]float64) bool {
	found := false
	for figure, names := range metrics {
		i := slices.IndexFunc(names, func(name string) bool { return len(page[name]) > 0 })
		if i < 0 {
			continue
		}
		sum, n := combine(page[names[i]], figures[figure].kind)
		if figure == kvCachePercent {
			sum = 100 * sum / float64(n) // every engine gives a fraction, whatever it calls it
		}
		into[figure] = sum
		found = true
	}
	return found
}

// combine sums the n series that count different requests. Of those that count the same ones it
// takes the largest: shards of one model, and a gauge's total beside its parts by priority.
func combine(all []series, k kind) (sum float64, n int) {
	var largest []float64 // of each group
	groups := map[string]int{}
	for _, s := range all {
		key := groupKey(s, k)
		if i, ok := groups[key]; ok {
			largest[i] = max(largest[i], s.value)
			continue
		}
		groups[key] = len(largest)
		largest = append(largest, s.value)
	}
	for _, v := range largest {
		sum += v
	}
	return sum, len(largest)
}

// groupKey is the same for series that count the same requests.
func groupKey(s series, k kind) string {
	var key strings.Builder
	for _, l := range s.labels {
		sameRequests := slices.Contains(shardLabels, l.name) || k == gauge && l.name == "priority"
		if !sameRequests {
			key.WriteString(l.name + "=" + l.value + "\n")
		}
	}
	return key.String()
}
