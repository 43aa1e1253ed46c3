package witness_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/witness"
)

type values = map[string]float64

const ms = record.Micros(1000)

// A scene is a cell of 100 requests in four slots, four of them the warm-up's. Each has 200 prompt tokens, and 51
// output tokens that come 10 ms apart after 100 ms. Its counters are those of a vLLM that did just that.
type scene struct {
	spec     measure.Spec
	records  []*record.Record
	before   values
	increase values
	gauges   values
	readAt   record.Micros
}

func newScene() *scene {
	s := &scene{before: values{}, readAt: 16_000 * ms, increase: values{
		telemetry.Requests: 100, telemetry.InputTokens: 20_000, telemetry.OutputTokens: 5100,
		telemetry.CacheQueryTokens: 20_000, telemetry.CacheHitTokens: 0, telemetry.Preemptions: 0,
	}}
	s.spec = measure.Spec{
		Repeats:  1,
		Protocol: measure.ProtocolSpec{Stream: true, Prompts: true, Generates: true},
		Load:     measure.LoadSpec{Concurrency: 4},
	}
	for sum, seconds := range (values{
		telemetry.QueueSeconds: 2, telemetry.PrefillSeconds: 7, telemetry.TTFTSeconds: 9.5,
		telemetry.DecodeSeconds: 50, telemetry.E2ESeconds: 59.5,
	}) {
		s.increase[sum] = seconds
		s.increase[telemetry.CountOf(sum)] = 100
	}
	for i := range 100 {
		sent := record.Micros(i/4)*600*ms + 1
		s.records = append(s.records, &record.Record{
			Index: i, Warmup: i < 4, Due: sent, Sent: sent, First: sent + 100*ms, End: sent + 600*ms,
			Gaps: slices.Repeat([]record.Micros{10 * ms}, 50), Input: 200, AskedInput: 190, Output: 51, AskedOutput: 51,
		})
	}
	return s
}

func (s *scene) scale(by float64, names ...string) {
	for name := range s.increase {
		if names == nil || slices.Contains(names, name) {
			s.increase[name] *= by
		}
	}
}

func (s *scene) asLlama() {
	s.increase = values{
		telemetry.ComputedTokens: 20_000, telemetry.OutputTokens: 5100,
		telemetry.PrefillSeconds: 7, telemetry.DecodeSeconds: 50,
	}
}

func (s *scene) cell() results.Cell {
	fold := replay.NewFold(s.spec)
	for _, r := range s.records {
		_ = fold.Record(r)
	}
	if s.increase != nil {
		before, after := values{}, values{}
		for name, by := range s.increase {
			before[name] = 1000
			after[name] = 1000 + by
		}
		maps.Copy(before, s.before)
		fold.Sample(telemetry.Sample{Edge: telemetry.Before, Values: before})
		fold.Sample(telemetry.Sample{Edge: telemetry.After, At: s.readAt, Values: after})
	}
	for at := 1000 * ms; s.gauges != nil && at < s.readAt; at += 1000 * ms {
		fold.Sample(telemetry.Sample{At: at, Values: s.gauges})
	}
	_ = fold.EndRepeat(results.Outcome{})
	var cell results.Cell
	fold.Fill(&cell, "")
	return cell
}

func (s *scene) fail(count int) {
	for _, r := range s.records[:count] {
		r.Error = record.Timeout
		r.Output = 0
	}
}

// startCold has the front end hold the warm-up's requests for four seconds.
func (s *scene) startCold() {
	for _, r := range s.records[:4] {
		r.First += 4000 * ms
		r.End += 4000 * ms
	}
}

// oneAtATime makes the records those of a server that has one slot, and no metrics.
func (s *scene) oneAtATime() {
	s.increase = nil
	for i, r := range s.records {
		r.Sent = record.Micros(max(0, i-3))*600*ms + 1
		r.Due = r.Sent
		r.First = record.Micros(i)*600*ms + 100*ms
		r.End = r.First + 500*ms
	}
}

