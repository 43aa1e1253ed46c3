package archive

import (
	"fmt"
	"maps"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
)

// Align returns the runs with their input files named by what they held, so that cells have the same parameters
// just where they did the same work. Copies of a file all take the name that the last run gave it, and a file's
// earlier contents take a name of their own. The runs that were passed in, and every ID, stay as they are.
func Align(runs []Run) []Run {
	aligned := make([]Run, len(runs))
	var uses []*fileUse
	for i, r := range runs {
		own := *r.Results
		own.Cells = slices.Clone(own.Cells)
		own.Searches = slices.Clone(own.Searches)
		aligned[i] = r
		aligned[i].Results = &own
		for j := range own.Cells {
			c := &own.Cells[j]
			uses = append(uses, usesOf(i, &c.Params, &c.AlignedID, c.Inputs)...)
		}
		for j := range own.Searches {
			s := &own.Searches[j]
			uses = append(uses, usesOf(i, &s.Params, &s.AlignedID, s.Inputs)...)
		}
	}
	keepTwinsApart(uses)
	inferDigests(uses)
	rename(uses)
	return aligned
}

// A file is what one parameter calls it.
type file struct{ key, name string }

// contents are what one parameter's file held.
type contents struct{ key, digest string }

// A fileUse is one parameter of a cell or a search that may name a file.
type fileUse struct {
	file
	digest string // It is empty where the run stored none.
	run    int
	params *plan.Params
	id     *string
}

func (u *fileUse) contents() contents { return contents{u.key, u.digest} }

func usesOf(run int, params *plan.Params, id *string, digests map[string]string) []*fileUse {
	var uses []*fileUse
	for key, value := range *params {
		if k := plan.Lookup(key); k != nil && k.NamesInput() {
			uses = append(uses, &fileUse{file{key, plan.Format(value)}, digests[key], run, params, id})
		}
	}
	return uses
}

// keepTwinsApart makes the name part of the digest where one run has the same contents under two names.
// That run's cells could not be told apart otherwise.
func keepTwinsApart(uses []*fileUse) {
	type contentsInRun struct {
		contents
		run int
	}
	names := map[contentsInRun]string{}
	twins := map[contents]bool{}
	for _, u := range uses {
		at := contentsInRun{u.contents(), u.run}
		if other, seen := names[at]; seen && other != u.name && u.digest != "" {
			twins[u.contents()] = true
		}
		names[at] = u.name
	}
	for _, u := range uses {
		if twins[u.contents()] {
			u.digest += u.name
		}
	}
}

// inferDigests lets a run that stored no digests match by name. Its file is taken to have held what the next run
// found under that name, or else what the last one before it did.
func inferDigests(uses []*fileUse) {
	backward := slices.Clone(uses)
	slices.Reverse(backward)
	for _, order := range [][]*fileUse{backward, uses} {
		nearest := map[file]string{}
		for _, u := range order {
			if u.digest == "" {
				u.digest = nearest[u.file]
			}
			nearest[u.file] = u.digest
		}
	}
}

// rename gives each contents one name, and each name one contents.
func rename(uses []*fileUse) {
	values := map[contents]any{}
	taken := map[file]bool{}
	for _, u := range slices.Backward(uses) {
		if u.digest == "" {
			continue
		}
		value, named := values[u.contents()]
		if !named {
			value = (*u.params)[u.key]
			if taken[u.file] {
				value = fmt.Sprintf("%s (other contents, %.8s)", u.name, u.digest)
			}
			values[u.contents()] = value
			taken[u.file] = true
		}
		if plan.Format(value) != u.name {
			*u.params = maps.Clone(*u.params)
			(*u.params)[u.key] = value
			*u.id = u.params.ID()
		}
	}
}
