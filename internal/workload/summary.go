package workload

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/term"
)

// Summary says what was understood of recorded traffic, so that a wrong unit shows before the load does.
// It is empty for any other workload.
func (w *Workload) Summary() string {
	t := w.trace
	if t == nil {
		if w.rows != nil && w.HasSessions() && !w.spec.Turns.Several() {
			return w.spec.Dataset + " lists turns, so each row is a conversation. --turns first sends only the first."
		}
		return ""
	}
	var inputs, outputs lengthRange
	for _, s := range t.sessions {
		for _, r := range s.requests {
			inputs.add(int(r.input))
			outputs.add(int(r.output))
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s): ", cmp.Or(w.spec.Trace, w.spec.Dataset), t.format.name)
	fmt.Fprintf(&text, "%d request%s", inputs.count, plural(inputs.count))
	what := "requests"
	if w.HasSessions() {
		what = "sessions"
		fmt.Fprintf(&text, " in %d session%s", len(t.sessions), plural(len(t.sessions)))
	}
	text.WriteString(w.arrivalSummary(what))
	fmt.Fprintf(&text, ". Prompts have %s token%s", inputs, plural(inputs.most))
	if t.hasBlocks {
		fmt.Fprintf(&text, " in blocks of %d", t.blockSize)
	}
	if w.spec.Generates && w.spec.OutputTokens.IsZero() {
		fmt.Fprintf(&text, ", and replies %s", outputs)
	}
	return text.String() + "."
}

func (w *Workload) arrivalSummary(what string) string {
	t := w.trace
	switch {
	case w.spec.Trace == "":
		return ", sent in their order under the cell's own load"
	case w.Untimed():
		return " with no start times, so --concurrency of them run at a time"
	}
	span := t.sessions[len(t.sessions)-1].start
	text := fmt.Sprintf(", which start over %v", span.Round(time.Millisecond))
	if span > 0 {
		text += " at " + rateText(float64(len(t.sessions)-1)/span.Seconds(), what)
	}
	text += fmt.Sprintf(", with %s read as %s", t.timeColumn, unitNames[t.unit])
	if w.spec.Speed != 1 {
		text += fmt.Sprintf(" and replayed %v times as fast", w.spec.Speed)
	}
	return text
}

// rateText gives a low rate by the hour, where it would otherwise read as none.
func rateText(perSecond float64, what string) string {
	if perSecond < 0.01 {
		return fmt.Sprintf("%s %s an hour", term.Number(3600*perSecond), what)
	}
	return fmt.Sprintf("%.3f %s a second", perSecond, what)
}

type lengthRange struct{ count, least, most, total int }

func (l *lengthRange) add(length int) {
	if l.count == 0 {
		l.least = length
	}
	l.count++
	l.least = min(l.least, length)
	l.most = max(l.most, length)
	l.total += length
}

func (l lengthRange) String() string {
	if l.least == l.most {
		return fmt.Sprint(l.least)
	}
	return fmt.Sprintf("%d to %d (mean %.0f)", l.least, l.most, math.Round(float64(l.total)/float64(l.count)))
}

func plural(count int) string {
	if count == 1 {
		return ""
	}
	return "s"
}
