package grade

import (
	"regexp"
	"slices"
	"strings"
)

var (
	emphasis = strings.NewReplacer("*", "", "`", "", "$", "", `\text{`, "", `\textbf{`, "")
	// onlyLetter matches a line such as "B", "(b)" or "B.".
	onlyLetter = regexp.MustCompile(`^[(\[]?([A-Za-z])[)\]]?[.:]?$`)
	// statedLetter matches "the answer is B" and its kin. A small letter must end its clause, or it is a word.
	statedLetter = regexp.MustCompile(`(?m)(?:(?i:\b(?:answer|correct (?:option|choice)))(?:\s+(?:is|would be))?` +
		`\s*:?\s*(?i:(?:option|choice)\s+)?|\\boxed\{)[(\[]?(?:([A-HJ-Z])\b|([a-zI])(?:[.)\]},]|\s*$))`)
	// optionNamed matches a statement such as "Answer A", which may only name an option in order to discuss it.
	optionNamed = regexp.MustCompile(`^(?i:answer)[ \t]+(?i:(?:option|choice)[ \t]+)?[(\[]?[A-Za-z]\b`)
	// leadingLetter matches the start of a line such as "B. Paris".
	leadingLetter = regexp.MustCompile(`(?m)^\s*\(?([A-Z])[.):]\s`)
	// looseLetter matches a capital that stands alone, and what follows it where it is a word of English.
	looseLetter = regexp.MustCompile(`\b(?:A is\b|[AI] \pL|I['’]|[A-Z]\b)`)
)

// chosenLetter returns the capital letter that a reply chooses, or nothing if it names none or several.
func chosenLetter(reply string) string {
	reply = strings.TrimSpace(emphasis.Replace(reply))
	if stated := statedLetter.FindAllStringSubmatch(reply, -1); stated != nil {
		return lastStated(stated)
	}
	lines := strings.Split(reply, "\n")
	for _, line := range []string{lines[len(lines)-1], lines[0]} {
		if match := onlyLetter.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			return strings.ToUpper(match[1])
		}
	}
	if leading := leadingLetter.FindAllStringSubmatch(reply, 2); len(leading) == 1 {
		return leading[0][1]
	}
	var letters []string
	for _, match := range looseLetter.FindAllString(reply, -1) {
		isLetter := len(match) == 1 || match == "A is"
		if isLetter && !slices.Contains(letters, match[:1]) {
			letters = append(letters, match[:1])
		}
	}
	if len(letters) != 1 {
		return ""
	}
	return letters[0]
}

// lastStated takes the matches of statedLetter. In "The answer is B. Answer A is wrong", it is B that is chosen.
func lastStated(matches [][]string) string {
	chosen := matches[len(matches)-1]
	for _, match := range matches {
		if !optionNamed.MatchString(match[0]) {
			chosen = match
		}
	}
	return strings.ToUpper(chosen[1] + chosen[2])
}
