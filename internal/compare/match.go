package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// What --ignore takes beside the keys of a cell.
const (
	ignoreHardware = "hardware"
	ignoreLengths  = "lengths"
)

// A measurement is a cell, and the run that it is from.
type measurement struct {
	*results.Cell
	run   archive.Run
	class string // set where the cell is one class of a mix
}

func last(all []measurement) measurement { return all[len(all)-1] }

// A side is the base or the new runs.
type side struct {
	// cells has each cell's measurements, the oldest first, by its matchID.
	cells map[string][]measurement
	// current are the cells of the runs that no later one replaces, in their order.
	current []string
}

// align names both sides' files by their contents. The new side's keep the names that they have.
func align(base, next []archive.Run) (alignedBase, alignedNext []archive.Run) {
	all := archive.Align(slices.Concat(base, next))
	return all[:len(base)], all[len(base):]
}

// sideOf leaves out the probes of searches.
func (o Options) sideOf(runs []archive.Run) (side, error) {
	s := side{cells: map[string][]measurement{}}
	for _, r := range runs {
		names := map[string]string{}
		matchID := o.matcher(r)
		for i := range r.Cells {
			c := &r.Cells[i]
			if c.IsProbe() {
				continue
			}
			id := matchID(c.ID, c.Params)
			if other, twice := names[id]; twice {
				return s, fmt.Errorf("with --ignore, the cells %q and %q of %s cannot be told apart",
					other, c.Name, r.Path)
			}
			names[id] = c.Name
			s.cells[id] = append(s.cells[id], measurement{Cell: c, run: r})
		}
	}
	listed := map[string]bool{}
	for _, r := range archive.Current(runs) {
		matchID := o.matcher(r)
		for _, c := range r.Cells {
			id := matchID(c.ID, c.Params)
			if !c.IsProbe() && !listed[id] {
				listed[id] = true
				s.current = append(s.current, id)
			}
		}
	}
	return s, nil
}

// matcher returns what gives a run's cells and searches their matchIDs, which are the same for those that are to be
// compared with each other. A secret may change between runs, so it counts only where nothing else tells two apart.
func (o Options) matcher(r archive.Run) func(id string, p plan.Params) string {
	owners := map[string]string{}
	twins := map[string]bool{}
	note := func(id string, p plan.Params) {
		public := p.Public().ID()
		if other, taken := owners[public]; taken && other != id {
			twins[id] = true
			twins[other] = true
		}
		owners[public] = id
	}
	for _, c := range r.Cells {
		if !c.IsProbe() {
			note(c.ID, c.Params)
		}
	}
	for _, s := range r.Searches {
		note(s.ID, s.Params)
	}
	return func(id string, p plan.Params) string {
		if twins[id] {
			return id
		}
		return o.withoutIgnored(p).Public().ID()
	}
}

func (o Options) withoutIgnored(p plan.Params) plan.Params {
	p = maps.Clone(p)
	maps.DeleteFunc(p, func(name string, _ any) bool {
		return slices.ContainsFunc(o.Ignore, func(key string) bool { return covers(key, name) })
	})
	return p
}

// covers reports whether a key of --ignore names a parameter: as it is, as a flag, or by its group, such as args.
func covers(key, param string) bool {
	group, _, _ := strings.Cut(param, ".")
	return key == param || key == group || strings.ReplaceAll(key, "-", "_") == param
}

// checkIgnored refuses a name that is no key, since the cells that it was meant to match would stay apart.
func (o Options) checkIgnored(runs []archive.Run) error {
	for _, key := range o.Ignore {
		known := key == ignoreHardware || key == ignoreLengths ||
			plan.Lookup(strings.ReplaceAll(key, "-", "_")) != nil ||
			strings.Contains(key, ".") ||
			anyCellHas(runs, key)
		if !known {
			return fmt.Errorf("--ignore: no cell has a key %q; an engine's flag is written args.%s", key, key)
		}
	}
	return nil
}

