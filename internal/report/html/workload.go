package html

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
)

// A workload is the cells that do the same work, and so may share a chart.
// Its parts name a cell by its index among the page's.
type workload struct {
	Key  string `json:"key"`
	Name string `json:"name"`
	// Invalid counts the cells that are left out.
	Invalid int      `json:"invalid"`
	Series  []series `json:"series,omitzero"`
	// Joined says that the cells of a series differ only in their load, so that a line may join them.
	Joined bool `json:"joined"`
	// Latencies set each latency against throughput. The first is shown until the reader chooses another.
	Latencies []plot     `json:"latencies,omitzero"`
	PerUser   *plot      `json:"per_user,omitzero"`
	Hosts     []hostCost `json:"hosts,omitzero"`
}

// A series is the cells of one colour and shape.
type series struct {
	Name  string `json:"name"`
	Cells []int  `json:"cells"`
}

// A hostCost is a host's price, and its best cell if it has one.
type hostCost struct {
	Name  string `json:"name"`
	Price string `json:"price"`
	Best  *int   `json:"best,omitzero"`
	// USD is what 1,000 requests cost in that cell.
	USD *float64 `json:"usd,omitzero"`
}

// maxSeries is the number of colours that stay apart for colour-blind readers.
const maxSeries = 7

var loadParams = []string{
	"rate", "concurrency", "speed", "stages", "rate_series", "requests", "duration", "warmup", "probe",
}

func workloads(r *results.Results, p *page) []workload {
	var indexes []int
	var params []plan.Params
	for i, c := range r.Cells {
		indexes = append(indexes, i)
		params = append(params, report.Workload(c.Params))
	}
	varying := plan.Varying(params)

	var all []workload
	for _, members := range partition(indexes, func(i int) string { return params[i].ID() }) {
		usable := slices.DeleteFunc(slices.Clone(members), func(i int) bool {
			return r.Cells[i].Verdict == measure.Invalid || r.Cells[i].Throughput.Requests == nil
		})
		own := params[members[0]]
		w := workload{
			Key:     own.ID(),
			Name:    cmp.Or(own.Describe(varying), "default"),
			Invalid: len(members) - len(usable),
		}
		w.addSeries(r.Cells, usable)
		w.addPlots(r.Cells, p, usable)
		w.addHosts(r, members)
		all = append(all, w)
	}
	return all
}

// partition groups cells by a key, in the order of the groups' first members.
func partition(cells []int, key func(int) string) [][]int {
	var groups [][]int
	index := map[string]int{}
	for _, i := range cells {
		k := key(i)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], i)
	}
	return groups
}

// addSeries makes a series of each set-up, in order of load.
// Where that gives too many, cells that differ only in the last parameters share a series.
func (w *workload) addSeries(cells []results.Cell, members []int) {
	var params []plan.Params
	for _, i := range members {
		params = append(params, cells[i].Params)
	}
	names := slices.DeleteFunc(plan.Varying(params), func(name string) bool {
		return slices.Contains(loadParams, name)
	})
	describe := func(i int) string { return cells[i].Params.Describe(names) }
	w.Joined = true
	for len(partition(members, describe)) > maxSeries {
		names = names[:len(names)-1]
		w.Joined = false
	}
	for _, group := range partition(members, describe) {
		slices.SortStableFunc(group, func(a, b int) int { return compareLoads(cells[a].Params, cells[b].Params) })
		w.Series = append(w.Series, series{Name: cmp.Or(describe(group[0]), "Cells"), Cells: group})
	}
}

// compareLoads goes by rate, and then by concurrency.
func compareLoads(a, b plan.Params) int {
	by := func(name string) int {
		// A load that a cell does not have counts as 0.
		loadA, _ := strconv.ParseFloat(a.Text(name), 64)
		loadB, _ := strconv.ParseFloat(b.Text(name), 64)
		return cmp.Compare(loadA, loadB)
	}
	return cmp.Or(by("rate"), by("concurrency"))
}

// addHosts finds each host's best cell, in the way that the report's answer finds the best of all.
func (w *workload) addHosts(r *results.Results, members []int) {
	judged := slices.ContainsFunc(members, func(i int) bool { return r.Cells[i].SLO != nil })
	for _, group := range partition(members, func(i int) string { return r.Cells[i].Host }) {
		first := &r.Cells[group[0]]
		host := hostCost{Name: first.Host, Price: price(first)}
		best, found := bestOf(r, group)
		c := &r.Cells[best]
		// Where other hosts were held against an SLO, a cell that was not is no match for theirs.
		if found && (!judged || c.SLO != nil) {
			host.Best = &best
			host.Price = price(c)
			host.USD = c.Cost.Ranked()
		}
		w.Hosts = append(w.Hosts, host)
	}
}

// bestOf returns the cell that would be the answer if the run had only those cells, which are of one workload.
func bestOf(r *results.Results, cells []int) (best int, found bool) {
	part := results.Results{Searches: r.Searches}
	for _, i := range cells {
		part.Cells = append(part.Cells, r.Cells[i])
	}
	for _, a := range report.Answers(&part) {
		for j := range part.Cells {
			if a.Best == &part.Cells[j] {
				return cells[j], true
			}
		}
	}
	return 0, false
}
