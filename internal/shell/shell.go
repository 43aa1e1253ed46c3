// Package shell quotes words so that a POSIX shell reads them back unchanged.
package shell

import (
	"regexp"
	"strings"
)

var (
	// plainWord has no "=", since NAME=value at the start of a command is an assignment.
	plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)
	// plainArgument may have one, except at its start, where zsh expands it.
	plainArgument = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)
)

// Quote returns word as one word of a shell command. It adds quotes only to a word that may need them.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Join returns the command line that runs argv.
func Join(argv ...string) string {
	quoted := make([]string, len(argv))
	for i, word := range argv {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Args is Join for the words after a program's name. It leaves key=value without quotes, as a person would type it.
func Args(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = arg
		if !plainArgument.MatchString(arg) {
			quoted[i] = Quote(arg)
		}
	}
	return strings.Join(quoted, " ")
}

// Expansion returns what expands to a variable's value, unsplit, when it is written after that much of a script.
func Expansion(variable, before string) string {
	reference := "${" + variable + "}"
	switch openQuote(before) {
	case '"':
		return reference
	case '\'':
		return `'"` + reference + `"'`
	}
	return `"` + reference + `"`
}

// openQuote returns the quote that is open at the end of a script, or 0.
func openQuote(script string) byte {
	var open byte
	var outer []byte // what was open outside each parenthesis, since quoting begins afresh in a $(…)
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case open != 0 && c == open:
			open = 0
		case open == '\'':
		case c == '\\':
			i++
		case open == 0 && (c == '"' || c == '\''):
			open = c
		case open == 0 && c == '#' && (i == 0 || strings.ContainsRune(" \t\n", rune(script[i-1]))):
			comment, _, _ := strings.Cut(script[i:], "\n")
			i += len(comment)
		case c == '(' && (open == 0 || script[i-1] == '$'):
			outer = append(outer, open)
			open = 0
		case c == ')' && open == 0 && len(outer) > 0:
			open = outer[len(outer)-1]
			outer = outer[:len(outer)-1]
		}
	}
	return open
}
