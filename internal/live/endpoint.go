package live

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// longestLinger is a little over Prometheus's default time between scrapes.
const longestLinger = 65 * time.Second

// An Endpoint is a Listener that serves what it hears to Prometheus.
type Endpoint struct {
	*exporter
	URL    string
	server *http.Server

	mu       sync.Mutex
	scraped  time.Time     // when the last scrape began
	interval time.Duration // between the last two
	ended    bool          // The figures are final.
	final    chan struct{} // has a value once they have been read
}

// Listen serves on a port, or on HOST:PORT. Without a host it is open to this machine alone.
func Listen(address string) (*Endpoint, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		exporter: newExporter(),
		URL:      "http://" + listener.Addr().String() + "/metrics",
		final:    make(chan struct{}, 1),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(e.exporter)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", e.noting(promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})))
	e.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go e.server.Serve(listener) //nolint:errcheck // It returns when the server is closed.
	return e, nil
}

// noting keeps track of the scrapes.
func (e *Endpoint) noting(page http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		if !e.scraped.IsZero() {
			e.interval = time.Since(e.scraped)
		}
		e.scraped = time.Now()
		ended := e.ended
		e.mu.Unlock()

		page.ServeHTTP(w, r)
		if ended {
			select {
			case e.final <- struct{}{}:
			default:
			}
		}
	}
}

// Linger waits for one more scrape, so that Prometheus has the final totals. It does not wait where nothing has
// been scraping, or where the scrapes have stopped.
func (e *Endpoint) Linger(ctx context.Context, note func(string)) {
	e.mu.Lock()
	e.ended = true
	patience := min(longestLinger, cmp.Or(2*e.interval, longestLinger)+time.Second)
	wait := time.Until(e.scraped.Add(patience))
	e.mu.Unlock()
	if wait <= 0 || ctx.Err() != nil {
		return
	}
	note("Waiting up to " + seconds(wait) + " for Prometheus to read the final totals")
	select {
	case <-e.final:
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// Close lets a scrape that is under way end.
func (e *Endpoint) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = e.server.Shutdown(ctx)
	_ = e.server.Close()
}
