package html

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
)

// A plot sets one figure against another.
type plot struct {
	X string `json:"x"`
	Y string `json:"y"`
	// Title is that of the Y axis.
	Title string `json:"title"`
	// Front is the cells on the Pareto front, from left to right.
	Front  []int     `json:"front"`
	Limits []float64 `json:"limits,omitzero"`
}

// preferred are the latencies to show first where there is no SLO.
// Those from the due time lead, since they also show a queue in the client.
var preferred = []string{
	results.LatencyName(metric.TTFAFromDue, results.P99),
	results.LatencyName(metric.TTFA, results.P99),
	results.LatencyName(metric.TTFTFromDue, results.P99),
	results.LatencyName(metric.TTFT, results.P99),
	results.LatencyName(metric.E2EFromDue, results.P99),
	results.LatencyName(metric.E2E, results.P99),
}

// addPlots sets each latency, and the speed per user, against throughput: in items, sound or tokens if
// every cell has them.
func (w *workload) addPlots(cells []results.Cell, p *page, members []int) {
	x := results.RequestRate
	for _, rate := range []string{results.OutputRate, results.AudioRate, results.ItemRate} {
		if !slices.ContainsFunc(members, func(i int) bool { return p.Cells[i].Values[rate] == 0 }) {
			x = rate
		}
	}
	ranks := map[string]int{}
	for _, f := range p.Figures {
		plotted := p.cellsWith(f.Name, members)
		if len(plotted) == 0 {
			continue
		}
		switch {
		case f.Name == userRate:
			w.PerUser = new(p.newPlot(x, f, plotted))
		case f.Unit == "ms", f.Unit == metric.RTF.Unit() && f.Name != results.RequestRTFx:
			latency := p.newPlot(x, f, plotted)
			if f.limit != nil {
				latency.addLimits(cells, plotted, *f.limit)
			}
			w.Latencies = append(w.Latencies, latency)
			ranks[f.Name] = latencyRank(f, len(plotted) == len(members))
		}
	}
	slices.SortStableFunc(w.Latencies, func(a, b plot) int { return ranks[a.Y] - ranks[b.Y] })
}

// latencyRank puts what an SLO limits first, then the preferred latencies that every cell has, and then the rest.
func latencyRank(f figure, inEveryCell bool) int {
	if f.limit != nil {
		return -1
	}
	if i := slices.Index(preferred, f.Name); i >= 0 && inEveryCell {
		return i
	}
	return len(preferred)
}

// cellsWith returns those of the cells that have the figure.
func (p *page) cellsWith(name string, cells []int) []int {
	return slices.DeleteFunc(slices.Clone(cells), func(i int) bool {
		_, has := p.Cells[i].Values[name]
		return !has
	})
}

func (p *page) newPlot(x string, y figure, cells []int) plot {
	gainAndLoss := func(i int) (float64, float64) {
		values := p.Cells[i].Values
		if y.Name == userRate { // More of it is better, unlike a latency.
			return values[x], -values[y.Name]
		}
		return values[x], values[y.Name]
	}
	return plot{X: x, Y: y.Name, Title: y.Title, Front: paretoFront(cells, gainAndLoss)}
}

// addLimits adds each line that the cells were held against, since a plan's documents may have SLOs of their own.
// The title then says whether the latency was judged from the due time.
func (p *plot) addLimits(cells []results.Cell, plotted []int, limit metric.Limit) {
	openLoops := 0
	for _, i := range plotted {
		if at := cells[i].Limit(limit.Name).Limit; !slices.Contains(p.Limits, at) {
			p.Limits = append(p.Limits, at)
		}
		if cells[i].E2EFromDue != nil {
			openLoops++
		}
	}
	if openLoops == 0 || limit.Latency.FromDue() == limit.Latency {
		return
	}
	if openLoops == len(plotted) {
		p.Title += " from due"
	} else {
		p.Title += ", from due in open loops"
	}
}

// paretoFront returns the cells that no other beats, the least gain first.
// One cell beats another if it has as much gain and as little loss, and is better in one of them.
func paretoFront(cells []int, of func(int) (gain, loss float64)) []int {
	mostGainFirst := slices.SortedStableFunc(slices.Values(cells), func(a, b int) int {
		gainA, lossA := of(a)
		gainB, lossB := of(b)
		return cmp.Or(cmp.Compare(gainB, gainA), cmp.Compare(lossA, lossB))
	})
	var front []int
	var lastGain, lastLoss float64
	for _, i := range mostGainFirst {
		gain, loss := of(i)
		tied := gain == lastGain && loss == lastLoss
		if front == nil || loss < lastLoss || tied {
			front = append(front, i)
			lastGain, lastLoss = gain, loss
		}
	}
	slices.Reverse(front)
	return front
}
