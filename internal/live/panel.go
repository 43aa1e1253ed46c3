package live

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/term"
)

// A panel lays a scene out for a window of some width.
type panel struct {
	screen term.Screen
	width  int
}

// lines shows a load that is alone in detail, and each of several in a line.
func (p panel) lines(s scene, height int) []string {
	if s.empty() || p.width <= 1 || height <= 0 {
		return nil
	}
	var lines []string
	for _, stage := range s.stages {
		lines = append(lines, stage.String())
	}
	if len(s.loads) == 1 {
		lines = append(lines, p.detail(s.loads[0])...)
	} else {
		for _, l := range s.loads {
			name := p.screen.Paint(term.Bold, join(" ", source(l.Status), number(l.Status)))
			lines = append(lines, name+" "+l.summary(p.screen))
		}
	}
	if footer := p.footer(s); footer != "" {
		lines = append(lines, footer)
	}
	if hidden := len(lines) - height + 1; hidden > 1 {
		lines = append(lines[:height-1], fmt.Sprintf("and %d more lines", hidden))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, p.width-1, "…") // A line that wraps cannot be redrawn.
	}
	return lines
}

func (p panel) footer(s scene) string {
	var parts []string
	if t := s.finished; t.cells > 0 {
		parts = append(parts, fmt.Sprintf("cells finished: %d", t.cells))
		if t.missed > 0 {
			parts = append(parts, fmt.Sprintf("missed the SLO: %d", t.missed))
		}
		if t.doubted > 0 {
			parts = append(parts, fmt.Sprintf("not valid: %d", t.doubted))
		}
	}
	if len(s.loads) > 0 {
		longest := slices.MaxFunc(s.loads, func(a, b load) int { return cmp.Compare(a.runLeft(), b.runLeft()) })
		if left := longest.runLeft(); left > 0 {
			parts = append(parts, "about "+seconds(left)+" left in all")
		}
	}
	if parts == nil {
		return ""
	}
	return p.screen.Paint(term.Dim, strings.Join(parts, ", "))
}

// A row is one figure of a load, with its history.
type row struct {
	name, value, remark string
	style               term.Style
	history             []float64
}

func (p panel) detail(l load) []string {
	heading := p.screen.Paint(term.Bold, join(": ", source(l.Status), title(l.Status)))
	counts := join(", ", doneText(l.Status), fmt.Sprintf("%d in flight", l.InFlight), leftText(l.Status))
	lines := append([]string{heading, "  " + counts}, p.table(rowsOf(l))...)
	if l.Failed > 0 {
		lines = append(lines, "  "+p.screen.Paint(term.Red, "errors: "+errorsText(l.Status)))
	}
	if silence := l.silenceText(); silence != "" {
		lines = append(lines, "  "+p.screen.Paint(term.Yellow, silence))
	}
	return lines
}

func rowsOf(l load) []row {
	var rows []row
	if rates, _ := l.rates(); rates != nil {
		rows = append(rows, row{name: "throughput", value: l.rateText(), history: rates})
	}
	for _, reading := range l.Recent {
		r := row{name: oneLine(reading.Name), value: amount(reading.Name, reading.Value)}
		r.history = l.readings(reading.Name)
		if reading.Over() {
			r.remark, r.style = "over "+amount(reading.Name, reading.Limit), term.Red
		} else if reading.Limit > 0 {
			r.remark, r.style = "within "+amount(reading.Name, reading.Limit), term.Green
		}
		rows = append(rows, r)
	}
	if queued, read := l.Server[telemetry.Queued]; read {
		r := row{name: "server queue", value: fmt.Sprintf("%.0f", queued), history: l.telemetry(telemetry.Queued)}
		if running, read := l.Server[telemetry.Running]; read {
			r.remark = fmt.Sprintf("%.0f running", running)
		}
		rows = append(rows, r)
	}
	if used, read := l.Server[telemetry.KVCachePercent]; read {
		history := l.telemetry(telemetry.KVCachePercent)
		rows = append(rows, row{name: "KV cache", value: fmt.Sprintf("%.0f%%", used), history: history})
	}
	return rows
}

// table gives the sparklines whatever room the words leave.
func (p panel) table(rows []row) []string {
	const shortest, longest = 5, 60
	names, values, remarks := 0, len("10000 tok/s"), 0 // The least width keeps the columns from shifting.
	for _, r := range rows {
		names = max(names, ansi.StringWidth(r.name))
		values = max(values, ansi.StringWidth(r.value))
		remarks = max(remarks, ansi.StringWidth(r.remark))
	}
	room := min(longest, p.width-names-values-remarks-9)
	var lines []string
	for _, r := range rows {
		line := fmt.Sprintf("  %-*s %s", names, r.name, p.screen.Paint(r.style, fmt.Sprintf("%*s", values, r.value)))
		if remarks > 0 {
			line += "  " + p.screen.Paint(r.style, fmt.Sprintf("%-*s", remarks, r.remark))
		}
		if room >= shortest {
			line += "  " + sparkline(r.history[max(0, len(r.history)-room):])
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline scales from zero, so that a steady figure is drawn flat.
func sparkline(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	most := max(slices.Max(values), math.SmallestNonzeroFloat64)
	line := make([]rune, len(values))
	for i, value := range values {
		line[i] = bars[int(math.Round(max(0, value)/most*float64(len(bars)-1)))]
	}
	return string(line)
}
