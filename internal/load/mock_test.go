package load_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/clocktest"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/transport"
	"github.com/inferbench/inferbench/internal/workload"
)

// These tests run the real client and an HTTP server over pipes, on a fake clock, so that times are exact.

const ms = time.Millisecond

// A call is one request, as the mock sees it.
type call struct {
	http.ResponseWriter
	*http.Request
	number int // from 1
	body   map[string]any
	began  time.Time
}

// at sends events that long after the request came.
func (c *call) at(after time.Duration, events ...string) {
	load.Sleep(c.Context(), time.Until(c.began.Add(after)))
	for _, event := range events {
		fmt.Fprintf(c.ResponseWriter, "data: %s\n\n", event)
	}
	c.ResponseWriter.(http.Flusher).Flush()
}

func delta(fields string) string { return `{"choices":[{"index":0,"delta":{` + fields + `}}]}` }

func usage(output int) string {
	return fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":128,"completion_tokens":%d}}`, output)
}

const (
	word   = `"content":" word"`
	finish = `{"choices":[{"index":0,"delta":{},"finish_reason":"length"}]}`
)

// tokens sends the base reply's tokens from one number up to another. Token 0 is at 200 ms, and the rest 20 ms apart.
func (c *call) tokens(from, to int, fields string) {
	for i := from; i < to; i++ {
		c.at(200*ms+time.Duration(i)*20*ms, delta(fields))
	}
}

func (c *call) end(output int) { c.at(0, finish, usage(output), "[DONE]") }

// base is the usual reply: 11 tokens, with a TTFT of 200 ms and a TPOT of 20 ms.
func base(c *call) {
	c.tokens(0, 11, word)
	c.end(11)
}

// lasting answers with 11 tokens, the last after d.
func lasting(d time.Duration) func(*call) {
	return func(c *call) {
		for i := range time.Duration(11) {
			c.at(d*(i+1)/11, delta(word))
		}
		c.end(11)
	}
}

// A trial is one cell against a mock.
type trial struct {
	measure.Result
	records     []*record.Record
	elapsed     time.Duration
	arrivals    []time.Duration
	connections int
}

// pipes is a listener whose connections are in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error {
	close(p.closed)
	return nil
}

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func cellOf(t testing.TB, flags map[string]string) plan.Cell {
	p := plan.New()
	defaults := map[string]string{"url": "mock", "output_tokens": "11", "warmup": "0"}
	for _, k := range plan.Keys {
		v, given := flags[k.Name]
		if !given {
			v = defaults[k.Name]
		}
		if v != "" {
			if err := p.Set(k, v); err != nil {
				t.Fatal(err)
			}
		}
	}
	cells, err := p.Cells()
	if err != nil {
		t.Fatal(err)
	}
	return cells[0]
}

type flags = map[string]string

// try runs the cell that the flags describe against a mock that answers each request with serve.
func try(t *testing.T, given flags, serve func(*call)) trial {
	t.Helper()
	return tryUntil(t, time.Hour, given, serve)
}

// tryUntil interrupts the cell after a time.
func tryUntil(t *testing.T, interrupt time.Duration, given flags, serve func(*call)) trial {
	t.Helper()
	return tryJob(t, interrupt, given, nil, serve)
}

// tryJob lets adjust change the job before it runs.
func tryJob(t *testing.T, interrupt time.Duration, given flags, adjust func(*load.Job), serve func(*call)) trial {
	t.Helper()
	cell := cellOf(t, given)
	return onMock(t, cell, serve, func(t *testing.T, job load.Job, r *trial) {
		if adjust != nil {
			adjust(&job)
		}
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(interrupt, cancel).Stop()
		meter := measure.New(results.SpecOf(cell))
		outcome, err := load.Run(ctx, job, &load.Gauges{}, func(rec *record.Record) error {
			r.records = append(r.records, rec)
			meter.Add(rec)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		meter.EndRepeat(outcome)
		r.Result = meter.Result()
		r.elapsed = time.Since(start)
	})
}

// onMock calls run on a fake clock, with a cell's job aimed at a mock server.
func onMock(t *testing.T, cell plan.Cell, serve func(*call), run func(*testing.T, load.Job, *trial)) trial {
	t.Helper()
	var r trial
	clocktest.Run(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		listener := pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			c := &call{ResponseWriter: w, Request: request, began: time.Now()}
			body, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(body))
			if err := json.Unmarshal(body, &c.body); err != nil {
				t.Errorf("the body is not JSON: %q", body)
			}
			mu.Lock()
			r.arrivals = append(r.arrivals, time.Since(start))
			c.number = len(r.arrivals)
			mu.Unlock()
			serve(c)
		})}
		go server.Serve(listener) //nolint:errcheck // Close ends it.

		dial := func() (net.Conn, error) {
			ours, theirs := net.Pipe()
			listener.conns <- theirs
			mu.Lock()
			defer mu.Unlock()
			r.connections++
			return ours, nil
		}
		address := &url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/"}
		run(t, jobOf(t, cell, transport.Config{URLs: []*url.URL{address}, Dial: dial}), &r)
		server.Close()
		time.Sleep(time.Hour) // lets the handlers end
	})
	return r
}

