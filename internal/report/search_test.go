package report

import (
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

func TestSearchSentences(t *testing.T) {
	for want, search := range map[string]results.Search{
		"Capacity: 12.5 requests a second, confirmed. 13 misses the SLO.": {
			Key: "rate", Capacity: new(12.5), Above: new(13.0),
		},
		"Capacity: concurrency 16, confirmed. 17 misses the SLO.": {
			Key: "concurrency", Capacity: new(16.0), Above: new(17.0),
		},
		"Capacity: 9 requests a second, confirmed. The server completes at most 9.4.": {
			Key: "rate", Capacity: new(9.0), Above: new(9.4), Saturated: true,
		},
		"Capacity: at least concurrency 64, the most that the search may try.": {
			Key: "concurrency", Capacity: new(64.0),
		},
		"Capacity: none. Even 0.5 requests a second misses the SLO.": {
			Key: "rate", Above: new(0.5),
		},
		"Capacity: unknown: the server died": {
			Key: "rate", Capacity: new(9.0), Problem: "the server died",
		},
		"Capacity: unknown.": {},
		"Capacity: 25 requests a second, confirmed. " +
			"The true capacity is between 25 and 31 (90% confidence at each end).": {
			Key: "rate", Capacity: new(25.0), Above: new(31.0),
			Interval: &results.Interval{Low: 25, High: new(31.0), Confidence: 0.9},
		},
		"Capacity: at least 2 conversations a second (8 requests a second), not confirmed. Try longer.": {
			Key: "rate", Unit: results.ConversationsPerSecond, Capacity: new(2.0), RequestsPerS: new(8.0),
			Interval: &results.Interval{Confidence: 0.9}, Unconfirmed: true, Advice: "Try longer.",
		},
		"Capacity: concurrency 6, confirmed. 7 misses the SLO.": {
			Key: "concurrency", Capacity: new(6.0), Above: new(7.0),
			Interval: &results.Interval{Low: 6, High: new(6.0), Confidence: 0.9},
		},
	} {
		checkText(t, SearchAnswer(search, false), want)
	}
}

func TestASearchIsNamedAmongSeveral(t *testing.T) {
	search := results.Search{Name: "host=a", Key: "concurrency", Above: new(1.0)}
	checkText(t, SearchAnswer(search, true), "Capacity of host=a: none. Even concurrency 1 misses the SLO.")
}

func TestASearchWithoutACapacityNamesTheLimit(t *testing.T) {
	c := probe(cellAt(1, 10))
	c.SLO = &measure.SLOResult{Limits: []measure.LimitResult{{Name: "ttft_p99", Limit: 50, Value: new(111.0)}}}
	r := runOf(c)
	r.Searches = []results.Search{{Key: "concurrency", Above: new(1.0), Probes: []string{c.ID}}}
	checkText(t, SearchAnswers(r)[0], "Capacity: none. Even concurrency 1 misses the SLO. "+
		"The nearest is c1: ttft_p99 is 111 ms, and the limit is 50 ms.")
}
