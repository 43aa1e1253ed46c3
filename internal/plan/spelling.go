package plan

import (
	"regexp"
	"slices"
	"strings"
)

// leadsToKey are the words after which a plain word, such as "turns", names a key and is not mere English.
var leadsToKey = []string{"needs", "with", "for", "set", "use"}

// flagAndValue matches what is left of a key and its value, as in "turns: all", once the key is spelt as a flag.
var flagAndValue = regexp.MustCompile(`(--[a-z-]+): (\w+([,;]|$))`)

// spellAsFlags rewrites the keys that a problem names as their flags, for a user who gave flags.
// A key that has no flag stays as it is.
func spellAsFlags(problem string) string {
	words := strings.Split(problem, " ")
	keyMayFollow := false
	for i, word := range words {
		name := strings.TrimRight(word, ",;:")
		k := Lookup(name)
		isKey := k != nil && k.Flag != "" && (keyMayFollow || strings.ContainsAny(name, "_."))
		switch {
		case isKey:
			words[i] = "--" + k.Flag + word[len(name):]
			keyMayFollow = true // as in "engine, command or image"
		case word != "or" && word != "and":
			keyMayFollow = slices.Contains(leadsToKey, word)
		}
	}
	return flagAndValue.ReplaceAllString(strings.Join(words, " "), "$1 $2")
}
