package plan

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// GPUs is a number of GPUs, 0 where none was given, or AllGPUs.
type GPUs int

// AllGPUs stands for as many as are visible, until a run has counted them.
const AllGPUs GPUs = -1

func (g *GPUs) parse(n *yaml.Node) error {
	v := number(n.Value)
	switch {
	case strings.EqualFold(n.Value, "all"):
		*g = AllGPUs
	case wholeWithin(v, 1, 4096):
		*g = GPUs(v)
	default:
		return fmt.Errorf("%q is not a number of GPUs, or all", n.Value)
	}
	return nil
}

func (g *GPUs) plain() any {
	if *g == AllGPUs {
		return "all"
	}
	return int(*g)
}

func (*GPUs) kind() string   { return "gpus" }
func (*GPUs) schema() schema { return anyOf(countSchema(), schema{"const": "all"}) }

// Copies is a number of servers, or 0 where none was given. Until a run has counted the GPUs,
// -n stands for "max n": as many as they have room for, up to n.
type Copies int

const (
	mostCopies = 4096
	// mostGPUs is the most that one machine is taken to have.
	mostGPUs = 72
)

func (c *Copies) parse(n *yaml.Node) error {
	text, isMax := strings.CutPrefix(strings.ToLower(n.Value), "max")
	v := number(strings.TrimSpace(text))
	if isMax && text == "" {
		v = mostCopies
	}
	if !wholeWithin(v, 1, mostCopies) {
		return fmt.Errorf("%q is not a number of servers, max, or such as 'max 4'", n.Value)
	}
	if isMax {
		v = -v
	}
	*c = Copies(v)
	return nil
}

func (c *Copies) plain() any {
	switch {
	case *c == -mostCopies:
		return "max"
	case *c < 0:
		return fmt.Sprint("max ", int(-*c))
	}
	return int(*c)
}

func (*Copies) kind() string   { return "copies" }
func (*Copies) schema() schema { return anyOf(countSchema(), matching("^max( [1-9][0-9]*)?$")) }

// A Footprint is the settings of a server that may depend on how many GPUs are visible.
type Footprint struct {
	TensorParallel GPUs
	Copies         Copies
}

// Footprint returns the server's footprint as the plan gives it.
func (s Server) Footprint() Footprint { return Footprint{s.TensorParallel, s.Copies} }

// Among turns "all" and "max" into numbers, for that many GPUs.
func (f Footprint) Among(visible int) Footprint {
	if f.TensorParallel == AllGPUs {
		f.TensorParallel = GPUs(visible)
	}
	if f.Copies < 0 {
		f.Copies = min(-f.Copies, Copies(visible/f.Each()))
	}
	return f
}

// Each returns how many GPUs a copy has.
func (f Footprint) Each() int { return max(1, int(f.TensorParallel)) }

// excludedFootprints returns the footprints that the cell may turn out to have, and that exclude lists.
func (p parsed) excludedFootprints(cell Cell) []Footprint {
	given := cell.Server.Footprint()
	var excluded []Footprint
	for visible := 1; visible <= mostGPUs; visible++ {
		settled := given.Among(visible)
		if settled == given {
			break // It does not depend on the GPUs.
		}
		cell.Server.TensorParallel = settled.TensorParallel
		cell.Server.Copies = settled.Copies
		if p.excludes(cell) {
			excluded = append(excluded, settled)
		}
	}
	return excluded
}
