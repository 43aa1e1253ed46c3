package plan

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/api"
)

// maxCount is the most turns, tools or sub-agents that can be asked for.
const maxCount = 1000

// A Count is a small number of things, drawn evenly from Min to Max.
type Count struct{ Min, Max int }

// Draw returns a number.
func (c Count) Draw(rng *rand.Rand) int { return c.Min + rng.IntN(c.Max-c.Min+1) }

func (c *Count) parse(n *yaml.Node) error {
	text, before, after := rangeText(n)
	least, most := number(before), number(after)
	if !wholeWithin(least, 0, maxCount) || !wholeWithin(most, least, maxCount) {
		return fmt.Errorf("%q is not a whole number up to %d, or a range such as 2..8", text, maxCount)
	}
	*c = Count{Min: int(least), Max: int(most)}
	return nil
}

// rangeText returns a value that is one number, 2..8 or {min, max} as text, and its two ends.
func rangeText(n *yaml.Node) (text, least, most string) {
	text = strings.TrimSpace(n.Value)
	if ends := scalars(n); n.Kind == yaml.MappingNode && len(ends) == 2 {
		text = ends["min"] + ".." + ends["max"]
	}
	least, most, isRange := strings.Cut(text, "..")
	if !isRange {
		most = least
	}
	return text, least, most
}

func (c *Count) plain() any {
	if c.Min < c.Max {
		return fmt.Sprintf("%d..%d", c.Min, c.Max)
	}
	return c.Min
}

func (*Count) kind() string { return "count" }

func (*Count) schema() schema {
	return anyOf(
		schema{"type": "integer", "minimum": 0, "maximum": maxCount},
		matching(`^[0-9]+(\.\.[0-9]+)?$`),
		schema{"type": "object", "required": []string{"min", "max"}},
	)
}

// Turns says how many requests a conversation has: a count, or for a dataset AllTurns or FirstTurn.
type Turns struct {
	Count
	Word string
}

// The words that Turns may be.
const (
	AllTurns  = "all"
	FirstTurn = "first"
)

// FixedTurns returns the turns of conversations that all have n.
func FixedTurns(n int) Turns { return Turns{Count: Count{Min: n, Max: n}} }

// Several reports whether conversations were asked for, and not requests that stand alone.
func (t Turns) Several() bool { return t.Max > 1 || t.Word == AllTurns }

// Typical returns the mean number, or 1 where only the data knows it.
func (t Turns) Typical() int { return max(1, (t.Min+t.Max)/2) }

func (t *Turns) parse(n *yaml.Node) error {
	text, _, _ := rangeText(n)
	if word := strings.ToLower(text); word == AllTurns || word == FirstTurn {
		*t = Turns{Count: Count{Min: 1, Max: 1}, Word: word}
		return nil
	}
	*t = Turns{}
	if err := t.Count.parse(n); err != nil || t.Min == 0 {
		return fmt.Errorf("%q is not a whole number from 1 to %d, a range such as 2..8, all or first", text, maxCount)
	}
	return nil
}

func (t *Turns) plain() any {
	if t.Word != "" {
		return t.Word
	}
	return t.Count.plain()
}

func (t *Turns) schema() schema {
	return anyOf(t.Count.schema(), schema{"enum": []string{AllTurns, FirstTurn}})
}

// A Pause is a time, drawn evenly from Min to Max.
type Pause struct{ Min, Max time.Duration }

// Draw returns a time.
func (p Pause) Draw(rng *rand.Rand) time.Duration {
	return p.Min + time.Duration(rng.Uint64N(uint64(p.Max-p.Min)+1))
}

func (p *Pause) parse(n *yaml.Node) error {
	text, before, after := rangeText(n)
	least, leastErr := time.ParseDuration(strings.ReplaceAll(before, " ", ""))
	most, mostErr := time.ParseDuration(strings.ReplaceAll(after, " ", ""))
	if leastErr != nil || mostErr != nil || least < 0 || most < least {
		return fmt.Errorf("%q is not a time with its unit, such as 500ms, or a range such as 1s..5s", text)
	}
	*p = Pause{Min: least, Max: most}
	return nil
}

func (p *Pause) plain() any {
	if p.Min < p.Max {
		return ShortDuration(p.Min) + ".." + ShortDuration(p.Max)
	}
	return ShortDuration(p.Min)
}

func (*Pause) kind() string { return "duration" }

func (*Pause) schema() schema {
	return anyOf(
		durationSchema(),
		matching(`^[0-9][0-9a-zµ. ]*\.\.[0-9][0-9a-zµ. ]*$`),
		schema{"type": "object", "required": []string{"min", "max"}},
	)
}

// TypicalRequests returns about how many requests a session has, or 1 where only the data knows it.
func (w Workload) TypicalRequests() int {
	delegated := (w.FanOut.Min + w.FanOut.Max) * (w.SubagentTurns.Min + w.SubagentTurns.Max) / 4
	return w.Turns.Typical() + delegated
}

// Agents reports whether the workload is synthetic sessions that are more than a fixed number of plain turns.
func (w Workload) Agents() bool {
	if w.Dataset != "" || w.Trace != "" {
		return false
	}
	acts := w.Tools.Max > 0 || !w.ToolResultTokens.IsZero() || w.FanOut.Max > 0
	return acts || !w.SystemTokens.IsZero() || w.Turns.Min < w.Turns.Max || w.ContextTokens > 0
}

func (w Workload) sessionRules(protocol *api.Protocol, notHere string) []rule {
	fromFile := w.Dataset != "" || w.Trace != ""
	return []rule{
		onlyIf(protocol.Generates, notHere, "system_tokens", "tool_result_tokens", "fan_out", "context_tokens"),
		onlyIf(protocol.Tools, notHere+"; tool_result_tokens alone sends the results as text", "tools"),
		onlyIf(!fromFile, "is for synthetic agents, so it cannot go with a dataset or a trace",
			"system_tokens", "tools", "tool_result_tokens", "fan_out"),
		onlyIf(!w.Agents(), "cannot go with synthetic agents, whose shared start is system_tokens",
			"prompt", "prefix_tokens", "images", "audio"),
		onlyIf(w.Turns.Word == "" || w.Dataset != "", "takes a word only with a dataset", "turns"),
		onlyIf(w.Turns.Min == w.Turns.Max || w.Dataset == "", "is one number or all, with a dataset", "turns"),
		onlyIf(w.Turns.Word != AllTurns, "cannot go with turns: all", "images"),
		onlyIf(w.Tools.Max > 0, "needs tools", "tool_tokens"),
		onlyIf(w.FanOut.Max > 0, "needs fan_out", "subagent_turns"),
		onlyIf(w.SubagentTurns.Min > 0, "must be at least 1", "subagent_turns"),
		onlyIf(w.Turns.Several(), "needs turns above 1", "fan_out", "tool_result_tokens"),
		onlyIf(w.Turns.Several() || fromFile, "needs turns above 1", "think_time"),
		onlyIf(fromFile, "needs a dataset or a trace", "max_think_time"),
		onlyIf(headerName.MatchString(w.SessionHeader),
			"is only the header's name, such as X-Session-ID", "session_header"),
	}
}
