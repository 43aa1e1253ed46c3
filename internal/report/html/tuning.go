package html

import (
	"slices"

	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
)

// A tuning is the course of one host's tuning.
type tuning struct {
	Host     string `json:"host"`
	Unit     string `json:"unit"`
	TimeUnit string `json:"time_unit"`
	// Marks holds the starts by their stage, or under "failed". Under "best" is the best so far while exploring.
	Marks    map[string][]reading `json:"marks"`
	Axes     []results.TunedAxis  `json:"axes,omitzero"`
	Failures []string             `json:"failures,omitzero"`
	Steps    breakdown            `json:"steps"`
}

// A reading is what a start reached, at the time that it ended.
type reading struct {
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
	Name string  `json:"name"`
}

// addTuning takes the place of addAnswers, since the best of a tuning's probes is only its luckiest.
func (p *page) addTuning(r *results.Results) {
	if sentence := report.BestHost(r); sentence != "" {
		p.Searches = append(p.Searches, sentence)
	}
	for i, a := range report.TuningAnswers(r) {
		t := r.Tuning.Hosts[i]
		shown := answer{Workload: a.Host, Sentence: a.Sentence, Details: a.Details, Command: a.Command, Plan: a.Plan}
		cell := slices.IndexFunc(r.Cells, func(c results.Cell) bool { return t.Best != nil && c.ID == t.Best.Cell })
		if cell >= 0 {
			shown.Best = &cell
			p.Cells[cell].Best = t.Host == r.Tuning.Host
		}
		p.Answers = append(p.Answers, shown)
		p.Tunings = append(p.Tunings, newTuning(t, a.Failures))
	}
}

func newTuning(t results.Tuned, failures []string) tuning {
	shown := tuning{
		Host:     t.Host,
		Unit:     report.TuningUnit(t),
		TimeUnit: "seconds",
		Marks:    map[string][]reading{},
		Axes:     t.Axes,
		Failures: failures,
		Steps:    newBreakdown("Every start", report.StepColumns(t)),
	}
	unitS := 1.0
	if t.Seconds() > 300 {
		shown.TimeUnit = "minutes"
		unitS = 60
	}
	add := func(kind string, m reading) { shown.Marks[kind] = append(shown.Marks[kind], m) }
	var now float64
	var best reading
	for _, step := range t.Steps {
		now += step.Seconds / unitS
		m := reading{now, step.Estimate, step.Name}
		switch {
		case step.Failure != "":
			add("failed", reading{now, 0, step.Name})
		case !step.Held:
			add("missed", m)
		case step.Stage != results.StageCapacity:
			add(step.Stage, m)
		}
		if step.Stage != results.StageDefaults && step.Stage != results.StageExplore {
			continue
		}
		if step.Works() && m.Y > best.Y {
			best = m
		}
		if best.Y > 0 {
			add("best", reading{now, best.Y, best.Name})
		}
	}
	return shown
}
