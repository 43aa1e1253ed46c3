package html

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
)

// A workload is the cells that do the same work, and so may share a chart. Cells are indexes into the page's.
type workload struct {
	Key  string `json:"key"`
	Name string `json:"name"`
	// Invalid counts the cells that are left out.
	Invalid int      `json:"invalid"`
	Series  []series `json:"series,omitzero"`
	// Joined says that the cells of a series differ only in their load, so that a line may join them.
	Joined bool `json:"joined"`
	// Latencies set each latency against throughput, the one to show first.
	Latencies []plot `json:"latencies,omitzero"`
	PerUser   *plot  `json:"per_user,omitzero"`
	// Cost names the figure that Hosts are ranked by.
	Cost  string     `json:"cost"`
	Hosts []hostCost `json:"hosts,omitzero"`
}

// A series is the cells of one colour and shape.
type series struct {
	Name  string `json:"name"`
	Cells []int  `json:"cells"`
}

// A plot sets one figure against another.
type plot struct {
	X string `json:"x"`
	Y string `json:"y"`
	// Title is that of the Y axis.
	Title  string    `json:"title"`
	Front  []int     `json:"front"`
	Limits []float64 `json:"limits,omitzero"`
}

// A hostCost is a host's best cell, if it has one.
type hostCost struct {
	Name  string `json:"name"`
	Price string `json:"price"`
	Best  *int   `json:"best,omitzero"`
}

// maxSeries is the number of colours that stay apart for colour-blind readers.
const maxSeries = 7

var loadParams = []string{"rate", "concurrency", "speed", "requests", "duration", "warmup", "probe"}

// partition groups cells by a key, in the order of their first members.
func partition(cells []int, key func(int) string) (groups [][]int) {
	index := map[string]int{}
	for _, i := range cells {
		k := key(i)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], i)
	}
	return groups
}

func workloads(r *results.Results, p *page) (all []workload) {
	indexes, params := make([]int, len(r.Cells)), make([]plan.Params, len(r.Cells))
	for i, c := range r.Cells {
		indexes[i], params[i] = i, report.Workload(c.Params)
	}
	names := plan.Varying(params)
	for _, cells := range partition(indexes, func(i int) string { return params[i].ID() }) {
		usable := slices.DeleteFunc(slices.Clone(cells), func(i int) bool {
			return r.Cells[i].Verdict == measure.Invalid || r.Cells[i].Throughput.Requests == nil
		})
		w := workload{Key: params[cells[0]].ID(), Name: cmp.Or(params[cells[0]].Describe(names), "default"), Invalid: len(cells) - len(usable)}
		w.Series, w.Joined = split(r.Cells, usable)
		w.addPlots(r.Cells, p, usable)
		w.addHosts(r, cells)
		all = append(all, w)
	}
	return all
}

// split makes a series of each set-up. Where there are too many, the last parameters are not told apart.
func split(cells []results.Cell, members []int) (all []series, joined bool) {
	var params []plan.Params
	for _, i := range members {
		params = append(params, cells[i].Params)
	}
	names := slices.DeleteFunc(plan.Varying(params), func(name string) bool { return slices.Contains(loadParams, name) })
	describe := func(i int) string { return cells[i].Params.Describe(names) }
	for joined = true; len(partition(members, describe)) > maxSeries; joined = false {
		names = names[:len(names)-1]
	}
	load := func(i int, name string) float64 {
		v, _ := strconv.ParseFloat(cells[i].Params.Text(name), 64) // 0 where there is none
		return v
	}
	for _, group := range partition(members, describe) {
		slices.SortStableFunc(group, func(a, b int) int {
			return cmp.Or(cmp.Compare(load(a, "rate"), load(b, "rate")), cmp.Compare(load(a, "concurrency"), load(b, "concurrency")))
		})
		all = append(all, series{cmp.Or(describe(group[0]), "Cells"), group})
	}
	return all, joined
}