// jobOf returns a cell's job. The config need only say where the server is.
func jobOf(t testing.TB, cell plan.Cell, config transport.Config) load.Job {
	l := cell.Load
	w, err := workload.Open(t.Context(), workload.SpecOf(cell), workload.Guess(), nil)
	if err != nil {
		t.Fatal(err)
	}
	warmup, _ := w.Draw(t.Context(), workload.Draw{Warmup: true})
	measured, _ := w.Draw(t.Context(), workload.Draw{Requests: l.Requests})
	job := load.Job{
		Concurrency: l.Concurrency,
		Warmup:      load.Phase{Source: warmup.Session, Requests: l.Warm().Requests, Duration: l.Warm().Duration},
		Measured:    load.Phase{Source: measured.Session, Requests: measured.Len, Duration: l.Duration},
	}
	if l.Burst() {
		job.Pause = func() {}
	}
	if l.Scheduled() {
		arrivals := pace.Arrivals{Rate: float64(l.StartRate()), Burstiness: l.Burstiness}
		if l.Arrival == "even" {
			arrivals.Burstiness = math.Inf(1)
		}
		job.Warmup.Schedule = arrivals.Schedule()
		arrivals.Stages = l.Course
		job.Measured.Schedule = arrivals.Schedule()
		job.StageStarts = l.Course.Starts()
	}
	config.Protocol = api.Lookup(cell.Server.API)
	config.Timeout = l.Timeout
	config.Options = api.Options{
		Model:       "m",
		Stream:      cell.Server.Stream,
		IgnoreEOS:   cell.Workload.IgnoreEOS,
		LengthField: cell.Server.LengthField,
		Extra:       cell.Workload.ExtraBody,
	}
	if cell.Server.Service() != "" {
		aimAtService(t, cell, &config)
	}
	job.Transport, err = transport.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// want checks a figure against its right value, to within 0.01%.
func want[T ~int | ~int64 | ~float64](t *testing.T, name string, got, right T) {
	t.Helper()
	if !(math.Abs(float64(got)-float64(right)) <= 1e-4*float64(right)) {
		t.Errorf("%s is %v, want %v", name, got, right)
	}
}

// wantBase checks that the requests that succeeded have the figures of the base reply.
func (r trial) wantBase(t *testing.T) {
	t.Helper()
	if r.Requests.OK == 0 {
		t.Fatalf("nothing succeeded: %+v", r.Errors)
	}
	want(t, "TTFT", r.TTFT.Mean, 200)
	want(t, "TPOT", r.TPOT.Mean, 20)
	want(t, "ITL", r.ITL.Mean, 20)
	want(t, "E2E", r.E2E.Mean, 400)
	want(t, "gaps", r.ITL.Count, 10*int64(r.Requests.OK))
	want(t, "tokens", r.Tokens.Output, 11*measure.Count(r.Requests.OK))
}

// wantVerdict also checks that these are all the warnings that lower it.
func (r trial) wantVerdict(t *testing.T, verdict measure.Verdict, codes ...string) {
	t.Helper()
	var got []string
	for _, w := range r.Warnings {
		if w.Verdict != measure.Valid {
			got = append(got, w.Code)
		}
	}
	if r.Verdict != verdict || fmt.Sprint(got) != fmt.Sprint(codes) {
		t.Errorf("%s with %+v, want %s with %v", r.Verdict, r.Warnings, verdict, codes)
	}
}
