package plan

import "fmt"

// A keyError says which key of a cell is wrong, and why.
type keyError struct{ key, problem string }

func invalid(key, format string, args ...any) *keyError {
	return &keyError{key, fmt.Sprintf(format, args...)}
}

// resolve fills in the defaults that depend on other keys, and checks the keys against each other.
func (c *Cell) resolve() *keyError {
	steps := []func() *keyError{
		c.checkNames,
		c.resolveHost,
		c.resolveServer,
		c.resolveClasses,
		c.resolveStages,
		c.resolveMode,
		c.resolveWorkload,
		c.resolveLoad,
		c.checkSLO,
		c.checkQuality,
		c.checkInterleave,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cell) checkInterleave() *keyError {
	return c.check(
		onlyIf(c.Load.Search == "", "cannot go with a search, which chooses each probe from the last", "interleave"),
		onlyIf(c.Repeat > 1, "alternates the cells' repeats, so it needs several: add --repeat 12", "interleave"),
	)
}

// A rule says whether some keys may have anything but their default, and what to tell the user if they may not.
type rule struct {
	allowed bool
	problem string
	keys    []string
}

// onlyIf allows the keys only if the condition holds.
func onlyIf(condition bool, problem string, keys ...string) rule {
	return rule{allowed: condition, problem: problem, keys: keys}
}

// never allows none of the keys.
func never(problem string, keys ...string) rule { return rule{problem: problem, keys: keys} }

// check returns the problem of the first rule that the cell breaks.
func (c *Cell) check(rules ...rule) *keyError {
	for _, r := range rules {
		if r.allowed {
			continue
		}
		for _, name := range r.keys {
			if !Lookup(name).atDefault(c.fields()) {
				return &keyError{name, r.problem}
			}
		}
	}
	return nil
}