func anyCellHas(runs []archive.Run, key string) bool {
	for _, r := range runs {
		for _, c := range r.Cells {
			for param := range c.Params {
				if covers(key, param) {
					return true
				}
			}
		}
	}
	return false
}

// nearestHint finds the one of the others that is most like the cell, and says what --ignore would match the two.
func (o Options) nearestHint(m measurement, others []measurement) string {
	var fewest []string
	var nearest measurement
	for _, other := range others[:min(len(others), 1000)] {
		differing := plan.Varying([]plan.Params{o.withoutIgnored(m.Params), o.withoutIgnored(other.Params)})
		if fewest == nil || len(differing) < len(fewest) {
			fewest = differing
			nearest = other
		}
	}
	if fewest == nil {
		return ""
	}
	differences := slices.Clone(fewest)
	for i, key := range fewest {
		was, is := m.Inputs[key], nearest.Inputs[key]
		if was != is && was != "" && is != "" {
			differences[i] = "the contents of its " + key
		}
	}
	return fmt.Sprintf("; its nearest differs in %s: to compare them, pass --ignore %s",
		strings.Join(differences, ", "), strings.Join(fewest, ","))
}

// whyUnlike says why a base's measurement cannot be held against the new one. It is empty if it can.
func (o Options) whyUnlike(base, next measurement) string {
	switch {
	case base.Verdict == measure.Invalid:
		return "it is invalid in the base"
	case hasWarning(base.Cell, "interrupted"):
		return "it was interrupted in the base"
	case base.run.Run.Simulated != next.run.Run.Simulated:
		return "only one side is simulated"
	}
	if why := hardwareChange(base, next); why != "" && !slices.Contains(o.Ignore, ignoreHardware) {
		return why + " (see --ignore hardware)"
	}
	if why := lengthChange(base, next); why != "" && !slices.Contains(o.Ignore, ignoreLengths) {
		return why + " (see --ignore lengths)"
	}
	return ""
}

func hasWarning(c *results.Cell, code string) bool {
	return slices.ContainsFunc(c.Warnings, func(w measure.Warning) bool { return w.Code == code })
}

// hardwareChange goes only by what is known of both hosts.
func hardwareChange(base, next measurement) string {
	for _, describe := range []func(results.Host) string{hardware, gpuName} {
		was := describe(base.run.Host(base.Cell))
		is := describe(next.run.Host(next.Cell))
		if was != is && was != "" && is != "" {
			return fmt.Sprintf("the hardware was %s, and is %s", was, is)
		}
	}
	return ""
}

func hardware(h results.Host) string {
	if h.CPUs == 0 {
		return "" // Another tool's file does not describe the whole host.
	}
	text := fmt.Sprintf("%d × %s", h.CPUs, cmp.Or(h.CPU, h.Arch))
	if len(h.GPUs) > 0 {
		text += fmt.Sprintf(" with %d × %s", len(h.GPUs), h.GPUs[0].Name)
	}
	return text
}

func gpuName(h results.Host) string {
	if len(h.GPUs) == 0 {
		return ""
	}
	return h.GPUs[0].Name
}

// lengthChange describes a change of over a tenth in the mean length of the prompts or the replies.
func lengthChange(base, next measurement) string {
	for _, tokens := range []struct {
		of         string
		base, next measure.Count
	}{
		{"prompts", base.Tokens.Input, next.Tokens.Input},
		{"replies", base.Tokens.Output, next.Tokens.Output},
	} {
		was := float64(tokens.base) / float64(base.Requests.OK)
		is := float64(tokens.next) / float64(next.Requests.OK)
		if min(tokens.base, tokens.next) > 0 && math.Abs(is/was-1) > 0.1 {
			return fmt.Sprintf("%s had %.0f tokens, and have %.0f", tokens.of, was, is)
		}
	}
	return ""
}
