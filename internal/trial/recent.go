package trial

import (
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// The recent requests are those that ended within recentSpan of the latest, but no fewer and no more than these.
const (
	recentSpan   = 10 * time.Second
	fewestRecent = 20
	mostRecent   = 1000
	recentGaps   = 8192
)

// A Reading is one statistic of the recent requests.
type Reading struct {
	Name  string  // as a limit's, such as ttft_p99 or chat/ttft_p99
	Value float64 // in milliseconds, or a ratio
	Limit float64 // 0 where the SLO has none
}

// Over reports whether the reading breaks its limit.
func (r Reading) Over() bool { return r.Limit > 0 && r.Value > r.Limit }

// A gauge says how to take one reading. Without a class it covers all requests.
type gauge struct {
	metric.Limit
	class string
}

// recent keeps the latencies of the latest successful requests.
type recent struct {
	gauges   []gauge
	openLoop bool
	requests ring[recentRequest]
	// gaps has the classes that have a limit on ITL, which is a statistic of chunks and not of requests.
	gaps map[string]*ring[float64]
}

type recentRequest struct {
	end    record.Micros
	class  string
	sample metric.Sample
}

func newRecent(spec measure.Spec) recent {
	r := recent{openLoop: spec.Load.OpenLoop, gaps: map[string]*ring[float64]{}}
	usual := []string{"e2e_p50", "e2e_p99"}
	if spec.Protocol.Stream && spec.Protocol.Generates {
		usual = []string{"ttft_p50", "ttft_p99", "tpot_p50"}
	}
	for _, name := range usual {
		limit, _ := metric.NewLimit(name, 0) // These names are known.
		r.follow("", limit)
	}
	if spec.SLO == nil {
		return r
	}
	if !spec.SLO.OnlyClasses {
		r.follow("", spec.SLO.Limits...)
	}
	for _, class := range slices.Sorted(maps.Keys(spec.SLO.Classes)) {
		r.follow(class, spec.SLO.Classes[class].Limits...)
	}
	return r
}

func (r *recent) follow(class string, limits ...metric.Limit) {
	for _, limit := range limits {
		same := func(g gauge) bool { return g.class == class && g.Name == limit.Name }
		if i := slices.IndexFunc(r.gauges, same); i >= 0 {
			r.gauges[i].Limit = limit
		} else {
			r.gauges = append(r.gauges, gauge{limit, class})
		}
		if limit.Latency == metric.ITL {
			r.gaps[class] = new(ring[float64])
		}
	}
}

func (r *recent) add(rec *record.Record, sample metric.Sample) {
	r.requests.add(recentRequest{rec.End, rec.MixClass, sample}, mostRecent)
	for class, gaps := range r.gaps {
		if class != "" && class != rec.MixClass {
			continue
		}
		for _, gap := range rec.Gaps {
			gaps.add(float64(gap), recentGaps)
		}
	}
}

func (r *recent) clone() recent {
	copied := recent{gauges: r.gauges, openLoop: r.openLoop, gaps: map[string]*ring[float64]{}}
	copied.requests.items = r.requests.inOrder()
	for class, gaps := range r.gaps {
		copied.gaps[class] = &ring[float64]{items: gaps.inOrder()}
	}
	return copied
}

// readings leaves out a statistic that no recent request has. It may be called only on a clone.
func (r *recent) readings() []Reading {
	var readings []Reading
	for _, g := range r.gauges {
		values := r.values(g)
		if len(values) == 0 {
			continue
		}
		slices.Sort(values)
		micros := stat.Quantile(g.Percentile/100, stat.Empirical, values, nil)
		if g.Mean {
			micros = stat.Mean(values, nil)
		}
		name := g.Name
		if g.class != "" {
			name = g.class + "/" + name
		}
		readings = append(readings, Reading{Name: name, Value: micros / 1e3, Limit: g.Ratio()})
	}
	return readings
}

func (r *recent) values(g gauge) []float64 {
	if g.Latency == metric.ITL {
		return r.gaps[g.class].items
	}
	latency := g.Latency
	if r.openLoop {
		latency = latency.FromDue() // as the SLO is judged
	}
	requests := r.requests.items
	var values []float64
	for _, request := range slices.Backward(requests) {
		age := duration(requests[len(requests)-1].end - request.end)
		if age > recentSpan && len(values) >= fewestRecent {
			break
		}
		value := request.sample[latency]
		if (g.class == "" || g.class == request.class) && !math.IsNaN(value) && !math.IsInf(value, 0) {
			values = append(values, value)
		}
	}
	return values
}

// A ring keeps the latest items that it was given.
type ring[T any] struct {
	items  []T
	oldest int
}

func (r *ring[T]) add(item T, most int) {
	if len(r.items) < most {
		r.items = append(r.items, item)
		return
	}
	r.items[r.oldest] = item
	r.oldest = (r.oldest + 1) % most
}

func (r *ring[T]) inOrder() []T { return slices.Concat(r.items[r.oldest:], r.items[:r.oldest]) }
