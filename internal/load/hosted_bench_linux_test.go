package load_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// BenchmarkBedrockAgainstSSE takes both kinds of token event along their whole path in turns, and reports the
// medians of their CPU times and of the ratio.
func BenchmarkBedrockAgainstSSE(b *testing.B) {
	const requests, tokens = 50, 1000
	cpuPerEvent := func(run func()) float64 {
		var before, after unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &before) // Linux always has this clock.
		run()
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &after)
		return float64(time.Duration(after.Nano()-before.Nano())) / (requests * tokens)
	}
	figures := map[string][]float64{}
	// The replies are made first, so that collecting what that leaves is charged to neither.
	playSSE := playTokens(b, requests, tokens)
	playBedrock := playBedrockTokens(b, requests, tokens)
	for b.Loop() {
		sse := cpuPerEvent(playSSE)
		bedrock := cpuPerEvent(playBedrock)
		figures["sse-ns/event"] = append(figures["sse-ns/event"], sse)
		figures["bedrock-ns/event"] = append(figures["bedrock-ns/event"], bedrock)
		figures["bedrock/sse"] = append(figures["bedrock/sse"], bedrock/sse)
	}
	for unit, values := range figures {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