var scenes = map[string]struct {
	change func(*scene)
	// want is each warning's code and verdict, and says is a part of the first one's message.
	want, says string
}{
	"clean":     {change: func(*scene) {}},
	"llama.cpp": {change: (*scene).asLlama},

	"a second client": {func(s *scene) { s.scale(1.3) }, "other_traffic suspect", "130 requests for our 100"},
	"as busy a second client": {
		func(s *scene) { s.scale(2) }, "other_traffic suspect", "10200 output tokens for our 5100",
	},
	"a second client of long prompts": {func(s *scene) {
		s.increase[telemetry.Requests] += 2
		s.increase[telemetry.InputTokens] += 8000
	}, "other_traffic suspect", "28000 prompt tokens for our 20000"},
	"a second client on llama.cpp": {func(s *scene) { s.asLlama(); s.scale(1.3) }, "other_traffic suspect", "6630"},
	"health probes": {change: func(s *scene) {
		for _, name := range []string{telemetry.Requests, telemetry.InputTokens, telemetry.OutputTokens} {
			s.increase[name] += 15
		}
	}},
	"failed warm-up requests that the server finished": {change: func(s *scene) { s.fail(4) }},
	"requests that were sent twice": {want: "requests_resent valid", change: func(s *scene) {
		for _, r := range s.records[:30] {
			r.Reconnected = true
		}
		s.scale(1.3)
	}},
	"two choices": {change: func(s *scene) {
		s.scale(2)
		s.increase[telemetry.CacheHitTokens] = 19_000 // The second finds the prompt of the first.
		for _, r := range s.records {
			r.Choices, r.Output = 2, 102
			r.First, r.Gaps = 0, nil
		}
		s.spec.Protocol.Stream = false
	}},
	"two choices in some rows": {change: func(s *scene) {
		s.scale(1.3)
		s.scale(0.8, telemetry.E2ESeconds) // Only the longer of two is as slow as our request.
		for _, r := range s.records {
			r.First, r.Gaps = 0, nil
		}
		for _, r := range s.records[:30] {
			r.Choices, r.Output = 2, 102
		}
		s.spec.Protocol.Stream = false
	}},
	"a second client that only prefills": {func(s *scene) {
		s.scale(2, telemetry.Requests, telemetry.InputTokens)
		s.increase[telemetry.OutputTokens] += 100
	}, "other_traffic suspect", "200 requests for our 100"},
	"estimates that are too low": {func(s *scene) {
		s.records[0].Estimated = true
		s.scale(1.5, telemetry.InputTokens, telemetry.OutputTokens)
	}, "tpot_differs suspect", "the server's own 6.62 ms"},

	"a gateway's cache": {func(s *scene) {
		s.scale(0.5)
		s.scale(2, telemetry.E2ESeconds) // Our mean is halved by the replies that took no time.
	}, "work_missing suspect", "50 requests for our 100"},
	"inflated usage": {
		func(s *scene) { s.scale(0.5, telemetry.OutputTokens) },
		"work_missing suspect", "2550 output tokens for our 5100",
	},
	"inflated usage on llama.cpp": {
		func(s *scene) { s.asLlama(); s.scale(0.5, telemetry.OutputTokens) }, "work_missing suspect", "2550",
	},
	"no work at all":       {func(s *scene) { s.scale(0) }, "work_missing suspect", "0 requests for our 100"},
	"one replica of two":   {func(s *scene) { s.scale(0.5) }, "counters_partial valid", "50 requests for our 100"},
	"one llama.cpp of two": {func(s *scene) { s.asLlama(); s.scale(0.5) }, "counters_partial valid", "2550"},
	"another replica each time": {
		func(s *scene) { s.before[telemetry.Requests] = 5000 }, "counters_partial valid", "not those of one process",
	},
	"read before the last shard had ended": {
		func(s *scene) { s.readAt = 12_000 * ms; s.scale(0.8) }, "counters_partial valid", "before the last shard",
	},

	"a cached rerun": {
		func(s *scene) { s.spec.Workload.FixedSalt = "a"; s.increase[telemetry.CacheHitTokens] = 19_800 },
		"cache_hits suspect", "at least 19800 of 20000",
	},
	"a cached rerun on llama.cpp": {
		func(s *scene) { s.asLlama(); s.increase[telemetry.ComputedTokens] = 100 }, "cache_hits suspect", "19900",
	},
	"a cached template": {change: func(s *scene) { s.increase[telemetry.CacheHitTokens] = 1000 }},
	"a long template before rows that no tokenizer counted": {change: func(s *scene) {
		s.increase[telemetry.CacheHitTokens] = 16_000
		for _, r := range s.records {
			r.AskedInput = 0
		}
	}},
	"a shared prefix": {change: func(s *scene) {
		s.increase[telemetry.CacheHitTokens] = 15_000
		for _, r := range s.records {
			r.Reusable = 150
		}
	}},
	"hits inflated by a full KV cache": {func(s *scene) {
		s.increase[telemetry.CacheQueryTokens] = 900_000
		s.increase[telemetry.CacheHitTokens] = 700_000
		s.increase[telemetry.Preemptions] = 12
		s.gauges = values{telemetry.KVCachePercent: 99}
	}, "preempted valid, kv_cache_full valid", "12 times"},
	"a KV cache with room": {change: func(s *scene) { s.gauges = values{telemetry.KVCachePercent: 90} }},

	"a small batch": {
		func(s *scene) { s.gauges = values{telemetry.Running: 2, telemetry.Queued: 2} },
		"fewer_running valid", "at most 2 requests",
	},
	"a batch with room": {change: func(s *scene) { s.gauges = values{telemetry.Running: 4, telemetry.Queued: 0.1} }},
	"Ollama":            {(*scene).oneAtATime, "fewer_running valid", "no more than 1 of"},
	"no metrics":        {change: func(s *scene) { s.increase = nil }},

	"TPOT far off": {
		func(s *scene) { s.scale(2, telemetry.DecodeSeconds) },
		"tpot_differs suspect", "10 ms, and the server's own 20",
	},
	"TPOT far off in the few replies that have one": {func(s *scene) {
		s.scale(1.5, telemetry.DecodeSeconds)
		for _, r := range s.records[10:] {
			r.DecodeTokens = new(0)
		}
	}, "tpot_differs suspect, tpot_unknown valid", "the server's own 15"},
	"TPOT a little off": {func(s *scene) { s.scale(1.1, telemetry.DecodeSeconds) }, "tpot_differs valid", "11 ms"},
	"TPOT within 5%":    {change: func(s *scene) { s.scale(1.04, telemetry.DecodeSeconds) }},
	"a slow network":    {func(s *scene) { s.scale(0.8, telemetry.E2ESeconds) }, "e2e_differs valid", "476 ms"},
	"an unseen tail":    {func(s *scene) { s.scale(2, telemetry.E2ESeconds) }, "e2e_differs suspect", "1190 ms"},
	"a front end that was slow in the warm-up alone": {change: (*scene).startCold},

	"speculation on random prompts": {(*scene).speculate, "speculation_synthetic valid", "60%"},
	"speculation on real prompts": {change: func(s *scene) {
		s.speculate()
		for _, r := range s.records {
			r.AskedInput = 0
		}
	}},
}

