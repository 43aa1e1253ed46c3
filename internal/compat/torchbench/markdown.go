package torchbench

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/report"
)

const (
	summaryFile = "report.md"
	maxSummary  = 16 << 20
)

// A summary is report.md: the rows of a suite's cells, by their groups.
type summary struct {
	hardware, version string
	date              time.Time
	groups            map[string][]*row
}

func (s summary) write(w io.Writer) error {
	var page strings.Builder
	title := "TorchServe Benchmark on " + report.Escape(s.hardware)
	fmt.Fprintf(&page, "\n%s\n%s\n\n# Date: %s\n\n# TorchServe Version: %s\n",
		title, strings.Repeat("=", len(title)), s.date.Format(time.DateTime), report.Escape(s.version))
	for _, group := range slices.Sorted(maps.Keys(s.groups)) {
		fmt.Fprintf(&page, "\n## %s\n\n", report.Escape(group))
		s.writeTable(&page, s.groups[group])
	}
	_, err := io.WriteString(w, page.String())
	return err
}

// writeTable writes one group's rows, under the columns of the widest.
func (s summary) writeTable(page *strings.Builder, rows []*row) {
	widest := slices.MaxFunc(rows, func(a, b *row) int { return len(a.columns) - len(b.columns) })
	columns := widest.columns
	fmt.Fprintf(page, "|version|%s|\n", strings.Join(columns, "|"))
	fmt.Fprintf(page, "|%s\n", strings.Repeat(" :---: |", len(columns)+1))
	for _, r := range rows {
		page.WriteString("|" + report.Escape(s.version))
		for _, column := range columns {
			page.WriteString("|" + r.markdown(column))
		}
		page.WriteString("|\n")
	}
}

// summaryLists reports whether dir is the folder of a cell in a report.md, and not a copy under another name.
func summaryLists(page, dir string) bool {
	r, err := readRow(filepath.Join(dir, reportFile))
	if err != nil {
		return false
	}
	suffix := cellName("", r.text["Workers"], r.text["Batch size"])
	group, ok := strings.CutSuffix(filepath.Base(dir), suffix)
	if !ok {
		return false
	}
	hasHeading := func(text string) bool { return strings.Contains(page, "\n## "+text+"\n") }
	// The page may be from auto_benchmark.py, which does not escape its headings.
	return hasHeading(report.Escape(group)) || hasHeading(group)
}

// endsLink matches any character that could end a link's address, or the table's column.
var endsLink = regexp.MustCompile("[\x00-\x20\x7f()<>|`\"\\\\]")

// markdown returns a column's value as report.md shows it.
func (r *row) markdown(column string) string {
	text := r.text[column]
	if v, isNumber := r.numbers[column]; isNumber && strings.Contains(text, ".") {
		return formatFloat(v)
	}
	if label, _, isLink := strings.Cut(text, "]("); isLink {
		percentEncode := func(c string) string { return fmt.Sprintf("%%%02X", c) }
		return label + "](" + endsLink.ReplaceAllStringFunc(r.linkTarget(column), percentEncode) + ")"
	}
	return text
}
