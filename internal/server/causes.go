package server

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	mostCauses = 3
	// searchedBytes is how much of a log's end is searched for causes.
	searchedBytes = 1 << 20
)

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	// exception matches the last line of a Python traceback, after any prefix that a logger gave it.
	exception = regexp.MustCompile(`(?:^|[\])] +)((?:\w+\.)*\w*(?:Error|Exception): \S.{0,500})`)
)

// exceptions returns the distinct Python exceptions in a log, in order. Those logged as warnings were survived.
func exceptions(log string) []string {
	var found []string
	for line := range strings.Lines(colourCode.ReplaceAllString(readEnd(log), "")) {
		match := exception.FindStringSubmatch(strings.TrimSpace(line))
		if match != nil && !strings.Contains(line, "WARNING ") && !slices.Contains(found, match[1]) {
			found = append(found, match[1])
		}
	}
	return found
}

// firstExceptions explain a failed start. An engine of several processes prints the root cause first, and then a long
// traceback for each process that gave up because of it.
func firstExceptions(log string) []string {
	all := exceptions(log)
	return all[:min(len(all), mostCauses)]
}

// lastExceptions explain a death, before which a server may have survived many others.
func lastExceptions(log string) []string {
	all := exceptions(log)
	return all[max(0, len(all)-mostCauses):]
}

// readEnd returns what it can: the failure that is being explained matters more than one to read the log.
func readEnd(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-searchedBytes, io.SeekEnd) // This fails in a shorter file, which is then read whole.
	text, _ := io.ReadAll(io.LimitReader(file, searchedBytes))
	return string(text)
}

// withLog adds to an error the end of the log, and before it the causes that lie further up.
func withLog(err error, causes []string, tail string) error {
	tail = colourCode.ReplaceAllString(tail, "")
	causes = slices.DeleteFunc(causes, func(cause string) bool { return strings.Contains(tail, cause) })
	if len(causes) > 0 {
		err = fmt.Errorf("%w\nIts log gives the cause:\n  %s", err, strings.Join(causes, "\n  "))
	}
	if tail != "" {
		err = fmt.Errorf("%w\nIts log ends:\n%s", err, tail)
	}
	return err
}
