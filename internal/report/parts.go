package report

import (
	"maps"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A Breakdown is a table that has a row for each part of some cells, such as each class of a mix.
type Breakdown struct {
	Title   string
	Columns []term.Column
}

// A partKind is one way to divide a cell. Each part is shown as a cell that has some more parameters.
type partKind struct {
	title  string
	params []string
	of     func(*results.Cell) []results.Cell
}

var partKinds = []partKind{
	{"By class", []string{"class"}, classesOf},
	{"By stage", []string{"stage", "stage_s", "stage_rate", "class"}, stagesOf},
}

func classesOf(c *results.Cell) []results.Cell {
	var parts []results.Cell
	for _, class := range c.Classes {
		parts = append(parts, withParams(c.OfClass(class), map[string]any{"class": class.Name}))
	}
	return parts
}

// stagesOf has each stage, followed by its classes.
func stagesOf(c *results.Cell) []results.Cell {
	var parts []results.Cell
	for _, stage := range c.Stages {
		part := withParams(c.OfStage(stage), map[string]any{
			"stage":      stage.Stage,
			"stage_s":    plan.Format(stage.StartS) + ".." + plan.Format(stage.EndS),
			"stage_rate": term.Round(stage.Rate, 4),
		})
		parts = append(parts, part)
		parts = append(parts, classesOf(&part)...)
	}
	return parts
}

func withParams(c results.Cell, more map[string]any) results.Cell {
	maps.Insert(more, maps.All(c.Params))
	c.Params = more
	return c
}

// withParts returns the cells, each followed by its parts.
func withParts(cells []results.Cell) []results.Cell {
	var all []results.Cell
	for i := range cells {
		all = append(all, cells[i])
		for _, kind := range partKinds {
			all = append(all, kind.of(&cells[i])...)
		}
	}
	return all
}

// breakdowns returns a table for each kind of part that any of the cells has.
func breakdowns(
	cells []results.Cell, varying []string, columns func([]results.Cell, []string) []term.Column,
) []Breakdown {
	if len(cells) == 1 {
		varying = nil
	}
	var tables []Breakdown
	for _, kind := range partKinds {
		var parts []results.Cell
		for i := range cells {
			parts = append(parts, kind.of(&cells[i])...)
		}
		if parts != nil {
			tables = append(tables, Breakdown{kind.title, columns(parts, slices.Concat(varying, kind.params))})
		}
	}
	if columns := sessionColumns(cells, varying); columns != nil {
		tables = append(tables, Breakdown{"Sessions", columns})
	}
	return tables
}

// RunBreakdowns returns the tables of all the cells' parts.
func RunBreakdowns(cells []results.Cell, varying []string) []Breakdown {
	return breakdowns(cells, varying, pageColumns)
}

// Breakdowns returns the tables of one cell's parts.
func Breakdowns(c *results.Cell) []Breakdown {
	tables := breakdowns([]results.Cell{*c}, nil, pageColumns)
	if len(c.Turns) > 0 {
		tables = append(tables, Breakdown{"By turn", turnColumns(c.Turns)})
	}
	if c.Slowest != nil {
		tables = append(tables, Breakdown{"The slowest requests", slowestColumns(c)})
	}
	return tables
}

// pageColumns are those that a page or a comment has room for.
func pageColumns(cells []results.Cell, varying []string) []term.Column {
	return tableColumns(cells, varying, markdownPriority)
}
