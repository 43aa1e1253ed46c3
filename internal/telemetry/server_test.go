package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"testing"
)

func read(ctx context.Context, s Source) values {
	got := values{}
	s(ctx, got)
	return got
}

func serving(page []byte) Source {
	return Server(func(context.Context) ([]byte, error) { return page, nil })
}

func TestServer(t *testing.T) {
	llama, err := os.ReadFile("testdata/llama-server.txt")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		page string
		want values
	}{
		"vLLM with two engines and both names": {`
# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{engine="0",model_name="m"} 3.0
vllm:num_requests_running{engine="1",model_name="m"} 3.0
vllm:num_requests_waiting{engine="0",model_name="m"} 2.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 2.0
vllm:gpu_cache_usage_perc{engine="0"} 0.9
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.5
vllm:prefix_cache_hits_total{engine="0"} 1.5e+06
vllm:prefix_cache_hits_created{engine="0"} 1.7e+09
vllm:prefix_cache_queries_total{engine="0"} 2e+06
vllm:num_preemptions_total{engine="0"} 0.0`,
			values{
				Running: 6, Queued: 2, KVCachePercent: 37.5,
				CacheHitTokens: 1.5e6, CacheQueryTokens: 2e6, Preemptions: 0,
			}},
		"older vLLM": {`vllm:gpu_cache_usage_perc{model_name="m"} 0.5`, values{KVCachePercent: 50}},
		"SGLang with shards and replicas": {`
sglang:num_running_reqs{dp_rank="0",moe_ep_rank="0",tp_rank="0"} 4
sglang:num_running_reqs{dp_rank="0",moe_ep_rank="1",tp_rank="1"} 4
sglang:num_running_reqs{dp_rank="1",moe_ep_rank="0",tp_rank="0"} 5
sglang:num_queue_reqs{priority="1"} 2
sglang:num_queue_reqs{priority=""} 3
sglang:num_queue_reqs{priority="2"} 1
sglang:token_usage{tp_rank="0"} 0.5
sglang:token_usage{tp_rank="1"} 0
sglang:cached_tokens_total{cache_source="device"} 30
sglang:cached_tokens_total{cache_source="host"} 10
sglang:prompt_tokens_total{priority="1"} 60
sglang:prompt_tokens_total{priority="2"} 40
sglang:num_retracted_requests_total{tp_rank="0"} 2
sglang:num_retracted_requests_total{tp_rank="1"} 2`,
			values{
				Running: 9, Queued: 3, KVCachePercent: 50,
				CacheHitTokens: 40, CacheQueryTokens: 100, InputTokens: 100, Preemptions: 2,
			}},
		"llama.cpp": {string(llama), values{
			Running: 0, Queued: 0,
			ComputedTokens: 30814, OutputTokens: 20593, PrefillSeconds: 16.776, DecodeSeconds: 199.212,
		}},
		"TGI's histograms": {`
tgi_request_success 4
tgi_request_input_length_sum 400
tgi_request_generated_tokens_sum 64
tgi_request_duration_bucket{le="1"} 4
tgi_request_duration_sum 2.5
tgi_request_duration_count 4`,
			values{Requests: 4, InputTokens: 400, OutputTokens: 64, E2ESeconds: 2.5, CountOf(E2ESeconds): 4}},
		"another program": {"process_start_time_seconds 1.7e9", values{}},
		"TGI": {
			"tgi_batch_current_size 7\r\ntgi_queue_size\t1 1700000000000\r\n",
			values{Running: 7, Queued: 1},
		},
		"awkward labels": {`vllm:num_requests_running {model_name="a} 9 \"b\\", x = "",} 2`, values{Running: 2}},
		"one bad series": {"tgi_queue_size{a=\"1\"} 1\ntgi_queue_size{a=\"2\"} NaN", values{}},
		"bad lines":      {"tgi_queue_size +Inf\ntgi_batch_current_size{a=\"\nsglang:token_usage", values{}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(t.Context(), serving([]byte(tc.page))); !maps.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestServerGivesUpOnlyAtFirst(t *testing.T) {
	const good, fails = "tgi_queue_size 1", ""
	for name, tc := range map[string]struct {
		pages     [3]string
		cancelled bool // the first read
		want      int
	}{
		"fails first":     {[3]string{fails, good, good}, false, 1},
		"unknown page":    {[3]string{"<html>", good, good}, false, 1},
		"fails later":     {[3]string{good, fails, good}, false, 3},
		"first cancelled": {[3]string{fails, good, good}, true, 3},
	} {
		asked := 0
		source := Server(func(context.Context) ([]byte, error) {
			asked++
			if page := tc.pages[asked-1]; page != fails {
				return []byte(page), nil
			}
			return nil, errors.New("404")
		})
		first, cancel := context.WithCancel(t.Context())
		if tc.cancelled {
			cancel()
		}
		read(first, source)
		cancel()
		read(t.Context(), source)
		read(t.Context(), source)
		if asked != tc.want {
			t.Errorf("%s: asked %d times, want %d", name, asked, tc.want)
		}
	}
}

// BenchmarkServer reads a page shaped like vLLM's with eight engines.
func BenchmarkServer(b *testing.B) {
	var page bytes.Buffer
	for engine := range 8 {
		labels := fmt.Sprintf(`engine="%d",model_name="meta-llama/Llama-3.1-8B-Instruct"`, engine)
		for _, names := range metrics {
			fmt.Fprintf(&page, "%s{%s} 1.0\n", names[0], labels)
		}
		for bucket := range 500 {
			fmt.Fprintf(&page, "vllm:time_to_first_token_seconds_bucket{%s,le=\"%d\"} 1234.0\n", labels, bucket)
		}
	}
	source := serving(page.Bytes())
	b.SetBytes(int64(page.Len()))
	b.ReportAllocs()
	for b.Loop() {
		read(b.Context(), source)
	}
}
