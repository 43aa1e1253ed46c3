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
