package torchserve

import "strings"

// Properties reads a Java properties file. A later line wins. Escapes lose only their backslash.
func Properties(text string) map[string]string {
	properties := map[string]string{}
	var continued string // the lines so far that ended in a backslash
	for line := range strings.SplitSeq(text+"\n", "\n") {
		line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " \t\f")
		if continued == "" && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if backslashes%2 == 1 {
			continued += line[:len(line)-1]
			continue
		}
		line = continued + line
		continued = ""
		end := strings.IndexAny(line+"=", "=: \t")
		value := strings.TrimSpace(line[end:])
		if value != "" && (value[0] == '=' || value[0] == ':') {
			value = strings.TrimSpace(value[1:])
		}
		properties[line[:end]] = unescape.Replace(value)
	}
	return properties
}

var unescape = strings.NewReplacer(`\\`, `\`, `\`, "")
