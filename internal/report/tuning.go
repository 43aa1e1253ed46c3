package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/shell"
	"github.com/inferbench/inferbench/internal/term"
)

// A TuningAnswer is what the tuning of one host found, in words.
type TuningAnswer struct {
	// Host is empty if the run has only one.
	Host     string `json:"host,omitempty"`
	Sentence string `json:"sentence"`
	// Details give the gain, the capacity, and whatever undermines them.
	Details []string `json:"details,omitempty"`
	// Command starts the server with the chosen setting, and Plan is the same as a plan's section.
	Command string `json:"command,omitempty"`
	Plan    string `json:"plan,omitempty"`
	// Failures has a line for each cause of a crash.
	Failures []string `json:"failures,omitempty"`
}

// TuningUnit words the unit of a tuning's figures.
func TuningUnit(t results.Tuned) string {
	return strings.NewReplacer("_per_s", " a second", "_", " ").Replace(t.Unit)
}

// TuningAnswers returns one for each host.
func TuningAnswers(r *results.Results) []TuningAnswer {
	var answers []TuningAnswer
	for _, t := range r.Tuning.Hosts {
		a := TuningAnswer{Sentence: t.Problem}
		if len(r.Tuning.Hosts) > 1 {
			a.Host = t.Host
		}
		switch {
		case t.Best != nil:
			a.describe(r, t)
		case t.Problem == "":
			a.Sentence = "No setting has met the SLO so far."
		}
		a.add("It took %s and %s, in a space of %.0f settings.",
			counted(t.Starts(), "start", "starts"), plan.ShortDuration(time.Duration(t.Seconds())*time.Second),
			t.Settings)
		for _, group := range results.Failures(t.Steps) {
			a.Failures = append(a.Failures, describeFailures(group))
		}
		answers = append(answers, a)
	}
	return answers
}

const nothingBetter = "Nothing was shown to beat the defaults."

func (a *TuningAnswer) add(format string, args ...any) {
	a.Details = append(a.Details, fmt.Sprintf(format, args...))
}

func (a *TuningAnswer) describe(r *results.Results, t results.Tuned) {
	best := t.Best
	a.Plan = best.Plan
	switch {
	case !best.Checked && t.Complete:
		a.Sentence = nothingBetter
		a.add("No other setting that was tried met the SLO near their load.")
	case !best.Checked:
		a.Sentence = fmt.Sprintf("The best setting so far is %s.", best.Name)
		a.add("It has not been checked, so its figure may be the luckiest of many.")
	case best.Gain.Shown():
		a.Sentence = fmt.Sprintf("The best setting is %s.", best.Name)
		a.add("Against the defaults it measured %s.", describeGain(best.Gain))
	case best.Gain != nil:
		a.Sentence = nothingBetter
		a.add("The best other setting, %s, measured %s.", best.Rival, describeGain(best.Gain))
		if best.Gain.Change > 0 {
			a.add("Longer probes or a larger --max-starts would narrow that.")
		}
	case best.Defaults:
		a.Sentence = nothingBetter
		a.add("The best other settings failed the final check.")
	default:
		a.Sentence = fmt.Sprintf("The best setting is %s.", best.Name)
		a.add("There is no gain to state, since the defaults %s.", whyNoDefaults(t))
	}
	a.describeFigures(t)
	for _, name := range slices.Sorted(maps.Keys(best.Edges)) {
		a.add("%s=%s is the %s value of its axis, so a better one may lie beyond it.",
			plan.AxisLabel(name), best.Setting[name], best.Edges[name])
	}
	if cell := r.Cell(best.Cell); cell != nil {
		a.Command = shell.Join(cell.Server.Command...)
		for _, w := range cell.Warnings {
			if w.Verdict != measure.Valid {
				a.add("Its probe is %s (%s): %s.", w.Verdict, w.Code, strings.TrimSuffix(w.Message, "."))
			}
		}
	}
	switch {
	case t.Problem != "":
		a.add("%s", t.Problem)
	case !t.Complete:
		a.add("The tuning was cut short. The same --out resumes it.")
	}
}

func (a *TuningAnswer) describeFigures(t results.Tuned) {
	best := t.Best
	switch {
	case best.Search != nil:
		a.add("%s", SearchAnswer(*best.Search, false))
	case t.Unit == results.OutputRate:
		a.add("Throughput: %s %s.", term.Number(best.Estimate), TuningUnit(t))
	default:
		a.add("It reached about %s %s in short probes.", term.Number(best.Estimate), TuningUnit(t))
	}
	if best.USDPerThousand != nil {
		a.add("1,000 requests cost $%s.", term.Number(*best.USDPerThousand))
	}
}

func describeGain(g *results.Gain) string {
	return fmt.Sprintf("%+.1f%% (%.0f%% interval: %+.1f%% to %+.1f%%, from %d interleaved rounds)",
		100*g.Change, 100*g.Confidence, 100*g.Low, 100*g.High, g.Rounds)
}

// whyNoDefaults finds the step in which the defaults did not work.
func whyNoDefaults(t results.Tuned) string {
	for _, step := range t.Steps {
		if step.Name == t.Steps[0].Name && step.Failure != "" {
			return "failed"
		}
	}
	return "missed the SLO at every load that was tried"
}

