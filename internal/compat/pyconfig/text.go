package pyconfig

import (
	"errors"
	"regexp"
	"strings"
)

// placeholder matches a {name}, and the doubled braces that stand for single ones.
var placeholder = regexp.MustCompile(`\{\{|\}\}|\{[A-Za-z_][\w-]*\}`)

// Format fills each {name} as str.format does, where a doubled brace stands for a single one.
// For a name that has no value it calls unknown, with the whole {name} and its line, and uses the text returned.
func Format(text string, values map[string]string, unknown func(field string, line int) string) string {
	var out strings.Builder
	done := 0
	line := 1
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		before := text[done:at[0]]
		match := text[at[0]:at[1]]
		done = at[1]
		line += strings.Count(before, "\n")
		out.WriteString(before)

		if match == "{{" || match == "}}" {
			out.WriteByte(match[0])
			continue
		}
		value, known := values[strings.Trim(match, "{}")]
		if !known {
			value = unknown(match, line)
		}
		out.WriteString(value)
	}
	out.WriteString(text[done:])
	return out.String()
}

var (
	// shellWord matches a run of plain characters, escaped characters and quoted strings.
	shellWord = regexp.MustCompile(`(?s)(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+`)
	// quotedPart matches an escaped character or a quoted string within a word.
	quotedPart = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*"`)
	// doubleQuoteEscapes are the only escapes that a shell honours between double quotes.
	doubleQuoteEscapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`, "\\`", "`", lineContinuation, "")
)

const lineContinuation = "\\\n"

// Words splits a command line as a shell does, but expands nothing.
func Words(line string) ([]string, error) {
	unmatched := shellWord.ReplaceAllString(line, "")
	if strings.TrimSpace(unmatched) != "" {
		return nil, errors.New("a quote is not closed")
	}
	var words []string
	for _, word := range shellWord.FindAllString(line, -1) {
		if word != lineContinuation {
			words = append(words, quotedPart.ReplaceAllStringFunc(word, unquote))
		}
	}
	return words, nil
}

// unquote returns the text that a match of quotedPart stands for.
func unquote(part string) string {
	switch {
	case part[0] == '\'':
		return part[1 : len(part)-1]
	case part[0] == '"':
		return doubleQuoteEscapes.Replace(part[1 : len(part)-1])
	case part == lineContinuation:
		return ""
	}
	return part[1:] // It is an escaped character.
}
