package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// GitHub takes a comment of 65,536 characters. Prose stops at the first limit, and the table at the second.
const (
	proseBytes   = 20_000
	commentBytes = 60_000
)

// markdownPriority is the lowest priority of a figure that a comment has room for.
const markdownPriority = 3

// Markdown writes results to fit a pull request's comment.
func Markdown(w io.Writer, r *results.Results) error {
	var m markdown
	if r.Tuning != nil {
		m.tuning(r)
		_, err := m.WriteTo(w)
		return err
	}
	for _, sentence := range SearchAnswers(r) {
		m.paragraph(bold, sentence)
	}
	for _, a := range Answers(r) {
		m.paragraph(bold, a.String())
		m.list(a.Caveats)
		m.code(a.Command)
	}
	m.list(slices.Concat(missLines(r), incidentLines(r), QualityFalls(r), warningLines(r)))
	if spent := Spent(r); spent != "" {
		m.paragraph(plain, spent)
	}
	if len(r.Cells) > 0 {
		varying := VaryingParams(r.Cells)
		m.paragraph(plain, heading(r, varying))
		m.table(tableColumns(r.Cells, varying, markdownPriority))
		for _, b := range breakdowns(r.Cells, varying, pageColumns) {
			if m.Len() < commentBytes {
				m.WriteString("\n" + bold.escape(b.Title) + "\n\n")
				m.table(b.Columns)
			}
		}
		m.quality(r, varying)
		m.replies(r.Cells)
	}
	_, err := m.WriteTo(w)
	return err
}

// warningLines has a line for each warning that makes a cell suspect or invalid.
func warningLines(r *results.Results) []string {
	var lines []string
	for _, c := range withRelevantWarnings(r) {
		for _, w := range c.Warnings {
			if w.Verdict != measure.Valid {
				lines = append(lines, fmt.Sprintf("%s is %s (%s): %s", c.Name, w.Verdict, w.Code, w.Message))
			}
		}
	}
	return lines
}

// markup matches whatever could start a tag, a link, emphasis, a mention or a new column.
// An underscore inside a word starts none of them.
var markup = regexp.MustCompile("[\\\\`*~|<>\\[\\]&#@$!]|\\b_|_\\b")

// Escape makes one line of Markdown that shows the text as it is, up to its first 500 characters.
func Escape(text string) string {
	line := strings.Join(strings.Fields(term.Clean(text)), " ")
	line = fmt.Sprintf("%.500s", line)
	line = markup.ReplaceAllString(line, `\$0`)
	// A backslash does not stop a mention, but a character of no width does.
	return strings.ReplaceAll(line, `\@`, "@&#8203;")
}

// An emphasis is the marks that go on both sides of a text.
type emphasis string

const (
	plain emphasis = ""
	bold  emphasis = "**"
)

func (e emphasis) escape(text string) string { return string(e) + Escape(text) + string(e) }

// A markdown is a comment that escapes what is added to it, and leaves out what would not fit.
type markdown struct{ bytes.Buffer }

func (m *markdown) paragraph(e emphasis, text string) {
	if m.Len() < proseBytes {
		m.WriteString(e.escape(text) + "\n\n")
	}
}

func (m *markdown) code(text string) { m.block("sh", text) }

// block writes a block whose fence is longer than any run of backticks in the text.
func (m *markdown) block(language, text string) {
	if text == "" || m.Len()+len(text) > proseBytes {
		return
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	fmt.Fprintf(m, "%s%s\n%s\n%s\n\n", fence, language, term.Clean(text), fence)
}

func (m *markdown) list(items []string) {
	for i, item := range items {
		if m.Len() > proseBytes {
			fmt.Fprintf(m, "- and %d more\n", len(items)-i)
			break
		}
		m.WriteString("- " + Escape(item) + "\n")
	}
	if items != nil {
		m.WriteString("\n")
	}
}

// table shows in bold what a terminal shows in red.
func (m *markdown) table(columns []term.Column) {
	if len(columns) == 0 || columns[0].Rows == nil {
		return
	}
	m.row(columns, func(c term.Column) string { return Escape(c.Title + " " + c.Unit) })
	m.row(columns, func(c term.Column) string {
		if c.Left {
			return ":--"
		}
		return "--:"
	})
	rows := len(columns[0].Rows)
	for i := range rows {
		if m.Len() > commentBytes {
			fmt.Fprintf(m, "\n%d more rows would not fit a comment.\n", rows-i)
			return
		}
		m.row(columns, func(c term.Column) string {
			if c.Rows[i].Style == term.Red {
				return bold.escape(c.Rows[i].Value)
			}
			return Escape(c.Rows[i].Value)
		})
	}
}

func (m *markdown) row(columns []term.Column, entry func(term.Column) string) {
	for _, c := range columns {
		m.WriteString("| " + entry(c) + " ")
	}
	m.WriteString("|\n")
}
