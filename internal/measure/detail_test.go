package measure

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestDetailHasTheLatenciesThatTheCellHas(t *testing.T) {
	// TTFT is 100 or 200 ms, so each percentile is 100 ms more than its own number.
	d := meterOf(chat(), record.Outcome{}, reply(0, 100), reply(0, 200)).Detail()
	wantJSON(t, "latencies", slices.Sorted(maps.Keys(d.Latency)), `["e2e","ttft"]`)
	wantJSON(t, "TTFT", d.Latency["ttft"],
		"[100,101,102,105,110,115,120,125,130,135,140,145,150,155,160,165,170,175,180,185,190,"+
			"192.5,195,197,198,199,199.5,199.9,200]")
}

func TestTimeline(t *testing.T) {
	warmup := reply(0, 800, 100, 100) // 3 tokens, from 0 to 1 s
	warmup.Warmup = true
	measured := reply(1050, 200, 200, 200, 200, 200) // 5 tokens, from 1.05 to 2.05 s
	failed := failure(record.Timeout, 3000, 4000)
	failed.End-- // Just under 4 s gives 40 steps of 0.1 s.

	line := meterOf(chat(), record.Outcome{}, warmup, measured, failed).Detail().Timelines[0]
	wantJSON(t, "step", line.StepS, "0.1")
	wantJSON(t, "start of the measured part", line.MeasuredS, "1.05")
	wantJSON(t, "steps", len(line.InFlight), "40")

	// Each row has the requests in flight, the requests, tokens and failures a second, and the wait.
	for step, want := range map[int]string{
		0:  "[1,1,3,0,null]",
		9:  "[1,1,3,0,null]",
		10: "[0.5,0.5,2.5,0,200]",
		11: "[1,1,5,0,null]",
		20: "[0.5,0.5,2.5,0,null]",
		25: "[0,0,0,0,null]",
		30: "[1,0,0,0,null]",
		39: "[1,0,0,10,null]",
	} {
		row := []any{line.InFlight[step], line.Requests[step], line.Output[step], line.Failures[step], line.Wait[step]}
		wantJSON(t, fmt.Sprint("step ", step), row, want)
	}

	// In an open loop, the measured request counts only in the 0.8 s that its tokens take.
	line = meterOf(pacedChat(), record.Outcome{}, warmup, measured, failed).Detail().Timelines[0]
	wantJSON(t, "an open loop's tokens from 1.1 s", line.Output[11:14], "[0,3.125,6.25]")
}

func TestOnlyFiveRepeatsKeepATimeline(t *testing.T) {
	spec := chat()
	spec.Repeats = 7
	m := New(spec)
	for range spec.Repeats {
		m.Add(steady(0))
		m.EndRepeat(record.Outcome{})
	}
	wantJSON(t, "timelines", len(m.Detail().Timelines), "5")
	wantJSON(t, "repeats", len(m.Result().Repeats), "7")
}
