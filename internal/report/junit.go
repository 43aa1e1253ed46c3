package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A junitSuite is a cell, or a search.
type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

// A junitCase passes unless it has a failure, which is the server's, an error, which is the measurement's, or is
// skipped for want of evidence.
type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

// A junitMessage has its text twice, since CI systems differ in which they show.
type junitMessage struct {
	Summary string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func messageOf(lines ...string) *junitMessage {
	return &junitMessage{Summary: strings.Join(lines, " "), Text: strings.Join(lines, "\n")}
}

func (s *junitSuite) add(c junitCase) {
	c.Class = s.Name
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func writeJUnit(w io.Writer, suites []junitSuite) error {
	document := struct {
		XMLName xml.Name     `xml:"testsuites"`
		Name    string       `xml:"name,attr"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Name: "inferbench", Suites: suites}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

// JUnit writes a suite for each cell, with a case for its verdict and for each limit of its SLO, and one for each
// search. A search's probes are meant to miss the SLO, and are left out.
func JUnit(w io.Writer, r *results.Results) error {
	prefix := ""
	if r.Run.Simulated {
		prefix = "SIMULATED "
	}
	var suites []junitSuite
	for i := range r.Cells {
		if c := &r.Cells[i]; !c.IsProbe() {
			suites = append(suites, cellSuite(prefix+c.Name, c))
		}
	}
	for _, s := range r.Searches {
		suites = append(suites, searchSuite(prefix+s.Name, s))
	}
	if !r.Run.Complete {
		suite := junitSuite{Name: prefix + "run"}
		suite.add(junitCase{Name: "complete", Error: messageOf("The run did not get to its end.")})
		suites = append(suites, suite)
	}
	return writeJUnit(w, suites)
}

func cellSuite(name string, c *results.Cell) junitSuite {
	suite := junitSuite{Name: name}
	lines := []string{"The cell is " + string(c.Verdict) + "."}
	for _, w := range c.Warnings {
		lines = append(lines, fmt.Sprintf("%s: %s. %s", w.Code, strings.TrimSuffix(w.Message, "."), w.Fix))
	}
	verdict := junitCase{Name: "verdict", Output: strings.Join(lines, "\n")}
	if c.Verdict == measure.Invalid {
		verdict.Error = messageOf(lines...)
	}
	suite.add(verdict)
	if c.SLO == nil {
		return suite
	}
	why := WhyMissed(c) // It has a line for each missed limit, in their order.
	for _, l := range c.SLO.Limits {
		limit := junitCase{Name: l.Name, Output: limitText(l)}
		switch {
		case !l.Met:
			limit.Failure, why = messageOf(why[0]), why[1:]
		case c.Verdict == measure.Invalid:
			limit.Skipped = messageOf("The cell is invalid, so its figures prove nothing.")
		}
		suite.add(limit)
	}
	if len(why) > 0 {
		suite.add(junitCase{Name: "kept up", Failure: messageOf(why...)})
	}
	return suite
}

func limitText(l measure.LimitResult) string {
	if l.Value == nil {
		return ""
	}
	scale, unit := unitOf(l)
	return term.Number(scale**l.Value) + unit + ", against a limit of " + term.Number(scale*l.Limit) + unit
}

func searchSuite(name string, s results.Search) junitSuite {
	suite := junitSuite{Name: name}
	capacity := junitCase{Name: "capacity"}
	switch {
	case s.Problem != "":
		capacity.Error = messageOf(s.Problem)
	case s.Capacity == nil:
		capacity.Failure = messageOf("No load met the SLO.")
	default:
		capacity.Output = term.Number(*s.Capacity) + " " + s.LoadUnit()
	}
	suite.add(capacity)
	return suite
}

// ComparisonJUnit writes a suite for each cell, with a case for each gated metric and one for the cell as a whole.
func ComparisonJUnit(w io.Writer, c *compare.Comparison) error {
	var suites []junitSuite
	for _, cell := range c.Cells {
		suite := junitSuite{Name: cell.Name}
		for _, m := range cell.Metrics {
			suite.add(changeCase(m))
		}
		suite.add(outcomeCase(cell))
		suites = append(suites, suite)
	}
	return writeJUnit(w, suites)
}

func changeCase(m *compare.Change) junitCase {
	row := changeRow("", m)
	text := fmt.Sprintf("%s went from %s to %s (%s): %s.",
		row[1].Value, row[2].Value, row[3].Value, row[4].Value, row[len(row)-1].Value)
	change := junitCase{Name: m.Metric, Output: text}
	switch m.Verdict {
	case compare.Worse:
		change.Failure = messageOf(text)
	case compare.Inconclusive:
		change.Skipped = messageOf(text)
	}
	return change
}

func outcomeCase(cell *compare.Cell) junitCase {
	lines := slices.Concat([]string{outcomeTitles[cell.Outcome] + "."}, cell.Notes)
	outcome := junitCase{Name: "outcome", Output: strings.Join(lines, "\n")}
	switch cell.Outcome {
	case compare.Regression:
		outcome.Failure = messageOf(lines...)
	case compare.Invalid:
		outcome.Error = messageOf(lines...)
	case compare.Undecided:
		outcome.Skipped = messageOf(lines...)
	}
	return outcome
}
