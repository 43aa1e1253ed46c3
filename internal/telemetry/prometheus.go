package telemetry

import (
	"bytes"
	"strings"
)

type label struct{ name, value string }

// A series is one line of a Prometheus page.
type series struct {
	labels []label // values are still escaped
	value  float64
}

// parsePage returns the series of the wanted metrics. Nearly all of a page is histogram buckets,
// so other lines are dropped on their name alone, without allocating.
func parsePage(page []byte, wanted map[string]bool) map[string][]series {
	found := map[string][]series{}
	malformed := map[string]bool{}
	for line := range bytes.Lines(page) {
		line = bytes.TrimLeft(line, " \t")
		end := 0
		for end < len(line) && line[end] != '{' && line[end] > ' ' {
			end++
		}
		if !wanted[string(line[:end])] {
			continue
		}
		name := string(line[:end])
		if s, ok := parseSeries(string(line[end:])); ok {
			found[name] = append(found[name], s)
		} else {
			malformed[name] = true
		}
	}
	for name := range malformed {
		delete(found, name) // a sum of the rest would be too low
	}
	return found
}

// parseSeries reads what follows a metric's name: optional labels, a value, an optional timestamp.
func parseSeries(text string) (series, bool) {
	var s series
	text, labelled := strings.CutPrefix(strings.TrimSpace(text), "{")
	for labelled {
		text = strings.TrimLeft(text, ", \t")
		if rest, closed := strings.CutPrefix(text, "}"); closed {
			text = rest
			break
		}
		name, rest, _ := strings.Cut(text, `"`)
		end := closingQuote(rest)
		if end < 0 {
			return s, false
		}
		s.labels = append(s.labels, label{strings.TrimRight(name, "= \t"), rest[:end]})
		text = rest[end+1:]
	}
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return s, false
	}
	value, ok := number(fields[0])
	s.value = value
	return s, ok
}

// closingQuote returns the index of the first quote in s that is not escaped, or -1.
func closingQuote(s string) int {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return -1
}