// preferred are the latencies to show first where there is no SLO. Those from the due time show a queue in the client too.
var preferred = []string{
	results.LatencyName(metric.TTFTFromDue, results.P99),
	results.LatencyName(metric.TTFT, results.P99),
	results.LatencyName(metric.E2EFromDue, results.P99),
	results.LatencyName(metric.E2E, results.P99),
}

func (w *workload) addPlots(cells []results.Cell, p *page, members []int) {
	having := func(name string) []int {
		return slices.DeleteFunc(slices.Clone(members), func(i int) bool { _, ok := p.Cells[i].Values[name]; return !ok })
	}
	x := results.OutputRate
	if slices.ContainsFunc(members, func(i int) bool { return p.Cells[i].Values[results.OutputRate] == 0 }) {
		x = results.RequestRate
	}
	ranks := map[string]int{}
	for _, f := range p.Figures {
		plotted := having(f.Name)
		if len(plotted) == 0 || f.Unit != "ms" && f.Name != userRate {
			continue
		}
		sign := 1.0
		if f.Name == userRate {
			sign = -1
		}
		next := plot{X: x, Y: f.Name, Title: f.Title, Front: front(plotted, func(i int) (gain, loss float64) {
			return p.Cells[i].Values[x], sign * p.Cells[i].Values[f.Name]
		})}
		if f.limit != nil {
			next.addLimits(cells, plotted, *f.limit)
			ranks[f.Name] = -len(preferred) - 1
		} else if i := slices.Index(preferred, f.Name); i >= 0 && len(plotted) == len(members) {
			ranks[f.Name] = i - len(preferred)
		}
		if f.Name == userRate {
			w.PerUser = &next
		} else {
			w.Latencies = append(w.Latencies, next)
		}
	}
	slices.SortStableFunc(w.Latencies, func(a, b plot) int { return ranks[a.Y] - ranks[b.Y] })
}

// addLimits adds each line that the cells were held against: a plan's documents may have SLOs of their own.
func (p *plot) addLimits(cells []results.Cell, plotted []int, limit metric.Limit) {
	open := 0
	for _, i := range plotted {
		if at := cells[i].Limit(limit.Name).Limit; !slices.Contains(p.Limits, at) {
			p.Limits = append(p.Limits, at)
		}
		if cells[i].E2EFromDue != nil {
			open++
		}
	}
	switch {
	case open == 0 || limit.Latency.FromDue() == limit.Latency:
	case open == len(plotted):
		p.Title += " from due"
	default:
		p.Title += ", from due in open loops"
	}
}

// front returns the cells that no other beats: none has as much gain and as little loss, and is better in one. The least gain is first.
func front(cells []int, of func(int) (gain, loss float64)) (best []int) {
	var lastGain, least float64
	for _, i := range slices.SortedStableFunc(slices.Values(cells), func(a, b int) int {
		gainA, lossA := of(a)
		gainB, lossB := of(b)
		return cmp.Or(cmp.Compare(gainB, gainA), cmp.Compare(lossA, lossB))
	}) {
		if gain, loss := of(i); best == nil || loss < least || loss == least && gain == lastGain {
			best, lastGain, least = append(best, i), gain, loss
		}
	}
	slices.Reverse(best)
	return best
}

// addHosts asks of each host what the report's answer asks of them all.
func (w *workload) addHosts(r *results.Results, members []int) {
	judged := slices.ContainsFunc(members, func(i int) bool { return r.Cells[i].SLO != nil })
	w.Cost = outputCost
	for _, group := range partition(members, func(i int) string { return r.Cells[i].Host }) {
		own := results.Results{Searches: r.Searches}
		for _, i := range group {
			own.Cells = append(own.Cells, r.Cells[i])
		}
		host := hostCost{Name: own.Cells[0].Host, Price: price(&own.Cells[0])}
		for _, a := range report.Answers(&own) {
			for j, i := range group {
				if c := &own.Cells[j]; c == a.Best && (!judged || c.SLO != nil) {
					host.Best, host.Price = &i, price(c)
					if c.Cost.MillionOutput == nil && c.Cost.Thousand != nil {
						w.Cost = requestCost
					}
				}
			}
		}
		w.Hosts = append(w.Hosts, host)
	}
}