func (s *scene) speculate() {
	maps.Copy(s.increase, values{
		telemetry.AcceptedTokens: 3000, telemetry.ProposedTokens: 5000, telemetry.DraftSteps: 2000,
	})
}

func TestWarnings(t *testing.T) {
	for name, tc := range scenes {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			tc.change(s)
			cell := s.cell()
			fewSamples := func(w measure.Warning) bool { return w.Code == "few_samples" }
			warnings := slices.DeleteFunc(cell.Warnings, fewSamples)
			var got []string
			for _, w := range warnings {
				got = append(got, w.Code+" "+string(w.Verdict))
			}
			if strings.Join(got, ", ") != tc.want || got != nil && !strings.Contains(warnings[0].Message, tc.says) {
				t.Errorf("got %+v, want %q saying %q", warnings, tc.want, tc.says)
			}
			if (cell.Verdict == measure.Suspect) != strings.Contains(tc.want, "suspect") {
				t.Errorf("the cell is %s", cell.Verdict)
			}
		})
	}
}

func TestAccount(t *testing.T) {
	a := newScene().cell().Account
	for name, tc := range map[string]struct {
		witness.Pair
		ours, server float64
	}{
		"requests": {a.Requests, 100, 100},
		"output":   {a.Output, 5100, 5100},
		"TTFT":     {a.TTFT, 100, 95},
		"decode":   {a.Decode, 500, 500},
		"TPOT":     {a.TPOT, 10, 10},
		"E2E":      {a.E2E, 600, 595},
	} {
		if *tc.Ours != tc.ours || *tc.Server != tc.server {
			t.Errorf("%s is %v and %v, want %v and %v", name, *tc.Ours, *tc.Server, tc.ours, tc.server)
		}
	}
	if *a.Queue.Server != 20 || *a.Prefill.Server != 70 || *a.Outside != 10 {
		t.Errorf("queue %v, prefill %v, outside %v", *a.Queue.Server, *a.Prefill.Server, *a.Outside)
	}
}

func TestAColdFrontEndIsNotShownAsTheNetwork(t *testing.T) {
	s := newScene()
	s.startCold()
	if outside := s.cell().Account.Outside; outside != nil {
		t.Errorf("%v ms of a TTFT of 100 ms are said to be outside the engine", *outside)
	}
}

func TestSpeculation(t *testing.T) {
	s := newScene()
	s.speculate()
	if got := s.cell().Account.Speculation; got.Source != "counters" || got.Rate != 0.6 || *got.Length != 2.5 {
		t.Errorf("from the counters: %+v", got)
	}
	s.increase = nil
	for _, r := range s.records {
		r.Drafts = &record.Drafts{Accepted: 1, Proposed: 4}
	}
	if got := s.cell().Account.Speculation; got.Proposed != 96*4 || got.Rate != 0.25 || got.Length != nil {
		t.Errorf("from the replies: %+v", got)
	}
}
