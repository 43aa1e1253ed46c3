package torchserve

import (
	"bufio"
	"io"
)

// Parse returns a log's events, each once.
func Parse(log io.Reader) (Events, error) {
	var p parser
	var events Events
	lines := bufio.NewReader(log)
	for {
		line, err := lines.ReadString('\n')
		if e, ok := p.parse(line); ok {
			events = append(events, e)
		}
		if err == io.EOF {
			return events, nil
		}
		if err != nil {
			return events, err
		}
	}
}
