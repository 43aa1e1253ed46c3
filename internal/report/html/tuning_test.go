package html

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// tunedRun has markup in a setting and in a crash. Its best setting is not that of its fastest cell.
func tunedRun() archive.Run {
	r := sweep(4, 0)
	r.Tuning = &results.Tuning{Host: "l4", Hosts: []results.Tuned{{
		Host: "l4", Unit: results.RequestsPerSecond, Settings: 3, Complete: true,
		Steps: []results.Step{
			{Stage: results.StageDefaults, Name: "the defaults", Held: true, Estimate: 10, Seconds: 120},
			{Stage: results.StageExplore, Name: "n=" + hostile, Failure: "out of memory " + hostile, Seconds: 60},
			{Stage: results.StageExplore, Name: "n=2", Held: true, Estimate: 16, Seconds: 120},
			{Stage: results.StageExplore, Name: "n=1", Estimate: 17, Seconds: 60},
			{Stage: results.StageCheck, Round: 1, Name: "n=2", Held: true, Estimate: 15, Seconds: 120},
		},
		Axes: []results.TunedAxis{{Name: "args.n", Values: []results.Effect{
			{Value: "1", Tried: 1, Change: new(-0.25)},
			{Value: "2", Tried: 1, Change: new(0.0)},
			{Value: hostile, Tried: 1, Failed: 1},
		}}},
		Best: &results.Choice{
			Name: "n=2", Cell: r.Cells[1].ID, Checked: true, Estimate: 15, Plan: "server: {args: {n: 2}}",
			Gain: &results.Gain{Change: 0.5, Low: 0.4, High: 0.6, Confidence: 0.95, Rounds: 3},
		},
	}}}
	return r
}

func TestATuningsPageHasItsAnswerAndTheBestSoFar(t *testing.T) {
	p := pageOf(tunedRun())
	a := p.Answers[0]
	if len(p.Answers) != 1 || *a.Best != 1 || !strings.Contains(a.Details[0], "+50.0% (95% interval: +40.0% to") {
		t.Errorf("%+v", p.Answers)
	}
	shown := p.Tunings[0]
	want := []reading{{2, 10, "the defaults"}, {3, 10, "the defaults"}, {5, 16, "n=2"}, {6, 16, "n=2"}}
	if !slices.Equal(shown.Marks["best"], want) || shown.TimeUnit != "minutes" || len(shown.Failures) != 1 {
		t.Errorf("%+v", shown)
	}
}
