package compare

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// QualityFalls finds where a run's replies get worse as its load rises. It holds each load against the lightest of
// its sweep, row by row, and gives for each sweep and score the lightest load at which the fall is beyond chance.
func QualityFalls(run archive.Run) []results.QualityFall {
	var tests []results.QualityFall
	for _, sweep := range sweepsOf(run) {
		lightest := sweep[0].gradedRows("")
		for _, m := range sweep[1:] {
			if loadOf(m.Cell) == loadOf(sweep[0].Cell) {
				continue
			}
			rows := m.gradedRows("")
			for s := range metric.ScoreCount {
				p := pairRows(s, lightest, rows)
				if p.Paired == 0 {
					continue
				}
				test := results.QualityFall{
					Score: s.Name(), Light: sweep[0].Name, Heavy: m.Name,
					AtLight: p.base, AtHeavy: p.next, Rows: p.Paired, P: 1,
				}
				if p.Worse > p.Better {
					test.P = p.signTest()
				}
				tests = append(tests, test)
			}
		}
	}
	ps := make([]*float64, len(tests))
	for i := range tests {
		ps[i] = &tests[i].P
	}
	holm(ps)

	var falls []results.QualityFall
	for _, test := range tests {
		said := func(f results.QualityFall) bool { return f.Score == test.Score && f.Light == test.Light }
		if test.P < alpha && !slices.ContainsFunc(falls, said) {
			falls = append(falls, test)
		}
	}
	return falls
}

// sweepsOf returns the checked cells that differ only in their load, each group from the lightest.
func sweepsOf(run archive.Run) [][]measurement {
	var sweeps [][]measurement
	places := map[string]int{}
	for i := range run.Cells {
		c := &run.Cells[i]
		if c.Quality == nil || c.Verdict == measure.Invalid {
			continue
		}
		others := maps.Clone(c.Params)
		maps.DeleteFunc(others, func(name string, _ any) bool {
			return sectionOf(name) == "load" || name == "probe" || name == "title"
		})
		others["open loop"] = c.Params["rate"] != nil
		id := others.ID()
		if _, known := places[id]; !known {
			places[id] = len(sweeps)
			sweeps = append(sweeps, nil)
		}
		sweeps[places[id]] = append(sweeps[places[id]], measurement{Cell: c, run: run})
	}
	for _, sweep := range sweeps {
		slices.SortStableFunc(sweep, func(a, b measurement) int { return cmp.Compare(loadOf(a.Cell), loadOf(b.Cell)) })
	}
	return slices.DeleteFunc(sweeps, func(sweep []measurement) bool { return len(sweep) < 2 })
}

// loadOf returns a cell's rate, or else its concurrency.
func loadOf(c *results.Cell) float64 {
	given := cmp.Or(c.Params["rate"], c.Params["concurrency"])
	load, _ := strconv.ParseFloat(plan.Format(given), 64) // A trace has none.
	return load
}
