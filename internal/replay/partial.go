package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// The first release stored records and samples, but no specification and no outcomes. This file makes up for them
// from the stored result. That is enough for the figures, but not for the verdict, which is therefore kept.

// inferSpec returns as much of a cell's specification as its figures depend on.
func inferSpec(stored results.Cell) (measure.Spec, error) {
	text := stored.Params.Text
	number := func(name string) float64 {
		v, _ := strconv.ParseFloat(text(name), 64) // A parameter that is absent is 0.
		return v
	}
	if api.Lookup(text("api")) == nil {
		return measure.Spec{}, fmt.Errorf("%s has the unknown protocol %q", stored.Name, text("api"))
	}
	cell := plan.Default()
	cell.Repeat = len(stored.Repeats)
	cell.Server.API = text("api")
	cell.Server.Stream = text("stream") == "true"
	cell.Workload.PrefixTokens = int(number("prefix_tokens"))
	cell.Load.Rate = plan.Rate(number("rate"))
	cell.Load.RampTo = number("ramp_to")
	cell.Load.Replay = text("trace") != ""
	cell.Load.Concurrency = int(number("concurrency"))
	cell.Load.Duration, _ = time.ParseDuration(text("duration"))

	spec := results.SpecOf(cell)
	spec.SLO = stored.SLO.Asked()
	return spec, nil
}

func inferOutcomes(stored results.Cell) []results.Outcome {
	outcomes := make([]results.Outcome, len(stored.Repeats))
	for i, figures := range stored.Repeats {
		outcomes[i].Unsent = figures.Requests.Unsent
	}
	return outcomes
}

func isAboutSLO(w measure.Warning) bool {
	return w.Code == "few_samples" && w.Verdict == measure.Suspect
}

// keepStoredParts puts back what only the outcomes could have given.
func keepStoredParts(cell *results.Cell, stored results.Cell) {
	// The stored verdict cannot know that another SLO rests on too few samples, so that is added as a note.
	warnings := slices.Clone(stored.Warnings)
	const earlier = "under the SLO that it ran with, "
	for i, w := range warnings {
		changed := !stored.SLO.Asked().Equal(cell.SLO.Asked())
		if changed && isAboutSLO(w) && !strings.HasPrefix(w.Message, earlier) {
			warnings[i].Message = earlier + w.Message
		}
	}
	for _, w := range cell.Warnings {
		if isAboutSLO(w) && !slices.Contains(stored.Warnings, w) {
			w.Verdict = measure.Valid
			warnings = append(warnings, w)
		}
	}
	cell.Verdict = stored.Verdict
	cell.Warnings = warnings
	cell.Finished = stored.Finished
	cell.Telemetry = stored.Telemetry
	cell.Shards = stored.Shards
	// The steady state depends on when the load began to fall off, which no record shows where there were shards.
	cell.Steady = stored.Steady
	// The first release interpolated the requests in flight, and another SLO is no reason for that figure to move.
	cell.Load.MeanInFlight = stored.Load.MeanInFlight
	for i := range cell.Repeats {
		cell.Repeats[i].Steady = stored.Repeats[i].Steady
		cell.Repeats[i].Load.MeanInFlight = stored.Repeats[i].Load.MeanInFlight
	}
}
