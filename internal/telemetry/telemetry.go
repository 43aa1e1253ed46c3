// Package telemetry samples the host, its GPUs and the server while a cell runs.
package telemetry

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// A Sample is one line of telemetry.jsonl.
type Sample struct {
	Repeat int                `json:"repeat,omitempty"`
	At     record.Micros      `json:"at_us"`
	Edge   Edge               `json:"edge,omitempty"`
	Values map[string]float64 `json:"values"`
}

// A Source adds the figures it can read. One that it cannot read is absent, never 0.
type Source func(ctx context.Context, into map[string]float64)

const (
	cpuPercent   = "cpu_percent"
	memoryMiB    = "memory_mib"
	gpuPercent   = "gpu_percent"
	gpuMemoryMiB = "gpu_memory_mib"
	gpuWatts     = "gpu_watts"
)

// The figures of a server that are sampled through a repeat.
const (
	Running          = "running"
	Queued           = "queued"
	KVCachePercent   = "kv_cache_percent"
	CacheHitTokens   = "cache_hit_tokens"
	CacheQueryTokens = "cache_query_tokens"
	Preemptions      = "preemptions"
)

// A kind says what a reading tells of the time around it.
type kind int

const (
	gauge    kind = iota // the value at that moment, which follows the load
	level                // the value at that moment, which is much the same without load
	trailing             // the mean since the reading before
	counter              // the total since the server started
	logged               // the mean of the events since the reading before, which only Events can summarise
)

var figures = map[string]struct {
	title, unit string
	kind        kind
	server      bool // it comes from the engine's metrics page

	// These place a logged time in tables: see LoggedTime.
	short string
	order int
	minor bool
}{
	cpuPercent:       {title: "Host CPU", unit: "%", kind: trailing},
	memoryMiB:        {title: "Host memory", unit: "MiB", kind: level},
	gpuPercent:       {title: "GPU use", unit: "%"},
	gpuMemoryMiB:     {title: "GPU memory", unit: "MiB", kind: level},
	gpuWatts:         {title: "GPU power", unit: "W"},
	Running:          {title: "Running", unit: "requests", server: true},
	Queued:           {title: "Queued", unit: "requests", server: true},
	KVCachePercent:   {title: "KV cache use", unit: "%", server: true},
	CacheHitTokens:   {title: "Prefix cache hits", unit: "tokens", kind: counter, server: true},
	CacheQueryTokens: {title: "Prefix cache queries", unit: "tokens", kind: counter, server: true},
	Preemptions:      {title: "Preemptions", unit: "requests", kind: counter, server: true},
	QueueMS:          {title: "Queue time", unit: "ms", kind: logged, short: "queue", order: 1},
	HandlerMS:        {title: "Handler time", unit: "ms", kind: logged, short: "handler", order: 2, minor: true},
	PredictionMS:     {title: "Prediction time", unit: "ms", kind: logged, short: "predict", order: 3},
}

// kindOf also knows what is read only at a repeat's edges.
func kindOf(name string) kind {
	if f, ok := figures[name]; ok {
		return f.kind
	}
	if metrics[name] != nil && name != started {
		return counter
	}
	return gauge
}

// A LoggedTime is a time that a server logs for each request or batch, as tables and exports show it.
type LoggedTime struct {
	Name  string // its key in a Summary, such as "prediction_ms"
	Title string // its heading before the name of a statistic, such as "Prediction"
	Short string // its heading in a narrow column, such as "predict"
	Minor bool   // a table that is short of room leaves it out before the others
}

// Stem is the time's name without its unit, such as "prediction".
func (t LoggedTime) Stem() string { return strings.TrimSuffix(t.Name, "_ms") }

// LoggedTimes returns the logged times that any of the summaries has, in the order that tables show them.
func LoggedTimes(summaries []Summary) []LoggedTime {
	var times []LoggedTime
	for name, f := range figures {
		has := func(s Summary) bool { return s[name].P50 != nil }
		if f.kind == logged && slices.ContainsFunc(summaries, has) {
			title := strings.TrimSuffix(f.title, " time")
			times = append(times, LoggedTime{Name: name, Title: title, Short: f.short, Minor: f.minor})
		}
	}
	slices.SortFunc(times, func(a, b LoggedTime) int { return figures[a.Name].order - figures[b.Name].order })
	return times
}

// Unit returns a figure's unit, or name itself if it is unknown.
func Unit(name string) string {
	if f, ok := figures[name]; ok {
		return f.unit
	}
	return name
}

// Title returns a figure's heading, or name itself if it is unknown.
func Title(name string) string {
	if f, ok := figures[name]; ok {
		return f.title
	}
	return name
}

// number refuses text such as "[N/A]", values that JSON cannot hold, and negative ones, which no
// figure can have.
func number(s string) (float64, bool) {
	v, err := strconv.ParseFloat(s, 64)
	return v, err == nil && v >= 0 && !math.IsInf(v, 0)
}
