package measure

import (
	"math"
	"slices"
)

// A bucket keeps the top 13 bits of a value's mantissa, rounded, so a
// percentile is within 0.007% of the exact one, and whole numbers up to 16,384 are exact.
const (
	droppedBits = 52 - 13
	pageBits    = 8
)

// A Histogram holds a distribution of non-negative values in memory that
// depends on their spread and not on their number.
type Histogram struct {
	pages       map[uint64]*page // by the high bits of their buckets' numbers
	count       int64
	mean, m2    float64 // Welford's running moments
	least, most float64
}

// A page has the counts of neighbouring buckets.
type page [1 << pageBits]int64

// Add counts a value, unless it is NaN.
func (h *Histogram) Add(v float64) {
	if math.IsNaN(v) {
		return
	}
	v = max(v, 0)
	if h.count == 0 {
		h.pages = map[uint64]*page{}
		h.least = v
	}
	h.count++
	delta := v - h.mean
	h.mean += delta / float64(h.count)
	h.m2 += delta * (v - h.mean)
	h.least = min(h.least, v)
	h.most = max(h.most, v)

	bucket := bucketOf(v)
	p := h.pages[bucket>>pageBits]
	if p == nil {
		p = new(page)
		h.pages[bucket>>pageBits] = p
	}
	p[bucket%(1<<pageBits)]++
}

// bucketOf rounds a value to its bucket. The bits of floats that are not negative sort as their values do.
func bucketOf(v float64) uint64 { return (math.Float64bits(v) + 1<<(droppedBits-1)) >> droppedBits }

func valueOf(bucket uint64) float64 { return math.Float64frombits(bucket << droppedBits) }

// Percentile interpolates linearly between the two nearest ranks. p runs from 0 to 100.
func (h *Histogram) Percentile(p float64) float64 {
	rank, fraction := math.Modf(float64(h.count-1) * p / 100)
	below := h.at(int64(rank))
	above := h.at(int64(rank) + 1)
	return below + fraction*(above-below)
}

// at returns the value of that rank, from 0.
func (h *Histogram) at(rank int64) float64 {
	if rank <= 0 {
		return h.least
	}
	if rank >= h.count-1 {
		return h.most
	}
	numbers := make([]uint64, 0, len(h.pages))
	for number := range h.pages {
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		for i, n := range h.pages[number] {
			rank -= n
			if rank < 0 {
				value := valueOf(number<<pageBits + uint64(i))
				return min(max(value, h.least), h.most)
			}
		}
	}
	return h.most
}

// replace returns a copy in which some of the values give way to as many others. It has no standard deviation.
func (h *Histogram) replace(some, others *Histogram) *Histogram {
	result := &Histogram{
		pages: map[uint64]*page{},
		count: h.count,
		mean:  h.mean + (others.mean-some.mean)*float64(some.count)/float64(h.count),
		least: math.Inf(1),
	}
	result.addCounts(h, 1)
	result.addCounts(some, -1)
	result.addCounts(others, 1)
	for number, p := range result.pages {
		for i, n := range p {
			if n > 0 {
				value := valueOf(number<<pageBits + uint64(i))
				result.least = min(result.least, value)
				result.most = max(result.most, value)
			}
		}
	}
	return result
}

func (h *Histogram) addCounts(other *Histogram, times int64) {
	for number, p := range other.pages {
		if h.pages[number] == nil {
			h.pages[number] = new(page)
		}
		sum := h.pages[number]
		for i, n := range p {
			sum[i] += times * n
		}
	}
}

// A Summary describes a distribution. A metric with no samples has none: it is null, never 0.
type Summary struct {
	Count int64   `json:"count"`
	Mean  float64 `json:"mean"`
	SD    float64 `json:"sd"`
	Min   float64 `json:"min"`
	P50   float64 `json:"p50"`
	P90   float64 `json:"p90"`
	P95   float64 `json:"p95"`
	P99   float64 `json:"p99"`
	Max   float64 `json:"max"`
}

// Summary returns nil if there are no values.
func (h *Histogram) Summary() *Summary { return h.summary(1) }

// summary divides each value by unit. It returns nil if there are none.
func (h *Histogram) summary(unit float64) *Summary {
	if h.count == 0 {
		return nil
	}
	inUnits := func(v float64) float64 { return round(v / unit) }
	return &Summary{
		Count: h.count,
		Mean:  inUnits(h.mean),
		SD:    inUnits(math.Sqrt(h.m2 / float64(h.count))),
		Min:   inUnits(h.least),
		P50:   inUnits(h.Percentile(50)),
		P90:   inUnits(h.Percentile(90)),
		P95:   inUnits(h.Percentile(95)),
		P99:   inUnits(h.Percentile(99)),
		Max:   inUnits(h.most),
	}
}

// meanOrNil returns nil if there are no values.
func (h *Histogram) meanOrNil() *float64 {
	if h.count == 0 {
		return nil
	}
	return new(round(h.mean))
}

// round drops the digits that are only the noise of floating point.
func round(v float64) float64 { return math.Round(v*1e6) / 1e6 }
