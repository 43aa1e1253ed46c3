package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/secret"
)

// Params are the values that make a cell what it is. Most keys are left out at
// their default, so that a key added later changes no cell's identity.
type Params map[string]any

// Params returns the cell's identity, in full.
func (c Cell) Params() Params {
	params := Keys.params(c.fields(), c.Moved)
	if c.Probe > 0 {
		params["probe"] = c.Probe
	} else {
		delete(params, c.Load.Search) // A search is the same whatever load it starts from.
	}
	if c.Load.Search != "" {
		params["slo"] = c.SLO.String()
	}
	return params
}

func (keys keySet) params(root reflect.Value, moved map[string]any) Params {
	params := Params{}
	for _, k := range keys {
		if k.has("setting") {
			continue
		}
		v, isDefault := k.plain(root, moved)
		shownAtDefault := k.has("shown") && v != ""
		if isDefault && !shownAtDefault {
			continue
		}
		if !k.isPerName() {
			params[k.Name] = v
			continue
		}
		for name, one := range v.(map[string]any) {
			params[k.Name+"."+name] = one
		}
	}
	return params
}

// ID returns the identity in short.
func (p Params) ID() string {
	sum := sha256.Sum256([]byte(Format(map[string]any(p))))
	return hex.EncodeToString(sum[:6])
}

// Text returns one parameter as a table shows it, with its default where it was left out.
func (p Params) Text(name string) string {
	if mix, ok := p[name]; ok && name == mixKey {
		return mixText(mix)
	}
	if v, ok := p[name]; ok {
		return Format(v)
	}
	shapesRate := slices.Contains([]string{"arrival", "burstiness", "ramp"}, name)
	if shapesRate && p["rate"] == nil && p["stages"] == nil && p["rate_series"] == nil {
		return "" // Its default does not apply either.
	}
	if k := Lookup(name); k != nil {
		return k.Default
	}
	return ""
}

// Format writes a parameter's value as a flag would give it.
func Format(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	text, _ := json.Marshal(v) // Parameters are made of what JSON has.
	return string(text)
}

// keyIndex returns the position in Keys of the part of a name before its first dot. Other names come last.
func keyIndex(name string) int {
	parent, _, _ := strings.Cut(name, ".")
	if i, known := keyIndexes[parent]; known {
		return i
	}
	return len(Keys)
}

// Names returns the parameters' names, in the order of the plan's keys.
func (p Params) Names() []string {
	names := slices.Sorted(maps.Keys(p))
	slices.SortStableFunc(names, func(a, b string) int { return keyIndex(a) - keyIndex(b) })
	return names
}

// Varying names the parameters that tell cells apart, or those of the load where none does.
func Varying(all []Params) []string {
	union := Params{}
	for _, p := range all {
		maps.Copy(union, p)
	}
	varying := slices.DeleteFunc(union.Names(), func(name string) bool {
		first := all[0].Text(name)
		return !slices.ContainsFunc(all, func(p Params) bool { return p.Text(name) != first })
	})
	if len(varying) > 0 {
		return varying
	}
	return slices.DeleteFunc(union.Names(), func(name string) bool {
		return !slices.Contains([]string{"concurrency", "rate", "stages", "rate_series", "trace", "search"}, name)
	})
}

// Distinct drops each cell that is the same as an earlier one, and names the rest.
func Distinct(cells []Cell) []Cell {
	var kept []Cell
	var params []Params
	seen := map[string]bool{}
	for _, c := range cells {
		p := c.Params()
		id := p.ID()
		if seen[id] {
			continue
		}
		seen[id] = true
		kept = append(kept, c)
		params = append(params, p)
	}
	nameCells(kept, params)
	return kept
}

// nameCells calls each cell by its title if no other has that, and otherwise by the parameters that tell it apart.
func nameCells(cells []Cell, params []Params) {
	titles := map[string]int{}
	for _, c := range cells {
		titles[c.Title]++
	}
	names := Varying(params)
	for i := range cells {
		c := &cells[i]
		if c.Title != "" && titles[c.Title] == 1 {
			c.Name = secret.Mask("", c.Title)
		} else {
			c.Name = cmp.Or(params[i].Describe(names), "default")
		}
	}
	// Cells that differ only in a secret would have one name.
	uses := map[string]int{}
	for _, c := range cells {
		uses[c.Name]++
	}
	for i := range cells {
		if c := &cells[i]; uses[c.Name] > 1 && strings.Contains(c.Name, secret.Masked) {
			c.Name += " id=" + params[i].ID()
		}
	}
}

// Describe writes those parameters that have a value, as in "model=m concurrency=8".
func (p Params) Describe(names []string) string {
	var parts []string
	for _, name := range names {
		text := p.Text(name)
		if public, secrets := masked(lastWord(name), p[name]); secrets != nil && name != mixKey {
			text = Format(public)
		}
		if text != "" {
			parts = append(parts, name+"="+text)
		}
	}
	return strings.Join(parts, " ")
}
