package torchserve_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	ts "github.com/inferbench/inferbench/internal/torchserve"
)

// A log is read while it is written, so a line that is cut short must give its whole value or none.
func FuzzACutLogGivesNoOtherValue(f *testing.F) {
	const worker = "W-9000-m_1.0"
	seed := printed(worker, "HandlerTime.Milliseconds:2.5") +
		logged(worker+"-stdout", "MODEL_METRICS", "HandlerTime.ms:2.5") +
		logged(worker, "TS_METRICS", "QueueTime.ms:1E3")
	f.Add(seed, uint(350))
	f.Fuzz(func(t *testing.T, log string, cut uint) {
		parse := func(log string) ts.Events {
			events, err := ts.Parse(strings.NewReader(log))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := json.Marshal(events); err != nil {
				t.Fatal(err)
			}
			return events
		}
		whole := parse(log)
		start := parse(log[:cut%uint(len(log)+1)])
		if len(start) > len(whole) || !slices.Equal(start, whole[:len(start)]) {
			t.Errorf("the whole has %v, and its start %v", whole, start)
		}
		if windows := parse(strings.ReplaceAll(log, "\n", "\r\n")); !slices.Equal(windows, whole) {
			t.Errorf("%v, but with CRLF %v", whole, windows)
		}
	})
}
