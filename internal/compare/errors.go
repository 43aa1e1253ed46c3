package compare

import (
	"math"

	"github.com/inferbench/inferbench/internal/results"
)

// An errorCount counts the requests of one run or several.
type errorCount struct {
	// errors includes resent: the requests whose connection the server closed without a reply, and which went again.
	// Release 0c73809 sent even a request that the server had taken and dropped once more, and called it a success.
	errors, resent, all int
}

func countErrors(measurements ...measurement) errorCount {
	var n errorCount
	for _, m := range measurements {
		resent := min(m.Requests.Reconnects, m.Requests.OK)
		n.resent += resent
		n.errors += m.Requests.Failed + resent
		n.all += m.Requests.Failed + m.Requests.OK
	}
	return n
}

func (n errorCount) share() float64 { return float64(n.errors) / float64(n.all) }

// testErrorRate adds the error rate if it rose. It tests single requests rather than repeats,
// since a run with no failure has no spread to go by.
func (c *Cell) testErrorRate(base, next []measurement) {
	was, is := countErrors(base...), countErrors(next...)
	rose := is.share() > was.share() // A side with no requests has a share of NaN, which fails this too.
	if !rose {
		return
	}
	if is.resent > 0 {
		c.note(Pass, "the server closed the connection of %d requests, which went again and count as errors", is.resent)
	}
	burst := dispersion(base)
	worth := func(requests int) int { return int(math.Round(float64(requests) / burst)) }
	c.Metrics = append(c.Metrics, &Change{
		Metric:     results.ErrorRate,
		Unit:       "%",
		Base:       100 * was.share(),
		New:        100 * is.share(),
		Verdict:    Inconclusive,
		P:          new(moreFailures(worth(was.errors), worth(was.all), worth(is.errors), worth(is.all))),
		onlyResent: is.errors == is.resent,
	})
}

// dispersion returns how many times more the runs' errors vary than if requests failed independently.
// That many requests are then worth one as evidence.
func dispersion(runs []measurement) float64 {
	share := countErrors(runs...).share()
	if len(runs) < 2 || share == 0 || share == 1 {
		return 1
	}
	var pearson float64
	for _, run := range runs {
		n := countErrors(run)
		if n.all > 0 {
			expected := share * float64(n.all)
			excess := float64(n.errors) - expected
			pearson += excess * excess / (expected * (1 - share))
		}
	}
	return max(1, pearson/float64(len(runs)-1))
}

func (c *Cell) judgeErrorRate(m *Change) {
	if *m.P < alpha {
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
		return
	}
	outcome := Undecided
	// Where a server always fails a little, a rise of under one point is to be expected.
	// So is the odd connection that it closes as idle just when a request is written.
	if m.Base > 0 && m.New-m.Base < 1 || m.onlyResent {
		outcome = Pass
	}
	c.note(outcome, "the error rate rose from %.3g%% to %.3g%%, which may be chance", m.Base, m.New)
}
