package metric

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// A Score is a share that says how right the replies are.
type Score int

// The scores. The last two serve only comparisons: they show what the others leave out.
const (
	Accuracy Score = iota
	ValidToolCalls
	ValidJSON
	WordErrorRate
	ToolUse
	WithinLimit

	// ScoreCount is the number of scores, so that an array can hold something of each.
	ScoreCount
)

// Scores are those that results have, and that an SLO can name.
var Scores = []Score{Accuracy, ValidToolCalls, ValidJSON, WordErrorRate}

var scoreTable = [ScoreCount]struct{ name, title string }{
	Accuracy:       {"accuracy", "Accuracy"},
	ValidToolCalls: {"valid_tool_calls", "Valid tool calls"},
	ValidJSON:      {"valid_json", "Valid JSON"},
	WordErrorRate:  {"word_error_rate", "Word error rate"},
	ToolUse:        {"tool_use", "Replies with a tool call"},
	WithinLimit:    {"within_limit", "Replies within the limit"},
}

// Name is the score's name in flags, plans and files.
func (s Score) Name() string { return scoreTable[s].name }

// Title is its heading.
func (s Score) Title() string { return scoreTable[s].title }

// Higher reports whether more is better.
func (s Score) Higher() bool { return s != WordErrorRate }

// FindScore returns the one of Scores that has that name.
func FindScore(name string) (Score, bool) {
	for _, s := range Scores {
		if s.Name() == name {
			return s, true
		}
	}
	return 0, false
}

// Of returns what one reply adds to the score: a count, out of a total that is 0 where the score does not apply.
func (s Score) Of(g *record.Grade) (count, total int) {
	switch {
	case s == Accuracy && g.Correct != nil:
		return oneIf(*g.Correct), 1
	case s == ValidToolCalls && !g.Cut:
		return g.ValidToolCalls, g.ToolCalls
	case s == ValidJSON && g.JSONAsked && !g.Cut:
		return oneIf(g.ValidJSON), 1
	case s == WordErrorRate:
		return g.WordErrors, g.Words
	case s == ToolUse && g.ToolsOffered && !g.Cut:
		return oneIf(g.ToolCalls > 0), 1
	case s == WithinLimit && (g.ToolsOffered || g.JSONAsked):
		return oneIf(!g.Cut), 1
	}
	return 0, 0
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// A Floor is the least quality that an SLO takes. For the word error rate, that is the highest share.
type Floor struct {
	Score Score
	Share float64
}

// MetBy reports whether a share is as good as the floor.
func (f Floor) MetBy(share float64) bool {
	const rounding = 1e-9
	if f.Score.Higher() {
		return share >= f.Share-rounding
	}
	return share <= f.Share+rounding
}

// MarshalText writes the floor as the flag --slo gives it, such as "accuracy=0.7".
func (f Floor) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s=%v", f.Score.Name(), f.Share), nil
}

// UnmarshalText reads what MarshalText wrote.
func (f *Floor) UnmarshalText(text []byte) error {
	name, value, _ := strings.Cut(string(text), "=")
	score, known := FindScore(name)
	share, err := strconv.ParseFloat(value, 64)
	if !known || err != nil {
		return fmt.Errorf("%q is not a floor of quality", text)
	}
	*f = Floor{Score: score, Share: share}
	return nil
}

// IsShare reports whether the limit of that name is on a share, and not on a time.
func IsShare(name string) bool {
	_, isScore := FindScore(name)
	return isScore || name == ErrorRate
}

// IsFloor reports whether the limit of that name is missed by too low a figure.
func IsFloor(name string) bool {
	score, isScore := FindScore(name)
	return isScore && score.Higher()
}
