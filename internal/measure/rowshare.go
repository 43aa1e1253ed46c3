package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
)

const (
	// mostRows bounds the rows that a share tells apart. Past that many, each further reply counts as a new row.
	mostRows = 1 << 15
	// z95 is the normal quantile of a two-sided 95% interval.
	z95 = 1.959964
)

// A rowShare is a share over replies, several of which may answer one row. A model tends to answer a row the same way
// each time, so the interval takes the row as its unit.
type rowShare struct {
	count, total int
	rows         int
	byRow        map[string]rowCount
	// These are sums over the rows, of their counts squared, their totals squared, and the product of the two.
	counts2, totals2, products float64
}

type rowCount struct{ count, total float64 }

func (s *rowShare) add(row string, count, total int) {
	if total <= 0 {
		return
	}
	s.count += count
	s.total += total
	was, known := s.byRow[row]
	is := rowCount{count: was.count + float64(count), total: was.total + float64(total)}
	s.counts2 += is.count*is.count - was.count*was.count
	s.totals2 += is.total*is.total - was.total*was.total
	s.products += is.count*is.total - was.count*was.total
	if !known {
		s.rows++
	}
	if s.byRow == nil {
		s.byRow = map[string]rowCount{}
	}
	if known || len(s.byRow) < mostRows {
		s.byRow[row] = is
	}
}

// value is not rounded, so that it is exactly the count over the total.
func (s *rowShare) value() *float64 {
	if s.total == 0 {
		return nil
	}
	return new(float64(s.count) / float64(s.total))
}

func (s *rowShare) evidence(score metric.Score) Evidence {
	share, total := *s.value(), float64(s.total)
	// Rows of unequal weight are worth fewer of equal weight. This is Kish's number of them.
	low, high := wilson(min(share, 1), total*total/s.totals2)
	if score == metric.WordErrorRate && s.rows > 1 {
		low, high = s.ratioInterval()
	}
	return Evidence{Count: s.count, Total: s.total, Rows: s.rows, Interval: [2]float64{round(low), round(high)}}
}

// wilson returns the score interval of a share of that many trials.
func wilson(share, trials float64) (low, high float64) {
	spread := z95 * z95 / trials
	centre := (share + spread/2) / (1 + spread)
	margin := math.Sqrt(spread*share*(1-share)+spread*spread/4) / (1 + spread)
	return max(0, min(share, centre-margin)), min(1, max(share, centre+margin))
}

// ratioInterval is that of a rate which may pass 1, from its scatter between the rows.
func (s *rowShare) ratioInterval() (low, high float64) {
	rate, total, rows := *s.value(), float64(s.total), float64(s.rows)
	scatter := max(0, s.counts2-2*rate*s.products+rate*rate*s.totals2)
	quantile := z95 + 2.4/(rows-1) + 8/((rows-1)*(rows-1)) // close to Student's, and not below it by much
	margin := quantile * math.Sqrt(scatter*rows/(rows-1)) / total
	// Rows that all agree show no scatter, and yet leave room for an error that was not seen.
	_, unseen := wilson(0, total)
	return max(0, rate-margin), max(rate+margin, unseen)
}
