package load_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/transport"
)

func TestCopiesGetTheirShareOfWholeConversations(t *testing.T) {
	cell := cellOf(t, flags{"concurrency": "2", "requests": "14", "turns": "2", "warmup": "0", "stream": "false"})
	var mu sync.Mutex
	served := map[int]int{}
	var urls []*url.URL
	for i := range 3 {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			served[i]++
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"choices": [{"message": {"content": "a"}, "finish_reason": "length"}], `+
				`"usage": {"prompt_tokens": 1, "completion_tokens": 1}}`)
		}))
		defer server.Close()
		urls = append(urls, &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), Path: "/"})
	}
	job := jobOf(t, cell, transport.Config{URLs: urls})
	if _, err := load.Run(t.Context(), job, &load.Gauges{}, func(*record.Record) error { return nil }); err != nil {
		t.Fatal(err)
	}
	mu.Lock()
	defer mu.Unlock()
	if !maps.Equal(served, map[int]int{0: 6, 1: 4, 2: 4}) {
		t.Errorf("seven conversations of two turns were served as %v", served)
	}
}
