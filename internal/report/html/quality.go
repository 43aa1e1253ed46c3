package html

import (
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// shownReplies is how many of a cell's saved replies the page has.
const shownReplies = 6

func qualityFigures(cells []results.Cell) []figure {
	var figures []figure
	for _, f := range results.QualityFigures(cells) {
		figures = append(figures,
			figure{Name: f.Name(), Title: report.QualityTitle(f), Unit: "%", Column: true, of: f.Percent})
	}
	return figures
}

// addQuality gives a cell its scores, those of its classes, and some of its replies.
func (shown *cell) addQuality(c *results.Cell) {
	shown.Quality = report.QualityFacts(c)
	for _, class := range c.Classes {
		for _, f := range report.QualityFacts(new(c.OfClass(class))) {
			shown.Quality = append(shown.Quality, [2]string{class.Name + ": " + f[0], f[1]})
		}
	}
	var err error
	shown.Replies, err = report.SampleReplies(c.Dir, shownReplies)
	if err != nil {
		shown.Unread = append(shown.Unread, store.RepliesFile+" is damaged or unreadable, so replies are missing.")
	}
}
