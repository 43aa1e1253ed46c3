package torchbench

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/inferbench/inferbench/internal/store"
)

// writeResult writes result.txt: what the load generator would have printed.
func (s *sample) writeResult(w io.Writer, c *cell) error {
	if c.locust() {
		return s.writeLocust(w, c)
	}
	return s.writeAB(w, c)
}

func (s *sample) writeAB(w io.Writer, c *cell) error {
	var text strings.Builder
	n := len(s.latencies)
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "%-24s%s\n", name+":", fmt.Sprintf(format, args...))
	}
	text.WriteString("This is inferbench, in the layout of ApacheBench, Version 2.3\n\n")
	line("Document Path", "%s\n", c.path())
	line("Concurrency Level", "%d", c.concurrency())
	line("Time taken for tests", "%.3f seconds", s.wall)
	line("Complete requests", "%d", n)
	line("Failed requests", "%d", s.failed)
	if s.non2xx > 0 {
		line("Non-2xx responses", "%d", s.non2xx)
	}
	line("Requests per second", "%.2f [#/sec] (mean)", float64(n)/s.wall)
	line("Time per request", "%.3f [ms] (mean)", s.timePerRequest(c.concurrency()))
	line("Time per request", "%.3f [ms] (mean, across all concurrent requests)", s.timePerRequest(1))

	text.WriteString("\nConnection Times (ms)\n              min  mean[+/-sd] median   max\n")
	spread := func(name string, ms []float64) {
		fmt.Fprintf(&text, "%-12s%5d %4d %5.1f %6d %7d\n", name+":",
			roundMS(ms[0]), roundMS(mean(ms)), standardDeviation(ms), roundMS(percentile(ms, 50)), roundMS(ms[n-1]))
	}
	spread("Connect", s.connecting)
	spread("Processing", s.processing)
	spread("Total", s.latencies)

	text.WriteString("\nPercentage of the requests served within a certain time (ms)\n")
	for _, p := range []int{50, 66, 75, 80, 90, 95, 98, 99} {
		fmt.Fprintf(&text, "  %d%%  %5d\n", p, roundMS(percentile(s.latencies, p)))
	}
	fmt.Fprintf(&text, " 100%%  %5d (longest request)\n", roundMS(s.latencies[n-1]))
	_, err := io.WriteString(w, text.String())
	return err
}

func (s *sample) writeLocust(w io.Writer, c *cell) error {
	n := len(s.latencies)
	start := float64(s.started.UnixMicro()) / 1e6
	return store.EncodeJSON(w, []map[string]any{{
		"name":                   c.path(),
		"method":                 "POST",
		"start_time":             start,
		"last_request_timestamp": start + s.wall,
		"num_requests":           n,
		"num_none_requests":      0,
		"num_failures":           s.failed,
		"response_times":         s.histogram(),
		"total_response_time":    mean(s.latencies) * float64(n),
		"min_response_time":      s.latencies[0],
		"max_response_time":      s.latencies[n-1],
	}})
}

func standardDeviation(values []float64) float64 {
	centre := mean(values)
	var squares float64
	for _, v := range values {
		squares += (v - centre) * (v - centre)
	}
	return math.Sqrt(squares / float64(max(1, len(values)-1)))
}
