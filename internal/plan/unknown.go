package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// tuneFlags bound a tuning, and are easily taken for keys.
var tuneFlags = []string{"max_starts", "budget"}

// unknown names the place where the word belongs, or else a word like it that may stand there.
func (r reader) unknown(word *yaml.Node, allowed keySet, reserved []string) *parseError {
	known := slices.Clone(reserved)
	for _, k := range allowed {
		known = append(known, k.word())
	}
	normalized := strings.ReplaceAll(strings.ToLower(word.Value), "-", "_")
	start := fmt.Sprintf("%.100s", normalized) // The distance takes time in proportion to the length.
	distance := func(to string) int { return levenshtein.ComputeDistance(start, to) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })

	elsewhere := r.keys.spelt(normalized)
	outside := Keys.spelt(normalized) // It differs only in an item of a list, such as a class.
	switch {
	case distance(nearest) <= 1:
	case elsewhere != nil:
		return errorAtNode(word, "unknown key %q here: it belongs %s", word.Value, elsewhere.whereInPlan())
	case outside != nil:
		return errorAtNode(word, "unknown key %q here: it is set for the whole cell, %s",
			word.Value, outside.whereInPlan())
	case slices.Contains(tuneFlags, normalized):
		return errorAtNode(word, "unknown key %q: give it to 'inferbench tune' as the flag --%s",
			word.Value, strings.ReplaceAll(normalized, "_", "-"))
	case 2*distance(nearest) > max(len(start), len(nearest)):
		return errorAtNode(word, "unknown key %.100q: 'inferbench plan --schema' lists the keys", word.Value)
	}
	return errorAtNode(word, "unknown key %.100q: did you mean %s?", word.Value, nearest)
}

func (k *Key) whereInPlan() string {
	if k.Section == "" && len(k.Path) <= 1 {
		return "at the top level"
	}
	return "in " + dotted(k.Section, k.groups())
}
