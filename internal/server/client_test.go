package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestSilenceOutranksAnEarlierFailureButNotAnAnswer(t *testing.T) {
	for want, first := range map[string]func(http.ResponseWriter){
		"connected, but the server did not answer": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"503": func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Bool
			s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if asked.Swap(true) {
					<-r.Context().Done()
				} else {
					first(w)
				}
			}))
			defer s.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			err := client{url: s.URL}.awaitHealth(ctx, "/ping")
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
