package plan

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// GPUs is a number of them, 0 where none was given, or AllGPUs.
type GPUs int

// AllGPUs stands for as many as are visible, until a run finds out.
const AllGPUs GPUs = -1

func (g *GPUs) parse(n *yaml.Node) error {
	switch v := number(n.Value); {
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

// Copies is a number of servers, or 0 where none was given. Until a run finds out,
// -n stands for as many as the GPUs have room for, up to n.
type Copies int

const (
	mostCopies = 4096
	// mostGPUs is the most that one machine is taken to have.
	mostGPUs = 72
)

func (c *Copies) parse(n *yaml.Node) error {
	text, fitted := strings.CutPrefix(strings.ToLower(n.Value), "max")
	v := number(strings.TrimSpace(text))
	if fitted && text == "" {
		v = mostCopies
	}
	if !wholeWithin(v, 1, mostCopies) {
		return fmt.Errorf("%q is not a number of servers, max, or such as 'max 4'", n.Value)
	}
	if *c = Copies(v); fitted {
		*c = -*c
	}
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

// A Footprint is what the visible GPUs may decide of a server.
type Footprint struct {
	TensorParallel GPUs
	Copies         Copies
}

// Footprint returns the server's.
func (s Server) Footprint() Footprint { return Footprint{s.TensorParallel, s.Copies} }

// Among turns "all" and "max" into numbers, for that many GPUs.
func (s Footprint) Among(visible int) Footprint {
	if s.TensorParallel == AllGPUs {
		s.TensorParallel = GPUs(visible)
	}
	if s.Copies < 0 {
		s.Copies = min(-s.Copies, Copies(visible/s.Each()))
	}
	return s
}

// Each returns how many GPUs a copy has.
func (s Footprint) Each() int { return max(1, int(s.TensorParallel)) }

// excludedFootprints returns those that the cell may turn out to have, and that are excluded.
func (p parsed) excludedFootprints(cell Cell) (sizes []Footprint) {
	open := cell.Server.Footprint()
	for visible := 1; visible <= mostGPUs && open.Among(visible) != open; visible++ {
		size := open.Among(visible)
		if cell.Server.TensorParallel, cell.Server.Copies = size.TensorParallel, size.Copies; p.excludes(cell) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}
