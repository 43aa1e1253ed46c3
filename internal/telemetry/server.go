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
	Running: {
		"vllm:num_requests_running", "sglang:num_running_reqs",
		"llamacpp:requests_processing", "tgi_batch_current_size",
	},
	Queued: {
		"vllm:num_requests_waiting", "sglang:num_queue_reqs",
		"llamacpp:requests_deferred", "tgi_queue_size",
	},
	KVCachePercent: {
		"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc",
		"sglang:token_usage", "llamacpp:kv_cache_usage_ratio",
	},
	CacheHitTokens:   {"vllm:prefix_cache_hits_total", "sglang:cached_tokens_total"},
	CacheQueryTokens: {"vllm:prefix_cache_queries_total", "sglang:prompt_tokens_total"},
	Preemptions:      {"vllm:num_preemptions_total", "sglang:num_retracted_requests_total"},

	Requests:    {"vllm:request_success_total", "sglang:num_requests_total", "tgi_request_success"},
	InputTokens: {"vllm:prompt_tokens_total", "sglang:prompt_tokens_total", "tgi_request_input_length_sum"},
	OutputTokens: {
		"vllm:generation_tokens_total", "sglang:generation_tokens_total",
		"llamacpp:tokens_predicted_total", "tgi_request_generated_tokens_sum",
	},
	ComputedTokens: {"llamacpp:prompt_tokens_total"},
	AcceptedTokens: {"vllm:spec_decode_num_accepted_tokens_total", "llamacpp:spec_decode_num_accepted_tokens_total"},
	ProposedTokens: {"vllm:spec_decode_num_draft_tokens_total", "llamacpp:spec_decode_num_draft_tokens_total"},
	DraftSteps:     {"vllm:spec_decode_num_drafts_total", "llamacpp:spec_decode_num_drafts_total"},
	PrefillSeconds: {"llamacpp:prompt_seconds_total"},
	DecodeSeconds:  {"llamacpp:tokens_predicted_seconds_total"},
	started:        {"process_start_time_seconds"},
}

// histograms gives each sum of seconds its engines' histograms, of which only the sum and the count are read.
var histograms = map[string][]string{
	QueueSeconds:    {"vllm:request_queue_time_seconds", "sglang:queue_time_seconds", "tgi_request_queue_duration"},
	PrefillSeconds:  {"vllm:request_prefill_time_seconds"},
	DecodeSeconds:   {"vllm:request_decode_time_seconds"},
	TTFTSeconds:     {"vllm:time_to_first_token_seconds", "sglang:time_to_first_token_seconds"},
	TokenGapSeconds: {"sglang:inter_token_latency_seconds"},
	E2ESeconds:      {"vllm:e2e_request_latency_seconds", "sglang:e2e_request_latency_seconds", "tgi_request_duration"},
}

func init() {
	for sum, names := range histograms {
		for _, name := range names {
			metrics[sum] = append(metrics[sum], name+"_sum")
			metrics[CountOf(sum)] = append(metrics[CountOf(sum)], name+"_count")
		}
	}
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
		sum, n := combine(page[names[i]], kindOf(figure))
		if figure == KVCachePercent {
			sum = 100 * sum / float64(n) // every engine gives a fraction, whatever it calls it
		}
		into[figure] = sum
		found = found || figure != started // Any program's page may have that.
	}
	if !found {
		delete(into, started)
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
