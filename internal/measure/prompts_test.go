package measure

import (
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestFixedOverheadIsLearnt(t *testing.T) {
	// prompts have the lengths that asked gives at the client, and those that got gives at the server.
	prompts := func(counted bool, asked func(i int) int, got func(asked, i int) int) []*record.Record {
		return all(func(r *record.Record) {
			r.AskedInput = asked(r.Index)
			r.Input = got(r.AskedInput, r.Index)
			if counted {
				r.Counted = r.AskedInput
			}
		})
	}
	one := func(int) int { return 128 }
	many := func(i int) int { return 128 + i }
	tools := func(asked, i int) int { return asked + 300 + i%2 }
	double := func(asked, _ int) int { return 2 * asked }
	splitWords := func(asked, i int) int { return asked + 100 + i%20 }
	cutAtContext := func(asked, _ int) int { return min(asked+300, 500) }
	fewAndWarmup := prompts(true, one, tools)[:3]
	fewAndWarmup[0].Warmup = true
	const wrong = "prompt_length=suspect"
	checkScenarios(t, []scenario{
		{name: "tools", records: prompts(true, one, tools)},
		{name: "tools and many lengths", records: prompts(true, many, tools)},
		{
			name:    "tools and no tokenizer",
			records: prompts(false, one, tools),
			want:    "prompt_overhead=valid",
			says:    "300 tokens more in each prompt",
		},
		{name: "the warm-up shows it too", records: fewAndWarmup, want: "few_samples=valid"},
		{name: "too few to tell", records: prompts(true, one, tools)[:2], want: wrong + " few_samples=valid"},
		{name: "another tokenizer", records: prompts(true, one, splitWords), want: wrong},
		{name: "two tokens a word", records: prompts(false, one, double), want: wrong},
		{name: "two tokens a word, and many lengths", records: prompts(true, many, double), want: wrong},
		{name: "tools, and cut at the context", records: prompts(true, many, cutAtContext), want: wrong},
	})
}

func TestCacheMayServeALongOverhead(t *testing.T) {
	const tools = 2000
	synthetic := func(cached int) []*record.Record {
		return all(func(r *record.Record) {
			r.Counted = 128
			r.Input = 128 + tools
			r.Cached = &cached
		})
	}
	rows := func(counted, warm bool) []*record.Record {
		return all(func(r *record.Record) {
			r.AskedInput = 0
			r.Input = tools + 50 + r.Index
			if counted {
				r.Counted = 50 + r.Index
			}
			r.Cached = new(tools)
			if warm {
				r.Cached = new(r.Input / 16 * 16)
			}
		})
	}
	images := func(cached int) []*record.Record {
		return all(func(r *record.Record) {
			r.Images = 1
			r.Input = tools + 128 + 500
			r.Cached = &cached
		})
	}
	shares := func(s *Spec) { s.Workload.Shares = true }
	fixedSalt := func(s *Spec) { s.Workload.FixedSalt = "abc" }
	const hits = "cache_hits=suspect"
	checkScenarios(t, []scenario{
		{name: "the tools", records: synthetic(tools)},
		{name: "the tools and the prompt", records: synthetic(tools + 112), want: hits},
		{name: "the tools, where prompts share", spec: shares, records: synthetic(tools)},
		{name: "more, where prompts share", spec: shares, records: synthetic(tools + 112), want: hits},
		{name: "counted rows", spec: fixedSalt, records: rows(true, false)},
		{name: "warm counted rows", records: rows(true, true), want: hits},
		{name: "rows", records: rows(false, false)},
		{name: "warm rows", records: rows(false, true), want: hits},
		{name: "a dataset's rows, which may share", spec: shares, records: rows(false, false)},
		{name: "a dataset's warm rows", spec: shares, records: rows(false, true), want: hits},
		{name: "rows that may have been sent before", spec: fixedSalt, records: rows(false, false), want: hits},
		{name: "images", records: images(tools)},
		{name: "warm images", records: images(tools + 624), want: hits},
	})
}
