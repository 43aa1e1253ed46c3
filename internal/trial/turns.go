package trial

import (
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
)

// rivalsOf groups the trials, by their places in the list, that send the same work and differ only in their server or
// their host. Those are the likeliest to be compared, so they take their turns next to each other.
func rivalsOf(trials []Trial) [][]int {
	var groups [][]int
	groupOf := map[string]int{}
	for i, t := range trials {
		c := t.Cell
		work := plan.Cell{Workload: c.Workload, Mix: c.Mix, Load: c.Load, Seed: c.Seed}.Params().ID()
		if _, known := groupOf[work]; !known {
			groupOf[work] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[work]] = append(groups[groupOf[work]], i)
	}
	if len(groups) == len(trials) {
		return [][]int{slices.Concat(groups...)} // With one server, it is the kinds of work that are compared.
	}
	return groups
}

// turns returns the order of one round, in which each cell sends one repeat.
//
// Every second round is the one before it backwards, so a steady drift costs each cell the same: AB BA, or ABC CBA.
// The next two rounds begin one cell later, so that no cell is always the one in the middle, and a neighbour that
// keeps a regular beat does not always hit the same one: BA AB, or BCA ACB.
func turns(groups [][]int, round int) []int {
	var order []int
	for i, group := range groups {
		group = rotated(group, round/2)
		if i%2 == 1 {
			slices.Reverse(group) // The server that ended the last group begins this one, which saves a restart.
		}
		order = append(order, group...)
	}
	if round%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

// Turns returns the order of one round for that many rivals, which are numbered from 0.
func Turns(rivals, round int) []int {
	group := make([]int, rivals)
	for i := range group {
		group[i] = i
	}
	return turns([][]int{group}, round)
}

func rotated(list []int, by int) []int {
	by %= len(list)
	return slices.Concat(list[by:], list[:by])
}
