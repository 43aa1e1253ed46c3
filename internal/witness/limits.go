package witness

import (
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// This file has the notes on what limited a cell. Its figures are true, but of a server that had hit a limit.

const (
	fullKVPercent = 95
	kvFix         = "Give the server more memory for its KV cache, or lower the load or the lengths."
	batchFix      = "The rest waited, which TTFT includes. Raise the server's limit, such as max-num-seqs, " +
		"llama.cpp's parallel or OLLAMA_NUM_PARALLEL, or lower the load."

	// maxStreams is how many replies of a repeat are kept, to see how many of them streamed at once.
	maxStreams = 20_000
)

func (j *judge) checkPreemptions() {
	if count := j.increase[telemetry.Preemptions]; count > 0 {
		j.warn("preempted", measure.Valid, kvFix,
			"the server preempted a running request %.0f times in %.0f requests (warm-up included), "+
				"which stalls its stream and repeats its work", count, j.heard.ok)
	}
}

func (j *judge) checkKVCache() {
	use := j.sampled[telemetry.KVCachePercent]
	if use.Max != nil && *use.Max >= fullKVPercent {
		j.warn("kv_cache_full", measure.Valid, kvFix,
			"the server's KV cache was up to %.0f%% full, and %.0f%% on average", *use.Max, *use.Mean)
	}
}

// checkRunning asks the server's gauges whether it ran all that we had in flight, or else the replies' times.
func (j *judge) checkRunning() {
	if j.result.Load.MeanInFlight == nil {
		return
	}
	inFlight := *j.result.Load.MeanInFlight
	fewer := func(most float64) bool { return most < 0.9*inFlight && most < inFlight-0.5 }
	running, queued := j.sampled[telemetry.Running].Max, j.sampled[telemetry.Queued].Mean
	if running != nil && queued != nil && !j.oneReplica {
		if !fewer(*running) {
			return
		}
		if *running > 0 && *queued >= (inFlight-*running)/2 {
			j.warn("fewer_running", measure.Valid, batchFix,
				"the server ran at most %.0f requests at once and had %.1f queued, while we had %.1f in flight",
				*running, *queued, inFlight)
			return
		}
	}
	if most, limited := j.streams.limit(j.result, j.spec.Load.OpenLoop); limited && fewer(most) {
		j.warn("fewer_running", measure.Valid, batchFix,
			"no more than %.0f of the replies streamed at once, while we had %.1f requests in flight", most, inFlight)
	}
}

// streams finds how many replies streamed at once, which is all that a server without metrics shows of its batch.
type streams struct {
	starts, ends []record.Micros // of the current repeat
	most         int
	streaming    record.Micros // summed over the measured replies
	leastTTFT    record.Micros
}

func (s *streams) add(r *record.Record) {
	if r.Error != "" || r.First == 0 || r.End <= r.First {
		return
	}
	if ttft := r.First - r.Sent; s.leastTTFT == 0 || ttft < s.leastTTFT {
		s.leastTTFT = ttft
	}
	if !r.Warmup {
		s.streaming += r.End - r.First
	}
	if len(s.starts) < maxStreams {
		// The next reply may begin just before the last chunk of this one arrives.
		s.starts = append(s.starts, r.First)
		s.ends = append(s.ends, r.End-(r.End-r.First)/10)
	}
}

func (s *streams) endRepeat() {
	slices.Sort(s.starts)
	slices.Sort(s.ends)
	ended := 0
	for i, start := range s.starts {
		for s.ends[ended] <= start {
			ended++
		}
		s.most = max(s.most, i+1-ended)
	}
	s.starts, s.ends = s.starts[:0], s.ends[:0]
}

// limit returns the most replies that streamed at once, and whether that looks like the server's limit.
func (s *streams) limit(r *measure.Result, openLoop bool) (most float64, limited bool) {
	if s.most == 0 || r.DurationS == nil || r.TTFT == nil || r.TPOT == nil {
		return 0, false
	}
	most = float64(s.most)
	// Replies that stream only for a moment seldom overlap, whatever the server allows.
	busy := float64(s.streaming)/1e6 >= most**r.DurationS/4
	// A closed loop sends all its requests at once, but those of an open loop may only be at different stages.
	waited := !openLoop || r.TTFT.Mean > 2*float64(s.leastTTFT)/1e3
	return most, busy && waited
}
