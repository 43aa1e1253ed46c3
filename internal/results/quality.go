package results

import (
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// A QualityFall says that the same rows were answered worse under a heavier load.
type QualityFall struct {
	Score string `json:"score"`
	// Light and Heavy name the two cells, and AtLight and AtHeavy are their shares over the rows that both had.
	Light   string  `json:"light"`
	Heavy   string  `json:"heavy"`
	AtLight float64 `json:"at_light"`
	AtHeavy float64 `json:"at_heavy"`
	Rows    int     `json:"rows"`
	P       float64 `json:"p"` // with Holm's correction
}

func (f QualityFall) String() string {
	return fmt.Sprintf("Quality falls as the load rises: on the same %d rows, %s is %.1f%% at %s, and %.1f%% at %s.",
		f.Rows, f.Score, 100*f.AtLight, f.Light, 100*f.AtHeavy, f.Heavy)
}

// IsGarbled reports whether the cell's replies are too often no real text for its speed to count.
func (c *Cell) IsGarbled() bool {
	return slices.ContainsFunc(c.Warnings, func(w measure.Warning) bool {
		return w.Code == measure.GarbledReplies && w.Verdict != measure.Valid
	})
}

// A QualityFigure is a score that reports show, in percent.
type QualityFigure struct {
	metric.Score
	// ModelLabelled says that judges gave it, in at least one of the cells.
	ModelLabelled bool
}

// QualityFigures returns the scores that any of the cells has.
func QualityFigures(cells []Cell) []QualityFigure {
	var figures []QualityFigure
	for _, s := range metric.Scores {
		has := func(c Cell) bool { return c.Quality.Share(s) != nil }
		judged := func(c Cell) bool { return s == metric.Accuracy && has(c) && c.Quality.ModelLabelled }
		if slices.ContainsFunc(cells, has) {
			figures = append(figures, QualityFigure{Score: s, ModelLabelled: slices.ContainsFunc(cells, judged)})
		}
	}
	return figures
}

// Percent returns nil for a cell that lacks the score.
func (f QualityFigure) Percent(c *Cell) *float64 {
	share := c.Quality.Share(f.Score)
	if share == nil {
		return nil
	}
	return new(100 * *share)
}

// Bound returns what gives the low end of the score's interval, for 0, or the high end, for 1.
func (f QualityFigure) Bound(end int) func(*Cell) *float64 {
	return func(c *Cell) *float64 {
		if f.Percent(c) == nil {
			return nil
		}
		return new(100 * c.Quality.Evidence[f.Name()].Interval[end])
	}
}
