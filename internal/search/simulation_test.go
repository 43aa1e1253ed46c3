package search

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
)

// meanService is how long a simulated request holds its slot, in seconds. Its first token comes as it leaves.
const meanService = 0.1

// A shape is a simulated server, and the search that is run on it.
type shape struct {
	slots int
	// sigma is that of the logarithm of the service time: 0 is fixed, and 1 is long-tailed.
	sigma    float64
	limit    string
	duration time.Duration
	key      string
}

func (s shape) cell(seed int) plan.Cell {
	var limit metric.Limit
	if err := limit.UnmarshalText([]byte(s.limit)); err != nil {
		panic(err)
	}
	cell := plan.Default()
	cell.Seed = seed
	cell.SLO.Limits = []metric.Limit{limit}
	cell.Load.Search = s.key
	cell.Load.Duration = s.duration
	if s.key == "rate" {
		cell.Load.Rate = 1
	} else {
		cell.Load.Concurrency = 1
	}
	return cell
}

// moments is a heap of the times at which slots, or clients, fall free.
type moments []float64

func (m moments) Len() int           { return len(m) }
func (m moments) Less(i, j int) bool { return m[i] < m[j] }
func (m moments) Swap(i, j int)      { m[i], m[j] = m[j], m[i] }
func (m moments) Push(any)           {}
func (m moments) Pop() any           { return nil }

// A station serves requests first come, first served.
type station struct {
	free  moments
	sigma float64
	rng   *rand.Rand
}

func (s shape) station(seed uint64) *station {
	return &station{free: make(moments, s.slots), sigma: s.sigma, rng: rand.New(rand.NewPCG(seed, 1))}
}

// serve returns when a request that arrives then ends.
func (s *station) serve(arrival float64) float64 {
	service := meanService * math.Exp(s.sigma*s.rng.NormFloat64()-s.sigma*s.sigma/2)
	end := max(arrival, s.free[0]) + service
	s.free[0] = end
	heap.Fix(&s.free, 0)
	return end
}

// offer sends a load until sent, which is told each request's arrival and end, reports false.
func (s shape) offer(load float64, seed uint64, sent func(due, end float64) bool) {
	server := s.station(seed)
	if s.key == "rate" {
		next := pace.Arrivals{Rate: load, Burstiness: 1, Seed: seed}.Schedule()
		for {
			due := next().Seconds()
			if !sent(due, server.serve(due)) {
				return
			}
		}
	}
	clients := make(moments, int(load))
	for {
		due := clients[0]
		end := server.serve(due)
		clients[0] = end
		heap.Fix(&clients, 0)
		if !sent(due, end) {
			return
		}
	}
}

// holds reports whether a load keeps the limit over so many requests. It uses neither measure nor the search.
func (s shape) holds(load float64, requests int) bool {
	limit := s.cell(0).SLO.Limits[0]
	var count, late, sum float64
	s.offer(load, 1, func(due, end float64) bool {
		count++
		sum += end - due
		if end-due > limit.Max.Seconds()+1e-7 {
			late++
		}
		return count < float64(requests)
	})
	if limit.Mean {
		return sum/count <= limit.Max.Seconds()
	}
	return late/count <= 1-limit.Percentile/100
}

// truth finds the capacity by bisection, over runs of so many requests.
func (s shape) truth(requests int) float64 {
	low, high := 0.0, float64(s.slots)/meanService
	if s.key != "rate" {
		high = float64(64 * s.slots)
	}
	for range 13 {
		middle := (low + high) / 2
		if s.key != "rate" {
			middle = max(1, math.Floor(middle))
		}
		if s.holds(middle, requests) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// A simulation is a Prober. Each probe starts on an idle server, warms it up as a real one does, and is measured by
// the real meter.
type simulation struct {
	shape
	// first makes it probe as release 0c73809 did: always on the same arrivals, and always to the end.
	first   bool
	seconds float64 // of load, with the warm-ups and the drains
	probes  []results.Cell
}

func (*simulation) Gone(context.Context, plan.Cell) bool { return false }

func (s *simulation) Probe(_ context.Context, cell plan.Cell) (results.Cell, error) {
	spec := results.SpecOf(cell)
	meter := measure.New(spec)
	records, hopeless := s.send(cell, measure.NewLookout(spec, 0, 1))
	for _, r := range records {
		meter.Add(r)
	}
	meter.EndRepeat(record.Outcome{Hopeless: hopeless})
	s.seconds += float64(records[len(records)-1].End) / 1e6
	result := results.Cell{Name: cell.Name, Params: cell.Params(), ID: cell.Params().ID(), Result: meter.Result()}
	s.probes = append(s.probes, result)
	return result, nil
}

// send returns a probe's records in the order that they ended, and whether the lookout ended it early.
func (s *simulation) send(cell plan.Cell, lookout *measure.Lookout) ([]*record.Record, bool) {
	seed := pace.Seed(cell.Seed, cell.Probe, 0, false)
	if s.first {
		seed = pace.Seed(cell.Seed, 0, 0, false)
	}
	micros := func(t float64) record.Micros { return record.Micros(math.Round(t * 1e6)) }
	var records []*record.Record
	var began float64
	warmups := cell.Load.Warm().Requests
	s.offer(cmp.Or(float64(cell.Load.Rate), float64(cell.Load.Concurrency)), seed, func(due, end float64) bool {
		if len(records) <= warmups {
			began = due
		}
		if due-began >= cell.Load.Duration.Seconds() {
			return false
		}
		r := &record.Record{Due: micros(due), Sent: micros(due), First: micros(end), End: micros(end), Output: 1}
		r.Warmup = len(records) < warmups
		records = append(records, r)
		return true
	})
	lastDue := records[len(records)-1].Due
	slices.SortFunc(records, func(a, b *record.Record) int { return cmp.Compare(a.End, b.End) })
	for _, r := range records {
		if !s.first && lookout.Hopeless(r) && r.End < lastDue {
			return slices.DeleteFunc(records, func(later *record.Record) bool { return later.Due > r.End }), true
		}
	}
	return records, false
}

// bisect is the search of release 0c73809, to compare with: it takes each probe at its word, halves the bracket to
// 5%, and has the answer pass twice.
func bisect(cell plan.Cell, sim *simulation) float64 {
	p := newPlanner(cell.Load)
	var b bracket
	var saturated float64
	round := func(load float64) float64 { return p.round(load, math.Round) }
	for load := p.start; ; {
		probe, _ := sim.Probe(context.Background(), probeAt(cell, step{load: load, length: 1}, len(sim.probes)+1))
		b.add(load, met(&probe))
		if probe.HasWarning("queue_growing") {
			saturated = max(saturated, round(*probe.Throughput.Requests))
			if probe.Steady != nil {
				saturated = max(saturated, round(*probe.Steady.Requests))
			}
		}
		low, high := b.low(), b.high()
		if saturated > low {
			high = min(high, saturated)
		}
		load = 0
		switch {
		case math.IsInf(high, 1):
			load = round(low * stride)
		case high == saturated && !slices.Contains(b.missed, high) && low < round(high*0.85):
			load = round(high * 0.85)
		case low == 0 && high > p.least:
			load = max(round(high/stride), p.least/stride)
		case high > low*(1+precision) && low > 0:
			load = round(math.Sqrt(low * high))
		}
		if low < load && load < high && len(sim.probes) < 24 {
			continue
		}
		if low == 0 || b.passes(low) >= 2 {
			return low
		}
		load = low
	}
}
