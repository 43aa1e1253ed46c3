package report

import (
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

// answerLines returns each answer's sentence, followed by its caveats.
func answerLines(r *results.Results) []string {
	var lines []string
	for _, a := range Answers(r) {
		lines = append(lines, a.String())
		lines = append(lines, a.Caveats...)
	}
	return lines
}

func checkAnswers(t *testing.T, r *results.Results, want ...string) {
	t.Helper()
	if got := answerLines(r); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTheAnswerIsTheFastestCellWithoutPrices(t *testing.T) {
	r := runOf(cellAt(1, 2), cellAt(8, 10), cellAt(64, 9))
	checkAnswers(t, r, "The fastest cell is c8: 1000 output tokens a second.")
	if best := Answers(r)[0].Best; best != &r.Cells[1] {
		t.Errorf("the best cell is %+v, want the run's second", best)
	}
}

func TestSpeedIsInTokensOnlyIfEveryCellHasThem(t *testing.T) {
	r := runOf(cellAt(1, 10), cellAt(8, 9))
	r.Cells[1].Throughput.Output = new(1100.0)
	checkAnswers(t, r, "The fastest cell is c8: 1100 output tokens a second.")

	r.Cells[0].Throughput.Output = nil
	checkAnswers(t, r, "The fastest cell is c1: 10.0 requests a second.")

	// $3.60 an hour is $0.001 a second, which buys 10 requests.
	r.Cells[0] = priced(r.Cells[0], 3.6)
	r.Cells[1] = priced(r.Cells[1], 3.6)
	checkAnswers(t, r, "The cheapest cell is c1: $0.100 per 1,000 requests, at 10.0 requests a second.")
}

func TestTheAnswerIsTheCheapestCellWithPrices(t *testing.T) {
	// $0.001 a second for 5 requests is $0.20 a thousand, and $0.004 for 10 is $0.40.
	checkAnswers(t, runOf(priced(cellAt(1, 5), 3.6), priced(cellAt(8, 10), 14.4)),
		"The cheapest cell is c1: $0.200 per 1,000 requests, at 500 output tokens a second.")

	// Of two that cost the same, the faster wins.
	checkAnswers(t, runOf(priced(cellAt(1, 5), 3.6), priced(cellAt(8, 10), 7.2)),
		"The cheapest cell is c8: $0.200 per 1,000 requests, at 1000 output tokens a second.")

	checkAnswers(t, runOf(priced(cellAt(1, 5), 3.6), cellAt(8, 10), cellAt(64, 20)),
		"The cheapest cell is c1: $0.200 per 1,000 requests, at 500 output tokens a second.",
		"2 other cells have an unknown price, and may be cheaper.")
}

func TestLongerRepliesDoNotMakeAProviderCheap(t *testing.T) {
	provider := func(n int, output float64, price cost.Price) results.Cell {
		c := cellAt(n, 1)
		c.Throughput.Input = new(2000.0)
		c.Throughput.Output = &output
		c.Price(price, 0)
		return c
	}
	// The wordy one costs 3.3 times as much a request, but only $8.65 a million output tokens against $42.
	terse := provider(1, 50, cost.Price{Input: 1, Output: 2})
	wordy := provider(2, 800, cost.Price{Input: 1.5, CachedInput: 0.5, Output: 4.9})
	checkAnswers(t, runOf(terse, wordy),
		"The cheapest cell is c1: $2.10 per 1,000 requests, at 50.0 output tokens a second.",
		"In 1 cell the server did not say what its cache served, so all input has the full price.")
	checkColumns(t, map[string]string{
		"$ /k req": "2.10 6.92", "price $/M in": "1.00 1.50", "price $/M cached": "- 0.500",
		"price $/M out": "2.00 4.90", "all-in $/M out": "",
	}, terse, wordy)
}

func TestTheNearestMissIsNamed(t *testing.T) {
	missing := func(n int, ms float64) results.Cell {
		c := streamed(cellAt(n, 2))
		c.TTFTFromDue = summary(ms / 2)
		c.E2EFromDue = summary(900)
		return judged(c, false, measure.LimitResult{Name: "ttft_p99", Limit: 200, Value: &ms})
	}
	far, near := missing(1, 657), missing(2, 200.4)
	checkAnswers(t, runOf(far, near),
		"No cell meets the SLO. The nearest is c2: ttft_p99 is 200.4 ms from due, and the limit is 200 ms.")
	checkColumns(t, map[string]string{
		"TTFT p99 ms": "80.0 80.0", "TTFT from due p99 ms": "657 200", "from due p99 ms": "",
	}, far, near)
}

func TestTheAnswerMeetsTheSLO(t *testing.T) {
	// The fastest misses the SLO, and the next was not held against one.
	checkAnswers(t, runOf(judged(cellAt(1, 2), true), cellAt(8, 10), judged(cellAt(64, 20), false)),
		"The fastest cell that meets the SLO is c1: 200 output tokens a second.")

	missed := runOf(judged(cellAt(1, 2), false), invalid(judged(cellAt(8, 10), true)))
	checkAnswers(t, missed,
		"No cell meets the SLO. The nearest is c1: it was within every limit, but did not keep up with its rate.",
		"1 of 2 cells is invalid, and left out.")
	if best := Answers(missed)[0].Best; best != nil {
		t.Errorf("the best cell is %s, want none", best.Name)
	}
}

func TestInvalidCellsAreNeverTheAnswer(t *testing.T) {
	empty := cellAt(64, 0)
	empty.Throughput = measure.Throughput{}
	checkAnswers(t, runOf(cellAt(1, 2), invalid(cellAt(8, 10)), empty),
		"The fastest cell is c1: 200 output tokens a second.",
		"2 of 3 cells are invalid, and left out.")

	checkAnswers(t, runOf(invalid(cellAt(8, 10))),
		"No cell has figures that can be used.",
		"1 of 1 cell is invalid, and left out.")

	checkAnswers(t, runOf())
}

func TestRepliesWithoutOutputAreNeverTheAnswer(t *testing.T) {
	for _, code := range []string{"empty_replies", "output_unseen"} {
		checkAnswers(t, runOf(cellAt(1, 2), warned(cellAt(8, 10), measure.Suspect, code, "nothing came")),
			"The fastest cell is c1: 200 output tokens a second.",
			"1 of 2 cells had replies with no output, and were left out.")
	}
}

func TestCaveats(t *testing.T) {
	best := warned(cellAt(8, 10), measure.Suspect, "client_lag", "the client fell behind.")
	best = warned(best, measure.Valid, "few_samples", "only a note")
	r := runOf(best, cellAt(1, 1), cellAt(2, 2), cellAt(3, 3), cellAt(4, 4))
	r.Run.Complete = false
	r.Cells[1].Tokens.Output = 15_100 // over 1.5 times as long
	r.Cells[2].Tokens.Input = 6_600   // under two thirds as long
	r.Cells[3].Tokens.Output = 14_900
	r.Cells[4].Requests.OK = 200 // twice the tokens, in twice the requests
	r.Cells[4].Tokens = measure.Tokens{Input: 20_000, Output: 20_000}
	checkAnswers(t, r,
		"The fastest cell is c8: 1000 output tokens a second.",
		"2 other cells had prompts or replies of quite another length, and so did other work.",
		"That cell is suspect (client_lag): the client fell behind.",
		"The run was cut short, so a better cell may be missing.")
}

func TestEachWorkloadHasItsOwnAnswer(t *testing.T) {
	r := runOf(
		with(cellAt(1, 4), "input_tokens", 2048),
		with(cellAt(2, 30), "input_tokens", 128),
		with(cellAt(3, 5), "input_tokens", 2048),
		invalid(with(cellAt(4, 40), "input_tokens", 128)),
	)
	checkAnswers(t, r,
		"For input_tokens=2048: The fastest cell is c3: 500 output tokens a second.",
		"For input_tokens=128: The fastest cell is c2: 3000 output tokens a second.",
		"1 of 2 cells is invalid, and left out.")
}

func TestOnlyTheProbeThatConfirmedACapacityCanBeTheAnswer(t *testing.T) {
	r := runOf(probe(cellAt(8, 10)), probe(cellAt(16, 20)), invalid(probe(cellAt(32, 30))))
	checkAnswers(t, r)

	r.Searches = []results.Search{{Cell: "id8"}}
	checkAnswers(t, r, "The fastest cell is c8: 1000 output tokens a second.")
}
