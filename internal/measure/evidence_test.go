package measure

import (
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestPromptLength(t *testing.T) {
	input := func(tokens int) func(*record.Record) {
		return func(r *record.Record) { r.Input = tokens }
	}
	row := func(counted, got int) func(*record.Record) {
		return func(r *record.Record) {
			r.AskedInput = 0
			r.Counted = counted
			r.Input = got
		}
	}
	withImage := func(r *record.Record) {
		r.Images = 1
		r.Input = 2000
	}
	cutConversation := func(r *record.Record) {
		r.Turn = 2
		r.AskedInput = 0
		r.Reusable = 200
	}
	checkScenarios(t, []scenario{
		{
			name:    "over 10% short",
			records: some(11, input(115)),
			want:    "prompt_length=suspect",
			says:    "11 of 200 prompts had another length at the server: 115 tokens on average, where 128",
		},
		{name: "10% short", records: all(input(116))},
		{name: "seldom short", records: some(10, input(115))},
		{name: "over 10% and 64 long", records: some(100, input(205)), want: "prompt_length=suspect"},
		{name: "10% and 64 long", records: some(100, input(204))},
		{name: "long by an image", records: all(withImage)},
		{name: "a short row cut by 9", records: all(row(20, 11)), want: "prompt_length=suspect"},
		{name: "a short row cut by 8", records: all(row(20, 12))},
		{name: "shorter than the turn before", records: all(cutConversation), want: "prompt_length=suspect"},
	})
}

func TestOutputLength(t *testing.T) {
	output := func(tokens int) func(*record.Record) {
		return func(r *record.Record) { r.Output = tokens }
	}
	cannotAsk := func(s *Spec) { s.Protocol.IgnoresEOS = false }
	natural := func(s *Spec) { s.Workload.IgnoreEOS = false }
	checkScenarios(t, []scenario{
		{
			name:    "2 too many",
			records: some(11, output(13)),
			want:    "output_length=suspect",
			says:    "11 of 200 replies ran past their limit: 13 tokens on average, where 11",
		},
		{name: "1 too many", records: all(output(12))},
		{name: "seldom too many", records: some(10, output(13))},
		{
			name:    "2 too few",
			records: all(output(9)),
			want:    "output_length=suspect",
			says:    "200 of 200 replies stopped early",
		},
		{name: "1 too few", records: all(output(10))},
		{name: "the protocol cannot ask", spec: cannotAsk, records: all(output(9)), want: "output_length=valid"},
		{
			name:    "too many, whatever the protocol",
			spec:    cannotAsk,
			records: all(output(13)),
			want:    "output_length=suspect",
		},
		{name: "natural lengths", spec: natural, records: all(output(9))},
	})
}

func TestTokensEstimated(t *testing.T) {
	estimated := func(r *record.Record) {
		r.Estimated = true
		r.Input = 50 // An estimate is no evidence of a wrong length.
	}
	tokenized := func(r *record.Record) {
		estimated(r)
		r.Tokenized = true
	}
	promptCounted := func(r *record.Record) { r.Counted = 128 }
	checkScenarios(t, []scenario{
		{
			name:    "one estimate",
			records: some(1, estimated),
			want:    "tokens_estimated=suspect",
			says:    "for 1 of 200 replies, so they are estimated from the text",
		},
		{name: "a tokenizer counted", records: all(tokenized), want: "tokens_estimated=valid"},
		{name: "the server counted too", records: all(promptCounted)},
	})
}

func TestOutputUnseen(t *testing.T) {
	unseen := func(r *record.Record) {
		r.First = 0
		r.Answer = 0
		r.Gaps = nil
	}
	onlyEOS := func(r *record.Record) {
		unseen(r)
		r.Output = 1
		r.AskedOutput = 1
	}
	unstreamed := func(s *Spec) { s.Protocol.Stream = false }
	checkScenarios(t, []scenario{
		{
			name:    "often",
			records: some(11, unseen),
			want:    "output_unseen=suspect",
			says:    "11 of 200 replies",
		},
		{name: "seldom", records: some(10, unseen)},
		{name: "one token", records: all(onlyEOS)},
		{name: "no stream was asked for", spec: unstreamed, records: all(unseen)},
	})
}

func TestCacheHits(t *testing.T) {
	cached := func(tokens int) func(*record.Record) {
		return func(r *record.Record) { r.Cached = &tokens }
	}
	template := func(cached int) func(*record.Record) {
		return func(r *record.Record) {
			r.Input += 30
			r.Cached = &cached
		}
	}
	prefix := func(cached int) func(*record.Record) {
		return func(r *record.Record) {
			r.Reusable = 64
			r.Cached = &cached
		}
	}
	laterTurn := func(r *record.Record) {
		r.Turn = 2
		r.Cached = new(100)
	}
	shares := func(s *Spec) { s.Workload.Shares = true }
	checkScenarios(t, []scenario{
		{
			name:    "over 10% of a prompt",
			records: some(11, cached(13)),
			want:    "cache_hits=suspect",
			says:    "11 of 200 prompts that were meant to be cold",
		},
		{name: "10% of a prompt", records: all(cached(12))},
		{name: "seldom", records: some(10, cached(128))},
		{name: "over 10% beyond the template", records: all(template(46)), want: "cache_hits=suspect"},
		{name: "10% beyond the template", records: all(template(45))},
		{name: "a later turn", records: all(laterTurn)},
		{
			name:    "over 10% beyond the prefix",
			spec:    shares,
			records: all(prefix(77)),
			want:    "cache_hits=suspect",
			says:    "2600 of 25600 prompt tokens",
		},
		{name: "under 10% beyond the prefix", spec: shares, records: all(prefix(76))},
	})
}

func TestCacheMayServeWhatEveryPromptShares(t *testing.T) {
	// A row has no asked length, so up to half of its 100 tokens are taken to be the template's.
	row := func(cached int) []*record.Record {
		return all(func(r *record.Record) {
			r.AskedInput = 0
			r.Input = 100
			r.Cached = &cached
		})
	}
	// Before an image come up to 64 tokens of the template, and 20 for a prompt of 40 bytes.
	image := func(cached int) []*record.Record {
		return all(func(r *record.Record) {
			r.Images = 1
			r.Input = 1000
			r.Cached = &cached
		})
	}
	unsalted := func(s *Spec) { s.Workload = WorkloadSpec{Images: true, UnsaltedText: true, PromptBytes: 40} }
	checkScenarios(t, []scenario{
		{name: "over 10% beyond half a row", records: row(61), want: "cache_hits=suspect"},
		{name: "10% beyond half a row", records: row(60)},
		{name: "over 10% beyond the text", spec: unsalted, records: image(185), want: "cache_hits=suspect"},
		{name: "10% beyond the text", spec: unsalted, records: image(184)},
	})
}

func TestCacheUnknown(t *testing.T) {
	workload := func(w WorkloadSpec) func(*Spec) {
		return func(s *Spec) { s.Workload = w }
	}
	fixed := workload(WorkloadSpec{FixedSalt: "abc"})
	off := workload(WorkloadSpec{FixedSalt: "off", SaltOff: true})
	unsalted := workload(WorkloadSpec{UnsaltedText: true})
	reported := all(func(r *record.Record) { r.Cached = new(0) })
	checkScenarios(t, []scenario{
		{
			name:    "a fixed salt",
			spec:    fixed,
			records: clean(),
			want:    "cache_unknown=valid",
			says:    "with --salt abc these prompts may have been sent before",
		},
		{name: "no salt", spec: off, records: clean(), want: "cache_unknown=suspect"},
		{
			name:    "unsalted text",
			spec:    unsalted,
			records: clean(),
			want:    "cache_unknown=suspect",
			says:    "--salt-text",
		},
		{name: "a fixed salt, and the server says", spec: fixed, records: reported},
		{name: "no salt, and the server says", spec: off, records: reported},
		{name: "unsalted text, and the server says", spec: unsalted, records: reported},
		{name: "salted images", spec: workload(WorkloadSpec{UnsaltedText: true, Images: true}), records: clean()},
		{name: "a raw body", spec: workload(WorkloadSpec{FixedSalt: "abc", RawBody: true}), records: clean()},
	})
}

func TestBuffered(t *testing.T) {
	bursts := func(count int, gap record.Micros) func(*record.Record) {
		return func(r *record.Record) { copy(r.Gaps, slices.Repeat([]record.Micros{gap}, count)) }
	}
	readLate := func(r *record.Record) {
		r.Shared = 6
		r.Late = 6
	}
	lateBursts := func(r *record.Record) {
		bursts(6, 0)(r)
		readLate(r)
	}
	lateInOnePiece := func(r *record.Record) {
		inOnePiece(r)
		readLate(r)
	}
	checkScenarios(t, []scenario{
		{
			name:    "most in one piece",
			records: some(101, inOnePiece),
			want:    "buffered=suspect",
			says:    "101 of 200 replies arrived in one piece",
		},
		{name: "half in one piece", records: some(100, inOnePiece)},
		{
			name:    "most gaps under 0.1 ms",
			records: all(bursts(6, 99)),
			want:    "buffered=suspect",
			says:    "1200 of 2200 chunks came within 0.1 ms",
		},
		{name: "half the gaps under 0.1 ms", records: all(bursts(5, 99))},
		{name: "most gaps of 0.1 ms", records: all(bursts(6, 100))},
		{name: "bursts of late reads are the client's", records: all(lateBursts), want: "client_lag=suspect"},
		{name: "one piece is not the client's", records: all(lateInOnePiece), want: "buffered=suspect"},
	})
}

func TestIncludesHTTP(t *testing.T) {
	burst := func(s *Spec) { s.Load.OpenLoop = true }
	offline := func(s *Spec) {
		burst(s)
		s.Load.Offline = true
	}
	checkScenarios(t, []scenario{
		{name: "offline", spec: offline, records: arrivals(200, 0), want: "includes_http=valid"},
		{name: "a burst that is not offline", spec: burst, records: arrivals(200, 0)},
	})
}
