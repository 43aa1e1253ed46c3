package measure

import (
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestTurns(t *testing.T) {
	turn := func(number, input int, r *record.Record) *record.Record {
		r.Turn = number
		r.Input = input
		return r
	}
	cachedTurn := turn(2, 50, reply(1000, 40, 30))
	cachedTurn.Cached = new(16)
	turns := resultOf(chat(),
		cachedTurn,
		turn(1, 10, reply(0, 100, 10)),
		turn(1, 20, reply(0, 300, 20)),
		turn(2, 90, failure(record.Timeout, 1000, 2000)),
	).Turns

	// Each row has the turn, its successes, and the means of input, cached tokens, TTFT, TPOT and E2E.
	var rows [][]any
	for _, u := range turns {
		rows = append(rows, []any{u.Turn, u.OK, u.Input, u.Cached, u.TTFT.Mean, u.TPOT.Mean, u.E2E.Mean})
	}
	wantJSON(t, "turns", rows, "[[1,2,15,null,200,15,215],[2,1,50,16,40,30,70]]")
}

func TestImagesCountEveryMeasuredRequest(t *testing.T) {
	records := oneSlot(5)
	for _, r := range records {
		r.Images = 2
	}
	records[0].Warmup = true
	records[2].ImageHit = true
	records[4].Error = record.Timeout
	wantJSON(t, "images", resultOf(chat(), records...).Images, `{"sent":8,"distinct":6,"hit_rate":0.25}`)
}

func TestPrefixCountsOnlySuccesses(t *testing.T) {
	records := oneSlot(5)
	for _, r := range records[1:] {
		r.Reusable = 100
	}
	records[4].Error = record.Timeout
	wantJSON(t, "prefix", resultOf(chat(), records...).Prefix, `{"hit_rate":0.75,"reusable_tokens":300}`)

	spec := chat()
	spec.Workload.Prefix = true
	wantJSON(t, "a prefix that never repeats", resultOf(spec, steady(0)).Prefix, `{"hit_rate":0,"reusable_tokens":0}`)
}
