package telemetry

import (
	"encoding/json"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

type values = map[string]float64

func seconds(s float64) record.Micros { return record.Micros(s * 1e6) }

// readings takes pairs of a time in seconds and a value.
func readings(name string, pairs ...float64) []Sample {
	var samples []Sample
	for i := 0; i < len(pairs); i += 2 {
		samples = append(samples, Sample{At: seconds(pairs[i]), Values: values{name: pairs[i+1]}})
	}
	return samples
}

func edges(name string, before, end, after float64) []Sample {
	return []Sample{
		{Edge: Before, Values: values{name: before}},
		{Edge: After, At: seconds(end), Values: values{name: after}},
	}
}

func TestFold(t *testing.T) {
	type repeat struct {
		from, to float64
		samples  []Sample
	}
	for name, tc := range map[string]struct {
		repeats []repeat
		want    string
	}{
		"nothing": {nil, `null`},
		"no span": {[]repeat{{1, 1, readings(gpuWatts, 0, 1, 2, 1)}}, `null`},
		"weighted by time, in any order": {
			[]repeat{{0, 4, readings(gpuWatts, 4, 300, 0, 100, 1, 300)}},
			`{"gpu_watts":{"mean":275,"max":300}}`},
		"cut to the span": {
			[]repeat{{1.5, 2.5, readings(gpuWatts, 0, 900, 1.75, 100, 2.25, 200, 3, 70)}},
			`{"gpu_watts":{"mean":150,"max":200}}`},
		"span between two readings": {[]repeat{{0.25, 0.5, readings(gpuWatts, 0, 0, 1, 400)}}, `null`},
		"idle on both sides":        {[]repeat{{0.01, 0.99, readings(Running, 0, 0, 1, 0)}}, `null`},
		"memory needs no reading under load": {
			[]repeat{{0.25, 0.5, readings(memoryMiB, 0, 400, 1, 400)}},
			`{"memory_mib":{"mean":400,"max":400}}`},
		"level beyond the readings": {
			[]repeat{{0, 4, readings(gpuWatts, 1, 100, 2, 200)}},
			`{"gpu_watts":{"mean":162.5,"max":200}}`},
		"zero is a figure": {
			[]repeat{{0, 1, readings(Queued, 0, 0, 1, 0)}},
			`{"queued":{"mean":0,"max":0}}`},
		"repeats weighted by length": {
			[]repeat{{0, 1, readings(gpuWatts, 0, 100, 1, 100)}, {0, 3, readings(gpuWatts, 0, 200, 3, 200)}},
			`{"gpu_watts":{"mean":175,"max":200}}`},
		"CPU holds since the reading before": {
			[]repeat{{1, 3, readings(cpuPercent, 1, 99, 2, 10, 3, 30, 4, 99)}},
			`{"cpu_percent":{"mean":20,"max":30}}`},
		"one CPU reading": {
			[]repeat{{0, 0.5, readings(cpuPercent, 0.5, 40)}},
			`{"cpu_percent":{"mean":40,"max":40}}`},
		"one gauge reading":  {[]repeat{{0, 2, readings(gpuWatts, 0, 70)}}, `null`},
		"source died":        {[]repeat{{0, 60, readings(gpuWatts, 0, 70, 1, 300)}}, `null`},
		"only the idle ends": {[]repeat{{0, 60, readings(gpuWatts, 0, 70, 60, 70)}}, `null`},
		"a repeat unseen":    {[]repeat{{0, 1, readings(gpuWatts, 0, 1, 1, 1)}, {0, 1, nil}}, `null`},
		"counter without its warm-up": {
			[]repeat{{1.5, 30, readings(CacheHitTokens, 0, 1000, 1, 1100, 2, 1200, 30, 4000)}},
			`{"cache_hit_tokens":{"total":2850}}`},
		"counter whose warm-up cannot be told apart": {
			[]repeat{{0.3, 0.9, edges(CacheHitTokens, 1000, 1, 1300)}}, `null`},
		"counter that stood still": {
			[]repeat{{0.3, 0.9, edges(Preemptions, 7, 1, 7)}}, `{"preemptions":{"total":0}}`},
		"counter between edges": {
			[]repeat{{0.01, 0.76, edges(CacheHitTokens, 1000, 1, 1300)}}, `{"cache_hit_tokens":{"total":300}}`},
		"counter whose first sample was read late": {
			[]repeat{{0.01, 0.76, append(edges(CacheHitTokens, 1000, 1, 1300), readings(CacheHitTokens, 0, 1100)...)}},
			`{"cache_hit_tokens":{"total":300}}`},
		"counter between two samples": {[]repeat{{0.01, 0.76, readings(CacheHitTokens, 0, 1000, 1, 1300)}}, `null`},
		"counter reset": {
			[]repeat{{0, 3, readings(Preemptions, 0, 50, 1, 60, 2, 3, 3, 7)}},
			`{"preemptions":{"total":17}}`},
		"counter over a gap, and not between repeats": {
			[]repeat{{0, 60, readings(Preemptions, 0, 5, 60, 7)}, {0, 1, readings(Preemptions, 0, 20, 1, 21)}},
			`{"preemptions":{"total":3}}`},
		"counter listed late": {
			[]repeat{{0, 2, append(readings(Queued, 0, 0, 1, 0, 2, 0), readings(Preemptions, 2, 4)...)}},
			`{"preemptions":{"total":4},"queued":{"mean":0,"max":0}}`},
		"counter first read late": {
			[]repeat{{0, 2, append(readings(memoryMiB, 0, 1), readings(Preemptions, 1, 400, 2, 401)...)}},
			`null`},
		"counter without an end":   {[]repeat{{0, 60, readings(Preemptions, 0, 5, 1, 7)}}, `null`},
		"counter without a repeat": {[]repeat{{0, 1, readings(Preemptions, 0, 5, 1, 7)}, {0, 1, nil}}, `null`},
	} {
		t.Run(name, func(t *testing.T) {
			var f Fold
			for _, r := range tc.repeats {
				for _, s := range r.samples {
					f.Add(s)
				}
				f.EndRepeat(seconds(r.from), seconds(r.to), r.from >= 0.1)
			}
			if got, err := json.Marshal(f.Summary()); err != nil || string(got) != tc.want {
				t.Errorf("got %s, %v, want %s", got, err, tc.want)
			}
		})
	}
}

func TestNames(t *testing.T) {
	if Unit(gpuWatts) != "W" || Title(gpuWatts) != "GPU power" || Unit("new") != "new" || Title("new") != "new" {
		t.Error("wrong unit or title")
	}
}
