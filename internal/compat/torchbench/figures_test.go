package torchbench

import (
	"image/png"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/record"
)

func written(t *testing.T, write writer) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// knownSample is 200 requests in 3 s, of 1.4, 2.4 … 200.4 ms, of which five failed.
func knownSample(backend string) (*cell, *sample) {
	c := &cell{settings: defaults()}
	maps.Copy(c.settings, settings{
		"requests": "200", "benchmark_backend": backend, "url": "file:///m.mar", "input": "a,b",
	})
	s := &sample{wall: 3, started: time.Unix(1000, 0), server: map[string][]float64{"predict": {4, 1, 3, 2}}}
	for i := range record.Micros(200) {
		r := record.Record{Connect: 100, Sent: 500, End: 1800 + 1000*i, Status: 200}
		if i < 5 {
			r.Error = "http_503"
			r.Status = 503
		}
		s.add(&r)
	}
	return c, s
}

// Header is the first line of a report without the handler's stages.
const Header = "Benchmark,TS failed requests,TS throughput," +
	"TS latency P50,TS latency P90,TS latency P99,TS latency mean,TS error rate," +
	"Batch size,Batch delay,Workers,Model,Concurrency,Input,Requests," +
	"Model_p50,Model_p90,Model_p99,Queue time p50,Queue time p90,Queue time p99," +
	"predict_mean,handler_time_mean,waiting_time_mean,worker_thread_mean,cpu_percentage_mean,memory_percentage_mean," +
	"gpu_percentage_mean,gpu_memory_percentage_mean,gpu_memory_used_mean"

func TestTheReportOfKnownRequests(t *testing.T) {
	const rest = `,2.5,1,200,1,[.mar](file:///m.mar),10,"[input](a,b)",200,` +
		"3.0,4.0,4.0,0.0,0.0,0.0,2.5,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0\r\n"
	for backend, want := range map[string]string{
		"ab": "AB,5,66.67,101,181,199,150.000",
		// Locust's buckets hold 1…99 once, 100 five times, 110…190 ten times and 200 six times.
		"locust": "Locust,5,66.66666666666667,101,181,199,100.75",
	} {
		got := written(t, newReport(knownSample(backend)).write)
		if got != Header+"\r\n"+want+rest {
			t.Errorf("%s:\n got %s\nwant %s", backend, got, want+rest)
		}
	}
}

func TestResultText(t *testing.T) {
	result := func(backend string) string {
		c, s := knownSample(backend)
		return written(t, func(w io.Writer) error { return s.writeResult(w, c) })
	}
	text := result("ab")
	for _, line := range []string{
		"Time taken for tests:   3.000 seconds",
		"Complete requests:      200",
		"Failed requests:        5",
		"Non-2xx responses:      5",
		"Requests per second:    66.67 [#/sec] (mean)",
		"Time per request:       150.000 [ms] (mean)",
		"Total:          1  101  57.9    101     200",
		"  50%    101",
		"  99%    199",
		" 100%    200 (longest request)",
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no %q in:\n%s", line, text)
		}
	}
	const figures = "0.[num_requests,num_failures,start_time,last_request_timestamp," +
		"response_times.99,response_times.110]"
	if got := gjson.Get(result("locust"), figures).Raw; got != "[200,5,1000,1003,1,10]" {
		t.Errorf("locust's figures are %s", got)
	}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	c, s := knownSample("ab")
	c.settings["input"] = "a|b) <i>\n# c"
	groups := map[string][]*row{"[x](y)": {newReport(c, s)}}
	page := written(t, summary{hardware: "<b>", version: "1|2", groups: groups}.write)
	for _, want := range []string{
		`on \<b\>`,
		`## \[x\](y)`,
		`|1\|2|AB|5|66.67|101|181|199|150.0|`,
		"|[input](a%7Cb%29%20%3Ci%3E%0A#%20c)|",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}

func TestPlots(t *testing.T) {
	_, full := knownSample("ab")
	empty := &sample{}
	extreme := &sample{server: map[string][]float64{"predict": {0}, "waiting_time": {-1, 8.6e7}}}
	for _, s := range []*sample{full, empty, extreme} {
		for _, plot := range []writer{s.plotLatency, s.plotProfile} {
			if _, err := png.Decode(strings.NewReader(written(t, plot))); err != nil {
				t.Error(err)
			}
		}
	}
	picture, _ := png.Decode(strings.NewReader(written(t, full.plotLatency)))
	first := picture.At(220, 50)
	second := picture.At(480, 50)
	if first != blue || second == blue {
		t.Errorf("near the top, the bars of 4 ms and 1 ms are %v and %v", first, second)
	}
}
