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
	warmup := reply(0, 800, 100, 100) // 3 tokens, from 0.8 to 1 s
	warmup.Warmup = true
	// It has two tokens in its first two chunks, and then four without text.
	silent := reply(2125, 4000, 250)
	silent.Output, silent.Tail = 6, 1000*ms
	silent.End += silent.Tail
	failed := failure(record.Timeout, 30_000, 40_000)

	line := meterOf(chat(), record.Outcome{}, warmup, silent, failed).Detail().Timelines[0]
	wantJSON(t, "step", line.StepS, "0.25")
	wantJSON(t, "start of the measured part", line.MeasuredS, "2.125")
	wantJSON(t, "TTFT, by the time sent", line.Latency["ttft"].P99[:4], "[null,null,3997.696,null]")

	// Each row has the requests in flight, the requests, tokens and failures a second, and the wait.
	for step, want := range map[int]string{
		0:   "[1,0,0,0,null]",
		3:   "[1,0,8,0,null]",
		4:   "[0,4,4,0,null]",
		8:   "[0.5,0,0,0,4000]",
		23:  "[1,0,0,0,null]", // Waiting is not work.
		24:  "[1,0,4,0,null]",
		25:  "[1,0,6,0,null]",
		26:  "[1,0,4,0,null]",
		29:  "[0.5,4,2,0,null]",
		160: "[0,0,0,4,null]",
	} {
		row := []any{line.InFlight[step], line.Requests[step], line.Output[step], line.Failures[step], line.Wait[step]}
		wantJSON(t, fmt.Sprint("step ", step), row, want)
	}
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
