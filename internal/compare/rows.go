package compare

import (
	"math"
	"path/filepath"

	"gonum.org/v1/gonum/mathext"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/store"
)

// These bound the memory of a comparison: how many rows of a cell are paired, and how many replies to each.
const (
	mostRows  = 1 << 16
	mostSends = 16
)

// A rowKey is the same for the requests of any run that ask the same.
type rowKey struct {
	class, id string
	turn      int
}

func keyOf(place record.Place, rowID string) rowKey {
	return rowKey{class: place.Class, id: rowID, turn: place.Turn}
}

// A mark is what one reply adds to a score.
type mark struct{ count, total int32 }

// gradedRows holds, for each score, the marks of each row's replies in the order that they came.
type gradedRows [metric.ScoreCount]map[rowKey][]mark

func (rows *gradedRows) add(key rowKey, g *record.Grade) {
	for s := range metric.ScoreCount {
		count, total := s.Of(g)
		if total == 0 {
			continue
		}
		if rows[s] == nil {
			rows[s] = map[rowKey][]mark{}
		}
		marks := rows[s][key]
		if len(marks) < mostSends && (marks != nil || len(rows[s]) < mostRows) {
			rows[s][key] = append(marks, mark{int32(count), int32(total)})
		}
	}
}

// file returns the path of a file in the measurement's folder.
func (m measurement) file(name string) string { return filepath.Join(m.run.Path, m.Dir, name) }

// gradedRows reads the grades of one class, or of all. It returns none if they cannot be read whole.
func (m measurement) gradedRows(class string) *gradedRows {
	rows := new(gradedRows)
	err := store.ReadLog(m.file(store.GradesFile), func(line *record.GradeLine) {
		if class == "" || line.Class == class {
			rows.add(keyOf(line.Place, line.RowID), &line.Grade)
		}
	})
	if err != nil {
		return new(gradedRows)
	}
	return rows
}

// Rows counts the rows that both sides answered, and those of them that the new side answered worse and better.
type Rows struct {
	Paired int `json:"paired"`
	Worse  int `json:"worse"`
	Better int `json:"better"`
}

// A pairing is one score over the rows that two sides share.
type pairing struct {
	Rows
	base, next float64
}

// pairRows takes as many replies to a row from one side as from the other. If nothing has changed, the row is then as
// likely to look better as worse, however its replies depend on each other.
func pairRows(s metric.Score, base, next *gradedRows) pairing {
	var p pairing
	var baseSum, nextSum [2]float64
	for key, was := range base[s] {
		is := next[s][key]
		sends := min(len(was), len(is))
		if sends == 0 {
			continue
		}
		p.Paired++
		change := addMarks(&nextSum, is[:sends]) - addMarks(&baseSum, was[:sends])
		switch {
		case change == 0:
		case change > 0 == s.Higher():
			p.Better++
		default:
			p.Worse++
		}
	}
	if p.Paired > 0 {
		p.base, p.next = baseSum[0]/baseSum[1], nextSum[0]/nextSum[1]
	}
	return p
}

// addMarks adds marks to a count and a total, and returns their own share.
func addMarks(sum *[2]float64, marks []mark) float64 {
	var count, total float64
	for _, m := range marks {
		count += float64(m.count)
		total += float64(m.total)
	}
	sum[0] += count
	sum[1] += total
	return count / total
}

// signTest is the exact two-sided test of whether rows move one way more than the other. On rows that are right or
// wrong it is McNemar's.
func (r Rows) signTest() float64 {
	more, fewer := float64(max(r.Worse, r.Better)), float64(min(r.Worse, r.Better))
	if more == fewer {
		return 1
	}
	return math.Min(1, 2*mathext.RegIncBeta(more, fewer+1, 0.5))
}
