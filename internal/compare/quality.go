package compare

import (
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// A qualityTest is the evidence on one score, before the table's correction.
type qualityTest struct {
	p    float64 // two-sided
	fell bool
	// leastP is the p that the worst possible fall of so many rows would have.
	leastP float64
}

// testQuality holds the new run's replies against those of the base's latest run. Right answers depend neither on
// the hardware nor on their length, so cells that are unlike in those are compared too.
func (c *Cell) testQuality(o Options, base []measurement, is measurement) {
	base = slices.DeleteFunc(slices.Clone(base), func(m measurement) bool { return m.Verdict == measure.Invalid })
	if len(base) == 0 || is.Verdict == measure.Invalid {
		return
	}
	was := last(base)
	c.testGarbled(was, is)
	c.noteAgreement(base, is)
	for _, s := range metric.Scores {
		if was.Quality.Share(s) == nil && slices.Contains(o.Metrics, s.Name()) && is.class == "" {
			c.noteLacking(s.Name())
		}
	}
	if was.Quality == nil || is.Quality == nil {
		if was.Quality != nil {
			c.note(Undecided, "the base's replies were checked, and none of the new run's was")
		}
		return
	}
	baseRows, newRows := was.gradedRows(is.class), is.gradedRows(is.class)
	for s := range metric.ScoreCount {
		if s == metric.Accuracy && gradedBy(was.Quality) != gradedBy(is.Quality) {
			c.note(Undecided, "the base was graded by %s, and the new run by %s: see 'inferbench grade'",
				gradedBy(was.Quality), gradedBy(is.Quality))
			continue
		}
		c.testScore(s, was.Quality, is.Quality, pairRows(s, baseRows, newRows))
	}
	if is.Quality.ModelLabelled {
		c.note(Pass, "the accuracy is model-labelled")
	}
	if 20*is.Quality.Unjudged > is.Quality.Checked {
		c.note(Undecided, "the judges gave no verdict on %d of the new replies", is.Quality.Unjudged)
	}
}

func gradedBy(q *measure.Quality) string {
	names := slices.Clone(q.Graders)
	for _, judge := range q.Judges {
		names = append(names, judge.Name)
	}
	return strings.Join(names, " ")
}

func (c *Cell) testScore(s metric.Score, was, is *measure.Quality, p pairing) {
	fell := p.Worse > p.Better
	if !slices.Contains(metric.Scores, s) {
		// Calls that are no longer made, or no longer end, would otherwise only leave the shares.
		if fell {
			c.addPaired(s, p)
		}
		return
	}
	base, next := was.Evidence[s.Name()], is.Evidence[s.Name()]
	switch {
	case base.Total == 0:
	case next.Total == 0:
		c.note(Undecided, "the base has %s, and the new run has no reply that counts for it", s.Name())
	case 2*p.Paired >= min(base.Rows, next.Rows, mostRows):
		c.addPaired(s, p)
	case s == metric.WordErrorRate:
		c.note(Undecided, "%s needs the same rows on both sides, and both folders whole", s.Name())
	default:
		c.note(Pass, "the rows could not be paired, so only a larger fall of quality would show")
		c.addUnpaired(s, base, next)
	}
}

func (c *Cell) addPaired(s metric.Score, p pairing) {
	test := qualityTest{p: p.signTest(), fell: p.Worse > p.Better, leastP: Rows{Worse: p.Paired}.signTest()}
	m := c.addQuality(s.Name(), p.base, p.next, test)
	m.Rows = &p.Rows
}

// addUnpaired takes each side's rows as its trials.
func (c *Cell) addUnpaired(s metric.Score, base, next measure.Evidence) {
	share := func(e measure.Evidence) float64 { return float64(e.Count) / float64(e.Total) }
	wrong := func(e measure.Evidence) int { return int(math.Round((1 - share(e)) * float64(e.Rows))) }
	test := qualityTest{fell: share(next) < share(base), leastP: leastUnpairedP(base.Rows, next.Rows)}
	worse, better := next, base
	if !test.fell {
		worse, better = base, next
	}
	test.p = min(1, 2*moreFailures(wrong(better), better.Rows, wrong(worse), worse.Rows))
	c.addQuality(s.Name(), share(base), share(next), test)
}

// leastUnpairedP is the two-sided p of a base whose rows are all right, against a new side whose rows are all wrong.
func leastUnpairedP(baseRows, newRows int) float64 {
	return min(1, 2*moreFailures(0, baseRows, newRows, newRows))
}

// testGarbled counts the replies of one repeat, since the others ask the same again.
func (c *Cell) testGarbled(was, is measurement) {
	if !is.HasWarning(measure.GarbledReplies) || was.Requests.OK == 0 {
		return
	}
	share := func(m measurement) float64 { return float64(m.Garbled) / float64(m.Requests.OK) }
	if share(is) <= share(was) {
		return
	}
	each := func(m measurement, count int) int { return count / max(1, len(m.Repeats)) }
	baseReplies, newReplies := each(was, was.Requests.OK), each(is, is.Requests.OK)
	p := moreFailures(each(was, was.Garbled), baseReplies, each(is, is.Garbled), newReplies)
	test := qualityTest{p: min(1, 2*p), fell: true, leastP: leastUnpairedP(baseReplies, newReplies)}
	c.addQuality(measure.GarbledReplies, share(was), share(is), test)
}

func (c *Cell) addQuality(name string, base, next float64, test qualityTest) *Change {
	m := &Change{Metric: name, Unit: "%", Base: 100 * base, New: 100 * next, Verdict: Inconclusive, quality: &test}
	c.Metrics = append(c.Metrics, m)
	return m
}

// decideQuality corrects the tests of quality as a family of their own, so that they weaken no test of speed.
func (c *Comparison) decideQuality() {
	var ps []*float64
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.quality != nil {
				m.P = new(m.quality.p)
				ps = append(ps, m.P)
			}
		}
	}
	holm(ps)
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.quality != nil {
				cell.judgeQuality(m, len(ps))
			}
		}
		c.Outcome.worsen(cell.Outcome)
	}
}

// judgeQuality takes no threshold, as for errors: a fall that is beyond chance matters at any size.
func (c *Cell) judgeQuality(m *Change, tests int) {
	significant := *m.P < alpha
	// The more tests the table has, the more rows it takes before any fall at all can be beyond chance.
	couldFail := m.quality.leastP*float64(tests) < alpha
	switch {
	case significant && m.quality.fell:
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
	case significant:
		m.Verdict = Better
	case m.Rows != nil && m.Rows.Worse+m.Rows.Better == 0:
		m.Verdict = Same
	case m.quality.fell && !couldFail && m.Rows != nil:
		c.note(Undecided, "%s looks worse, but %d rows are too few to tell", m.Metric, m.Rows.Paired)
	case m.quality.fell && !couldFail:
		c.note(Undecided, "%s looks worse, but the rows are too few to tell", m.Metric)
	case m.quality.fell && math.Abs(m.New-m.Base) >= 5:
		c.note(Pass, "%s went from %.3g%% to %.3g%%, which may be chance: more rows would tell",
			m.Metric, m.Base, m.New)
	}
}

// withoutScores leaves out the names of scores, which are always gated by a test of their own.
func withoutScores(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, isScore := metric.FindScore(name)
		return isScore
	})
}
