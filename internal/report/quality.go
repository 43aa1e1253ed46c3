package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

const qualityHeading = "Quality of the successful replies, with 95% intervals."

// QualityTitle is a score's heading, which says so where judges gave it.
func QualityTitle(f results.QualityFigure) string {
	if f.ModelLabelled {
		return f.Title() + ", model-labelled"
	}
	return f.Title()
}

// qualityTable has a row for each cell and class whose replies were checked, or no columns if there is none.
func qualityTable(cells []results.Cell, varying []string) []term.Column {
	var t cellTable
	for i := range cells {
		t.cells = append(append(t.cells, cells[i]), classesOf(&cells[i])...)
	}
	t.cells = filter(t.cells, func(c results.Cell) bool { return c.Quality != nil })
	if len(t.cells) == 0 {
		return nil
	}
	t.addParams(varying)
	t.add(term.Column{Title: "class", Left: true}, func(c *results.Cell) term.Text {
		return term.Text{Value: c.Params.Text("class")}
	})
	for _, f := range results.QualityFigures(t.cells) {
		column := term.Column{Title: strings.ToLower(f.Title()), Unit: "%"}
		if f.ModelLabelled {
			column.Unit = "model-labelled %"
		}
		t.add(column, func(c *results.Cell) term.Text { return term.Text{Value: shareText(c.Quality, f.Score)} })
	}
	count := func(title, unit string, of func(*measure.Quality) int) {
		t.add(term.Column{Title: title, Unit: unit}, func(c *results.Cell) term.Text {
			if of(c.Quality) == 0 {
				return term.Text{}
			}
			return term.Text{Value: fmt.Sprint(of(c.Quality))}
		})
	}
	count("replies", "", func(q *measure.Quality) int { return q.Checked })
	count("cut by", "limit", func(q *measure.Quality) int { return q.Cut })
	count("no tool", "call", func(q *measure.Quality) int { return q.NoToolCall })
	count("not", "judged", func(q *measure.Quality) int { return q.Unjudged })
	return t.columns
}

// shareText gives a score and its interval in percent, or nothing where there is none.
func shareText(q *measure.Quality, s metric.Score) string {
	share := q.Share(s)
	if share == nil {
		return ""
	}
	interval := q.Evidence[s.Name()].Interval
	return fmt.Sprintf("%s (%.1f to %.1f)", percentText(*share), 100*interval[0], 100*interval[1])
}

// percentText never rounds a share to none or to all.
func percentText(share float64) string {
	digits := 1
	for scale := 1e3; share > 0 && share < 1 && min(share, 1-share)*scale < 1; scale *= 10 {
		digits++
	}
	return fmt.Sprintf("%.*f", digits, 100*share)
}

var problemTexts = map[string]string{
	record.UnknownTool: "called a tool that was not offered",
	record.NotJSON:     "had a call or a text that is not JSON",
	record.FailsSchema: "failed their schema",
}

// QualityFacts returns the names and values of all that is known of a cell's quality.
func QualityFacts(c *results.Cell) [][2]string {
	q := c.Quality
	if q == nil {
		return nil
	}
	var facts [][2]string
	add := func(name, format string, args ...any) {
		facts = append(facts, [2]string{name, fmt.Sprintf(format, args...)})
	}
	for _, f := range results.QualityFigures([]results.Cell{*c}) {
		e := q.Evidence[f.Name()]
		add(QualityTitle(f), "%s %%: %d of %d, over %s", shareText(q, f.Score), e.Count, e.Total,
			counted(e.Rows, "row", "rows"))
	}
	for _, problem := range slices.Sorted(maps.Keys(q.Problems)) {
		add("Replies that "+problemTexts[problem], "%d", q.Problems[problem])
	}
	if q.Cut > 0 {
		add("Replies cut by their limit", "%d of %d", q.Cut, q.Checked)
	}
	if q.NoToolCall > 0 {
		add("Replies that called no tool", "%d", q.NoToolCall)
	}
	if q.Unjudged > 0 {
		add("Replies with no majority", "%d", q.Unjudged)
	}
	for _, j := range q.Judges {
		add("Judge "+j.Name, "%d correct, %d incorrect, %d failed", j.Correct, j.Incorrect, j.Failed)
	}
	return facts
}

// QualityFalls has a sentence for each score that falls as the load rises.
func QualityFalls(r *results.Results) []string {
	var sentences []string
	for _, fall := range r.QualityFalls {
		sentences = append(sentences, fall.String())
	}
	return sentences
}

func printQuality(s term.Screen, r *results.Results, varying []string) {
	if columns := qualityTable(r.Cells, varying); columns != nil {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Dim, qualityHeading))
		s.Table(columns)
	}
	for _, sentence := range QualityFalls(r) {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Yellow, term.Clean(sentence)))
	}
}

func (m *markdown) quality(r *results.Results, varying []string) {
	if columns := qualityTable(r.Cells, varying); columns != nil && m.Len() < commentBytes {
		m.WriteString("\n" + qualityHeading + "\n\n")
		m.table(columns)
	}
}

func csvQuality(cells []results.Cell) []csvFigure {
	var figures []csvFigure
	for _, f := range results.QualityFigures(cells) {
		name := f.Name()
		if f.ModelLabelled {
			name += "_model_labelled"
		}
		figures = append(figures,
			csvFigure{name + "_percent", f.Percent},
			csvFigure{name + "_low_percent", f.Bound(0)},
			csvFigure{name + "_high_percent", f.Bound(1)},
		)
	}
	return figures
}

// withoutGarbled leaves out the cells whose speed is not that of a working model.
func (a *Answer) withoutGarbled(usable []*results.Cell, all int) []*results.Cell {
	readable := filter(usable, func(c *results.Cell) bool { return !c.IsGarbled() })
	if n := len(usable) - len(readable); n > 0 {
		a.addCaveat("%d of %d cells had garbled replies, and were left out.", n, all)
	}
	return readable
}