func describeFailures(group []results.Step) string {
	const namesShown = 3
	var names []string
	for _, step := range group[:min(len(group), namesShown)] {
		names = append(names, step.Name)
	}
	if rest := len(group) - namesShown; rest > 0 {
		names = append(names, fmt.Sprintf("and %d more", rest))
	}
	return fmt.Sprintf("%s failed (%s): %s",
		counted(len(group), "start", "starts"), strings.Join(names, "; "), group[0].Failure)
}

// BestHost names the host of the answer, where there are several.
func BestHost(r *results.Results) string {
	t := r.Tuning
	i := slices.IndexFunc(t.Hosts, func(h results.Tuned) bool { return h.Host == t.Host })
	if len(t.Hosts) < 2 || i < 0 || t.Hosts[i].Best.RequestsPerS == nil {
		return ""
	}
	best := t.Hosts[i].Best
	rate := term.Number(*best.RequestsPerS)
	if best.USDPerThousand == nil {
		return fmt.Sprintf("The fastest host is %s, with %s: %s requests a second.", t.Host, best.Name, rate) +
			closeHosts(t.Hosts, best)
	}
	sentence := fmt.Sprintf("The cheapest host is %s, with %s: $%s per 1,000 requests, at %s requests a second.",
		t.Host, best.Name, term.Number(*best.USDPerThousand), rate)
	unpriced := filter(t.Hosts, func(h results.Tuned) bool {
		return h.Best != nil && h.Best.RequestsPerS != nil && h.Best.USDPerThousand == nil
	})
	if n := len(unpriced); n > 0 {
		sentence += " " + counted(n, "other host has", "other hosts have") + " an unknown price, and may be cheaper."
	}
	return sentence + closeHosts(t.Hosts, best)
}

// closeHosts names the hosts that would beat the best one at the upper end of their capacity's interval.
// It starts with a space, or is empty.
func closeHosts(hosts []results.Tuned, best *results.Choice) string {
	var names []string
	for _, h := range hosts {
		if h.Best != nil && h.Best != best && h.Best.MayBeat(best) {
			names = append(names, h.Host)
		}
	}
	if names == nil {
		return ""
	}
	return " Its lead over " + strings.Join(names, ", ") + " is within what the probes leave open."
}

// StepColumns has a row for each start of a tuning.
func StepColumns(t results.Tuned) []term.Column {
	columns := []term.Column{
		{Title: "#"}, {Title: "stage", Left: true}, {Title: "setting", Left: true}, {Title: "probes"},
		{Title: "reached", Unit: TuningUnit(t)},
	}
	for i, step := range t.Steps {
		stage := step.Stage
		if step.Round > 0 {
			stage += fmt.Sprint(" ", step.Round)
		}
		reached := term.Text{Value: term.Number(step.Estimate)}
		switch {
		case step.Failure != "":
			reached = term.Text{Value: "failed", Style: term.Red}
		case step.Search != nil && step.Search.Capacity != nil:
			reached.Value = "holds " + plan.Format(*step.Search.Capacity)
		case !step.Held:
			reached = term.Text{Value: "missed", Style: term.Dim}
		}
		for j, text := range []string{fmt.Sprint(i + 1), stage, step.Name, fmt.Sprint(len(step.Probes))} {
			columns[j].Rows = append(columns[j].Rows, term.Text{Value: text})
		}
		columns[4].Rows = append(columns[4].Rows, reached)
	}
	return columns
}

// tuningTable takes the place of the table of cells, whose hundred probes would hide the answer.
func tuningTable(s term.Screen, r *results.Results) {
	if r.Run.Simulated {
		fmt.Fprintln(s, s.Paint(term.Dim, "SIMULATED"))
	}
	for i, a := range TuningAnswers(r) {
		if a.Host != "" {
			fmt.Fprintf(s, "\n%s\n", s.Paint(term.Bold, term.Clean("On "+a.Host+":")))
		}
		if host := r.Tuning.Hosts[i]; len(host.Steps) > 0 {
			s.Table(StepColumns(host))
		}
		if a.Failures != nil {
			fmt.Fprintf(s, "\n%s\n", term.Clean(strings.Join(a.Failures, "\n")))
		}
		fmt.Fprintf(s, "\n%s\n  %s\n", s.Paint(term.Bold, term.Clean(a.Sentence)),
			term.Clean(strings.Join(a.Details, "\n  ")))
		if a.Plan != "" {
			fmt.Fprintf(s, "\nAs a command:\n\n%s\n\nIn a plan:\n\n%s", term.Clean(a.Command), term.Clean(a.Plan))
		}
	}
	if sentence := BestHost(r); sentence != "" {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Bold, term.Clean(sentence)))
	}
}

func (m *markdown) tuning(r *results.Results) {
	if r.Run.Simulated {
		m.paragraph(plain, "SIMULATED")
	}
	if sentence := BestHost(r); sentence != "" {
		m.paragraph(bold, sentence)
	}
	for i, a := range TuningAnswers(r) {
		if a.Host != "" {
			a.Sentence = "On " + a.Host + ": " + a.Sentence
		}
		m.paragraph(bold, a.Sentence)
		m.list(slices.Concat(a.Details, a.Failures))
		m.code(a.Command)
		m.code(strings.TrimSpace(a.Plan))
		m.table(StepColumns(r.Tuning.Hosts[i]))
		m.WriteString("\n")
	}
}
