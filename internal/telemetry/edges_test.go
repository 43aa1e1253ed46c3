package telemetry

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

func TestReadEdge(t *testing.T) {
	const ms = time.Millisecond
	late := func(since time.Duration) values {
		if since < 600*ms {
			return values{OutputTokens: 90}
		}
		return values{OutputTokens: 100}
	}
	for name, tc := range map[string]struct {
		page  func(since time.Duration) values
		want  values
		until time.Duration
	}{
		"idle": {
			func(time.Duration) values { return values{OutputTokens: 100} }, values{OutputTokens: 100}, 20 * ms,
		},
		"no page": {func(time.Duration) values { return nil }, nil, 0},
		"late":    {late, values{OutputTokens: 100}, 1050 * ms},
		"never":   {func(time.Duration) values { return values{OutputTokens: 9} }, values{OutputTokens: 9}, edgeLimit},
		"a stale gauge": {
			func(time.Duration) values { return values{Running: 3} }, values{Running: 3}, 300 * ms,
		},
		"two replicas": {
			func(since time.Duration) values { return values{started: float64(min(since, 1))} },
			values{started: 1, mixed: 1}, 20 * ms,
		},
	} {
		clocktest.Run(t, func(t *testing.T) {
			start := time.Now()
			page := func(_ context.Context, into values) { maps.Copy(into, tc.page(time.Since(start))) }
			got, _ := ReadEdge(t.Context(), page, 100)
			if took := time.Since(start); !maps.Equal(got, tc.want) || took != tc.until {
				t.Errorf("%s: got %v after %v, want %v after %v", name, got, took, tc.want, tc.until)
			}
		})
	}
}

func TestASlowPageIsStillSampled(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		page := Server(func(ctx context.Context) ([]byte, error) {
			select {
			case <-time.After(edgeLimit + time.Second):
				return []byte("tgi_queue_size 1"), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		if edge, _ := ReadEdge(t.Context(), page, 0); edge != nil {
			t.Errorf("the edge is %v", edge)
		}
		if got := read(t.Context(), page); got[Queued] != 1 {
			t.Errorf("the next sample is %v", got)
		}
	})
}

func TestCopies(t *testing.T) {
	one := serving([]byte("vllm:kv_cache_usage_perc 0.2\nvllm:generation_tokens_total 5"))
	other := serving([]byte("vllm:kv_cache_usage_perc 0.4\nvllm:generation_tokens_total 7"))
	both := Copies([]Source{one, other})
	if got := read(t.Context(), both); !maps.Equal(got, values{KVCachePercent: 30, OutputTokens: 12}) {
		t.Errorf("got %v", got)
	}
	if got := read(t.Context(), Periodic(both)); !maps.Equal(got, values{KVCachePercent: 30}) {
		t.Errorf("the periodic part is %v", got)
	}
	if got := read(t.Context(), Copies([]Source{one, serving(nil)})); len(got) > 0 {
		t.Errorf("one copy's %v pass for those of both", got)
	}
}

func TestWatchSamplesEarly(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		var got []int
		emit := func(s Sample) { got = append(got, int(s.At/1000)) }
		sources := []Source{counting("a", 0)}
		stop := Watch(t.Context(), time.Now(), time.Second, sources, emit, time.Second/4, time.Second/2)
		time.Sleep(1200 * time.Millisecond)
		stop()
		if !slices.Equal(got, []int{0, 250, 500, 1000, 1200}) {
			t.Errorf("sampled at %v ms", got)
		}
	})
}
