package sim

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
)

func start(t *testing.T, cfg Config) *Engine {
	e := New(cfg)
	t.Cleanup(e.Close)
	return e
}

func post(ctx context.Context, path, body string) *http.Request {
	return httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
}

func get(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }

func serve(e *Engine, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	e.ServeHTTP(w, r)
	return w
}

// serveLater returns once the request is inside the engine. It needs a synctest bubble.
func serveLater(e *Engine, r *http.Request) <-chan *httptest.ResponseRecorder {
	done := make(chan *httptest.ResponseRecorder, 1)
	go func() { done <- serve(e, r) }()
	synctest.Wait()
	return done
}

// askForTokens returns a completions body with one token in and n out.
func askForTokens(n int, stream bool) string {
	return fmt.Sprintf(`{"prompt":"hi","max_tokens":%d,"ignore_eos":true,"stream":%t}`, n, stream)
}

func wantMetrics(t *testing.T, e *Engine, want map[string]string) {
	t.Helper()
	body := serve(e, get("/metrics")).Body.String()
	for name, value := range want {
		line := fmt.Sprintf("vllm:%s{model_name=\"sim\"} %s\n", name, value)
		if !strings.Contains(body, line) {
			t.Errorf("no %q in:\n%s", line, body)
		}
	}
}

// A hookedWriter calls onWrite before each write.
type hookedWriter struct {
	*httptest.ResponseRecorder
	onWrite func()
}

func (w hookedWriter) Write(p []byte) (int, error) {
	w.onWrite()
	return w.ResponseRecorder.Write(p)
}

func TestTokensFollowTheTimeline(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		e := start(t, roundConfig())
		time.Sleep(time.Hour)
		sent := time.Now()
		var got []time.Duration
		w := hookedWriter{httptest.NewRecorder(), func() { got = append(got, time.Since(sent)) }}
		e.ServeHTTP(w, post(t.Context(), completionsPath, askForTokens(3, true)))
		if want := []time.Duration{111 * ms, 221 * ms, 331 * ms, 331 * ms}; !slices.Equal(got, want) {
			t.Errorf("three tokens and [DONE] came at %v, want %v", got, want)
		}
	})
}

func TestSlowReaderStallsNobody(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cfg := roundConfig()
		cfg.MaxBatch = 1
		e := start(t, cfg)
		resume := make(chan struct{})
		slow := hookedWriter{httptest.NewRecorder(), func() { <-resume }}
		go e.ServeHTTP(slow, post(t.Context(), completionsPath, askForTokens(50, true)))
		synctest.Wait()

		sent := time.Now()
		serve(e, post(t.Context(), completionsPath, askForTokens(1, false)))
		const want = 51*110*ms + 2*ms // 51 steps, and two prompts of one token
		if got := time.Since(sent); got != want {
			t.Errorf("the request behind took %v, want %v", got, want)
		}
		close(resume)
		synctest.Wait()
		if got := strings.Count(slow.Body.String(), `"text":`); got != 50 {
			t.Errorf("the slow reader got %d tokens, want 50", got)
		}
	})
}

func TestFullQueueThenHangUp(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cfg := roundConfig()
		cfg.MaxBatch = 1
		cfg.MaxQueue = 1
		cfg.Context = 100
		e := start(t, cfg)
		ctx, hangUp := context.WithCancel(t.Context())
		serveLater(e, post(ctx, completionsPath, askForTokens(50, true)))
		serveLater(e, post(ctx, completionsPath, askForTokens(50, false)))
		wantMetrics(t, e, map[string]string{
			"num_requests_running": "1", "num_requests_waiting": "1", "kv_cache_usage_perc": "0.01",
		})
		w := serve(e, post(t.Context(), completionsPath, askForTokens(1, true)))
		if w.Code != http.StatusTooManyRequests {
			t.Errorf("beyond the queue: status %d, want 429", w.Code)
		}
		hangUp()
		synctest.Wait()
		wantMetrics(t, e, map[string]string{
			"num_requests_running": "0", "num_requests_waiting": "0", "kv_cache_usage_perc": "0",
		})
	})
}

func TestClosedSocketFreesItsSlot(t *testing.T) {
	cfg := Default()
	cfg.MaxBatch = 1
	cfg.Context = 1 << 30
	server := httptest.NewServer(start(t, cfg))
	defer server.Close()
	client := server.Client()
	client.Timeout = time.Minute // the first reply alone would take weeks

	for _, n := range []int{1 << 29, 1} {
		body := strings.NewReader(askForTokens(n, true))
		resp, err := client.Post(server.URL+completionsPath, "application/json", body)
		if err != nil {
			t.Fatal(err)
		}
		line, err := bufio.NewReader(resp.Body).ReadString('\n')
		resp.Body.Close()
		if err != nil || !strings.Contains(line, `"text":`) {
			t.Fatalf("asked for %d tokens: first line %q, error %v", n, line, err)
		}
	}
}

func TestCloseFailsRequests(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		e := start(t, roundConfig())
		streamed := serveLater(e, post(t.Context(), completionsPath, askForTokens(50, true)))
		whole := serveLater(e, post(t.Context(), completionsPath, askForTokens(50, false)))
		e.Close()
		if body := (<-streamed).Body.String(); !strings.HasPrefix(body, `data: {"error":`) {
			t.Errorf("the stream holds %q, want an error event", body)
		}
		for _, w := range []*httptest.ResponseRecorder{<-whole, serve(e, get("/health"))} {
			if w.Code != http.StatusServiceUnavailable {
				t.Errorf("status %d, want 503", w.Code)
			}
		}
	})
}
