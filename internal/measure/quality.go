package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// Quality says how right the successful replies were. A share that does not apply is absent.
type Quality struct {
	Accuracy       *float64 `json:"accuracy,omitempty"`
	ValidToolCalls *float64 `json:"valid_tool_calls,omitempty"`
	ValidJSON      *float64 `json:"valid_json,omitempty"`
	WordErrorRate  *float64 `json:"word_error_rate,omitempty"`
	// Evidence has what each of those shares rests on, by its name.
	Evidence map[string]Evidence `json:"evidence"`

	// Checked counts the replies that had a reference, tools or a format. Cut counts those that reached their limit,
	// and NoToolCall those that were offered tools and ended without a call.
	Checked    int `json:"checked"`
	Cut        int `json:"cut"`
	NoToolCall int `json:"no_tool_call,omitempty"`
	// Problems counts the replies with an invalid tool call or invalid JSON, by what was wrong.
	Problems map[string]int `json:"problems,omitempty"`

	Graders []string `json:"graders,omitempty"`
	// ModelLabelled says that judges gave the accuracy. Unjudged counts the replies on which they had no majority.
	ModelLabelled bool         `json:"model_labelled,omitempty"`
	Unjudged      int          `json:"unjudged,omitempty"`
	Judges        []JudgeVotes `json:"judges,omitempty"`
}

// Evidence is a share's count out of a total, the number of different rows behind them, and its 95% interval.
type Evidence struct {
	Count    int        `json:"count"`
	Total    int        `json:"total"`
	Rows     int        `json:"rows"`
	Interval [2]float64 `json:"interval"`
}

// JudgeVotes counts one judge's votes.
type JudgeVotes struct {
	Name       string  `json:"name"`
	Correct    int     `json:"correct"`
	Incorrect  int     `json:"incorrect"`
	Failed     int     `json:"failed"`
	FirstError string  `json:"first_error,omitempty"`
	USD        float64 `json:"usd,omitempty"`
}

// Share returns one of metric.Scores, or nil where there is none. The quality may be nil.
func (q *Quality) Share(s metric.Score) *float64 {
	if q == nil {
		return nil
	}
	return *q.field(s)
}

func (q *Quality) field(s metric.Score) **float64 {
	fields := [metric.ScoreCount]**float64{
		metric.Accuracy:       &q.Accuracy,
		metric.ValidToolCalls: &q.ValidToolCalls,
		metric.ValidJSON:      &q.ValidJSON,
		metric.WordErrorRate:  &q.WordErrorRate,
	}
	return fields[s]
}

// A qualityTally adds up the grades of successful requests.
type qualityTally struct {
	counts Quality // without its shares
	shares [metric.ScoreCount]rowShare
	// cacheable counts the graded replies that nothing kept out of the server's cache, and their rows.
	cacheable rowShare
	garbled   map[string]int
	// unforcedGarbled counts the garbled replies that their own tools or format left free to end.
	unforcedGarbled int
}

func (t *qualityTally) add(r *record.Record) {
	if r.Garbled != "" {
		t.garbled = increment(t.garbled, r.Garbled)
		if r.Unforced {
			t.unforcedGarbled++
		}
	}
	g := r.Grade
	if g == nil {
		return
	}
	for _, s := range metric.Scores {
		count, total := s.Of(g)
		t.shares[s].add(g.RowID, count, total)
	}
	if g.Grader != "" && !g.KeptCold {
		t.cacheable.add(g.RowID, 1, 1)
	}
	q := &t.counts
	q.Checked++
	if g.Cut {
		q.Cut++
	}
	if called, offered := metric.ToolUse.Of(g); called < offered {
		q.NoToolCall++
	}
	if g.Problem != "" {
		q.Problems = increment(q.Problems, g.Problem)
	}
	if g.Grader != "" && !slices.Contains(q.Graders, g.Grader) {
		q.Graders = append(q.Graders, g.Grader)
		slices.Sort(q.Graders)
	}
	t.addVotes(g)
}

func increment(counts map[string]int, key string) map[string]int {
	if counts == nil {
		counts = map[string]int{}
	}
	counts[key]++
	return counts
}

func (t *qualityTally) addVotes(g *record.Grade) {
	if g.Votes == nil {
		return
	}
	q := &t.counts
	q.ModelLabelled = true
	if g.Correct == nil {
		q.Unjudged++
	}
	for i, vote := range g.Votes {
		if i == len(q.Judges) {
			q.Judges = append(q.Judges, JudgeVotes{Name: vote.Judge})
		}
		judge := &q.Judges[i]
		judge.USD += vote.USD
		switch {
		case vote.Correct == nil:
			judge.Failed++
			judge.FirstError = cmp.Or(judge.FirstError, vote.Error)
		case *vote.Correct:
			judge.Correct++
		default:
			judge.Incorrect++
		}
	}
}

// figures returns nil if no reply was checked.
func (t *qualityTally) figures() *Quality {
	if t.counts.Checked == 0 {
		return nil
	}
	q := t.counts
	q.Problems = maps.Clone(q.Problems)
	q.Graders = slices.Clone(q.Graders)
	q.Judges = slices.Clone(q.Judges)
	q.Evidence = map[string]Evidence{}
	for _, s := range metric.Scores {
		share := &t.shares[s]
		*q.field(s) = share.value()
		if share.total > 0 {
			q.Evidence[s.Name()] = share.evidence(s)
		}
	}
	return &q
}

// floors returns nothing where there is no SLO.
func (s *SLO) floors() []metric.Floor {
	if s == nil {
		return nil
	}
	return s.Floors
}

// withinFloors reports whether one reply kept every floor of the SLO that applies to it.
func (t *tally) withinFloors(g *record.Grade) bool {
	if g == nil {
		return true
	}
	return !slices.ContainsFunc(t.spec.SLO.floors(), func(floor metric.Floor) bool {
		count, total := floor.Score.Of(g)
		return total > 0 && !floor.MetBy(float64(count)/float64(total))
	})
}

// judgeFloors adds the SLO's floors to its result.
func (t *tally) judgeFloors(result *SLOResult) {
	for _, floor := range t.spec.SLO.floors() {
		value := t.quality.shares[floor.Score].value()
		if value == nil {
			result.Good = 0
		}
		met := value != nil && floor.MetBy(*value)
		result.Met = result.Met && met
		judged := LimitResult{Name: floor.Score.Name(), Limit: floor.Share, Value: value, Met: met}
		result.Limits = append(result.Limits, judged)
	}
}
