package compare

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

const gradedRowCount = 200

// graded stores a run whose cells send the same rows in each repeat.
func graded(t *testing.T, dir string, cells, repeats int, right func(cell, row int) bool) archive.Run {
	return gradedOn(t, dir, cells, repeats, gradedRowCount, right)
}

func gradedOn(t *testing.T, dir string, cells, repeats, rows int, right func(cell, row int) bool) archive.Run {
	r := results.New(results.Run{})
	for i := range cells {
		var lines []byte
		evidence := measure.Evidence{Total: repeats * rows, Rows: rows}
		for n := range evidence.Total {
			row := n % rows
			correct := right(i, row)
			if correct {
				evidence.Count++
			}
			lines = fmt.Appendf(lines, `{"row_id":"%d","correct":%t}`+"\n", row, correct)
		}
		params := plan.Params{"concurrency": i + 1}
		c := results.Cell{Name: fmt.Sprint(i), Dir: fmt.Sprint(i), ID: params.ID(), Params: params}
		c.Verdict = measure.Valid
		c.Requests.OK = evidence.Total
		c.Quality = &measure.Quality{
			Accuracy: new(float64(evidence.Count) / float64(evidence.Total)),
			Evidence: map[string]measure.Evidence{"accuracy": evidence},
		}
		r.Cells = append(r.Cells, c)
		if err := os.MkdirAll(filepath.Join(dir, c.Dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, c.Dir, store.GradesFile), lines, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return archive.Run{Results: r, Path: dir}
}

// A model gives each row's chance of a right answer.
type model [gradedRowCount]float64

// newModel is right on 90% of the rows. It tosses a coin on a share of them, and is sure of the others.
func newModel(rng *rand.Rand, unsure float64) (m model) {
	for row := range m {
		switch u := rng.Float64(); {
		case u < unsure:
			m[row] = 0.5
		case u < 0.9+unsure/2:
			m[row] = 1
		}
	}
	return m
}

// settled returns the model as one run sees it, where every repeat gives a row the same reply.
func (m model) settled(rng *rand.Rand) model {
	for row, chance := range m {
		m[row] = 0
		if rng.Float64() < chance {
			m[row] = 1
		}
	}
	return m
}

func TestQualityGateFalseAlarmsAndPower(t *testing.T) {
	rng := rand.New(rand.NewPCG(19, 1))
	baseDir, nextDir := t.TempDir(), t.TempDir()
	onlyAccuracy := Options{Threshold: 0.05, Last: 20, Metrics: []string{"accuracy"}}
	for _, c := range []struct {
		name           string
		cells, repeats int
		unsure         float64
		// settled makes the repeats of a run copies of each other, and fall is the share of right answers lost.
		settled bool
		fall    float64
	}{
		{name: "unchanged", cells: 1, repeats: 1, unsure: 0.2},
		{name: "unchanged, four cells", cells: 4, repeats: 1, unsure: 0.2},
		{name: "unchanged, repeats that are copies", cells: 1, repeats: 5, unsure: 0.2, settled: true},
		{name: "90% to 80%", cells: 1, repeats: 1, fall: 1.0 / 9},
		{name: "90% to 80% in one of four cells", cells: 4, repeats: 1, fall: 1.0 / 9},
		{name: "90% to 80%, with 4% of the rows left to chance", cells: 1, repeats: 1, unsure: 0.04, fall: 1.0 / 9},
	} {
		pairs, failed := 200, 0
		if c.fall > 0 {
			pairs = 50
		}
		for range pairs {
			m := newModel(rng, c.unsure)
			run := func(dir string, fall float64) archive.Run {
				own := m
				if c.settled {
					own = m.settled(rng)
				}
				return graded(t, dir, c.cells, c.repeats, func(cell, row int) bool {
					return rng.Float64() < own[row] && (cell > 0 || rng.Float64() >= fall)
				})
			}
			switch compared(t, onlyAccuracy, run(nextDir, c.fall), run(baseDir, 0)).Outcome {
			case Regression:
				failed++
			case Undecided:
				t.Fatal(c.name, "was left undecided")
			}
		}
		t.Logf("%s: %d of %d pairs failed the gate", c.name, failed, pairs)
		if c.fall == 0 && failed > pairs*5/100 || c.fall > 0 && failed < pairs*90/100 {
			t.Fail()
		}
	}
}

func TestASteadySweepSeldomSeemsToFall(t *testing.T) {
	const sweeps = 200
	rng := rand.New(rand.NewPCG(19, 2))
	dir := t.TempDir()
	var alarms int
	for range sweeps {
		m := newModel(rng, 0.2)
		if QualityFalls(graded(t, dir, 5, 1, func(_, row int) bool { return rng.Float64() < m[row] })) != nil {
			alarms++
		}
	}
	t.Logf("%d of %d steady sweeps seemed to fall", alarms, sweeps)
	if alarms > sweeps*5/100 {
		t.Fail()
	}
}

func TestSignTestAgainstKnownValues(t *testing.T) {
	for rows, want := range map[Rows]string{{Worse: 6}: "0.03125", {Worse: 2, Better: 8}: "0.10938", {}: "1.00000"} {
		if got := fmt.Sprintf("%.5f", rows.signTest()); got != want {
			t.Errorf("%+v has p = %s, want %s", rows, got, want)
		}
	}
}

func TestWithoutGradesFilesALargeFallStillShows(t *testing.T) {
	base := graded(t, t.TempDir(), 1, 1, func(_, row int) bool { return row%10 > 0 })
	next := graded(t, t.TempDir(), 1, 1, func(_, row int) bool { return row%10 > 3 })
	base.Path = t.TempDir()
	if c := compared(t, Options{Metrics: []string{"accuracy"}, Last: 1}, next, base); c.Outcome != Regression {
		t.Errorf("the outcome is %v", c.Outcome)
	}
}

func TestAFallOnRowsTooFewForTheTableDoesNotPass(t *testing.T) {
	for _, c := range []struct {
		cells, rows int
		paired      bool
		want        Outcome
	}{
		{cells: 1, rows: 5, paired: true, want: Undecided},
		{cells: 1, rows: 7, paired: true, want: Regression},
		{cells: 4, rows: 7, paired: true, want: Undecided},
		{cells: 4, rows: 8, paired: true, want: Regression},
		{cells: 1, rows: 3, want: Undecided},
	} {
		base := gradedOn(t, t.TempDir(), c.cells, 1, c.rows, func(_, _ int) bool { return true })
		next := gradedOn(t, t.TempDir(), c.cells, 1, c.rows, func(_, _ int) bool { return false })
		if !c.paired {
			base.Path = t.TempDir()
		}
		if got := compared(t, Options{Metrics: []string{"accuracy"}, Last: 1}, next, base).Outcome; got != c.want {
			t.Errorf("%+v: the outcome is %v", c, got)
		}
	}
}
