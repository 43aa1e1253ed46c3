package measure

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	// templateTokens is what a chat template may add to a prompt, and so share with every other, unless the cell's
	// own prompts show that it adds more.
	templateTokens = 64
	// minAlike is how many prompts must agree before what they have in common is taken for a fixed overhead.
	minAlike = 3
	// boundaryTokens is how far a count may move where a template's text meets the prompt's.
	boundaryTokens = 2
)

// promptEvidence is what the server's counts say of the prompts' lengths and of its cache. Whether an excess is only
// the chat template and the tools shows in all the prompts together, so it is settled at the end.
type promptEvidence struct {
	cut, grown wrongLengths
	// Of the prompts that have an asked length and no image: that length, and what the server counted beyond it.
	asked, surplus Histogram
	guessed        bool // no tokenizer counted some of them

	cacheHits    int   // prompts that were meant to be cold, and that the cache served in part
	excessCached int64 // cached tokens beyond those that the workload shared
	longOverhead int64 // the prompts' overhead beyond templateTokens
	// The hits that may be a long template's, in prompts whose overhead cannot be told from their length.
	doubtfulCached, doubtfulInput Histogram
	doubtfulImages                bool
	doubtfulAssumed               int64 // the overhead that those hits have been allowed so far
}

func (e *promptEvidence) add(r *record.Record, w WorkloadSpec) {
	e.learn(r)
	if !r.Estimated {
		e.addLength(r)
	}
	if r.Cached != nil && r.Turn <= 1 {
		e.addCached(r, w)
	}
}

// learn takes any successful request, the warm-up's too.
func (e *promptEvidence) learn(r *record.Record) {
	if r.Estimated || r.AskedInput == 0 || r.HasMedia() {
		return
	}
	e.asked.Add(float64(r.AskedInput))
	e.surplus.Add(float64(r.Input - r.AskedInput))
	e.guessed = e.guessed || r.Counted == 0
}

func (e *promptEvidence) addLength(r *record.Record) {
	asked := r.AskedInput
	least := cmp.Or(asked, r.Counted)
	if r.Turn > 1 { // It is at least as long as the turn before. The first release kept that length in Reusable.
		least = cmp.Or(least, r.Previous, r.Reusable)
	}
	switch {
	// Where no length was asked for, the client's count may be a few tokens off.
	case r.Input < least-least/10 && (asked > 0 || r.Input < least-8):
		e.cut.add(least, r.Input)
	case asked > 0 && !r.HasMedia() && r.Input > asked+asked/10+templateTokens:
		e.grown.add(asked, r.Input)
	}
}

// overheadIsFixed reports whether the server added the same to every prompt, as a template and tools do.
// What another tokenizer adds grows with a prompt's length, and differs with its words.
func (e *promptEvidence) overheadIsFixed() bool {
	if e.surplus.count < minAlike {
		return false
	}
	// Words that are split by chance add about as many tokens as the variance of their number. This lets through
	// a variance of a fortieth of the length, which is well within the tenth that a prompt may be off.
	deviation := math.Sqrt(e.asked.mean / 40)
	if spread(&e.surplus) > 4*max(deviation, boundaryTokens/2) {
		return false
	}
	// Every word may also be the same number of tokens. Only a tokenizer or a second length rules that out.
	oneLength := e.asked.least == e.asked.most
	multiple := math.Mod(e.surplus.Percentile(50), e.asked.most) <= boundaryTokens
	return !e.guessed || !oneLength || !multiple
}

// spread returns the range of all but the outermost 5% of the values.
func spread(h *Histogram) float64 { return h.Percentile(97.5) - h.Percentile(2.5) }

func (e *promptEvidence) addCached(r *record.Record, w WorkloadSpec) {
	shared, known := alwaysShared(r, w)
	excess := *r.Cached - shared
	// A long template must not make a hit on the prompt itself look small.
	long := max(0, knownOverhead(r)-templateTokens)
	e.longOverhead += int64(long)
	doubtful := !known && w.FreshSalt() && r.Input-*r.Cached >= r.AskedInput
	switch {
	// Which of two requests finds what they share in the cache is up to the server, so only the totals tell.
	case w.Shares && r.MediaHit():
		e.excessCached += int64(*r.Cached - r.Input)
	case w.Shares:
		e.excessCached += int64(max(0, excess) - r.Reusable)
		if doubtful && excess > 0 {
			e.addDoubtful(r, shared)
		}
	case excess <= max(4, (r.Input-long)/10):
		// That is no hit.
	case doubtful:
		e.addDoubtful(r, shared)
	default:
		e.cacheHits++
	}
}

func (e *promptEvidence) addDoubtful(r *record.Record, assumed int) {
	e.doubtfulCached.Add(float64(*r.Cached))
	e.doubtfulInput.Add(float64(r.Input))
	e.doubtfulImages = e.doubtfulImages || r.HasMedia() && r.AskedInput > 0
	e.doubtfulAssumed += int64(assumed)
}

// knownOverhead returns what the server added to a prompt, or 0 if the length of the prompt itself is not known.
func knownOverhead(r *record.Record) int {
	own := cmp.Or(r.AskedInput, r.Counted)
	if own == 0 || r.HasMedia() {
		return 0
	}
	return max(0, r.Input-own)
}

// alwaysShared returns how many tokens of a cold prompt a cache may rightly serve: those of the chat template and
// the tools, and of any unsalted text before an image. It reports false where that is only assumed.
func alwaysShared(r *record.Record, w WorkloadSpec) (tokens int, known bool) {
	switch {
	case r.HasMedia() && w.UnsaltedText:
		return templateTokens + w.PromptBytes/2, false
	case r.AskedInput > 0 && r.HasMedia():
		return min(templateTokens, max(0, r.Input-r.AskedInput)), false
	case r.AskedInput > 0:
		return knownOverhead(r), true
	}
	assumed := min(templateTokens, r.Input/2)
	return max(assumed, knownOverhead(r)), r.Counted > 0 && !r.HasMedia()
}

// coldHits returns how many cold prompts the cache served beyond their overhead. Under a fresh salt, a hit that has
// one length in every prompt, and stops short of the prompt's own text, is the overhead.
func (e *promptEvidence) coldHits(w WorkloadSpec) int {
	if w.Shares || e.showsOverhead() && spread(&e.doubtfulCached) <= 2*boundaryTokens {
		return e.cacheHits
	}
	return e.cacheHits + int(e.doubtfulCached.count)
}

// showsOverhead reports whether the doubtful hits can tell a template from a warm cache.
// Rows of one length would have one length of hit in either.
func (e *promptEvidence) showsOverhead() bool {
	return e.doubtfulCached.count >= minAlike && (e.doubtfulImages || spread(&e.doubtfulInput) > 2*boundaryTokens)
}

// beyondSharing returns the cached tokens that neither the workload's sharing nor the overhead explains, and the
// long overhead. Hits differ in length where prompts share, so the shortest doubtful one is taken for the overhead.
func (e *promptEvidence) beyondSharing() (cached, overhead int64) {
	var learnt int64
	if e.showsOverhead() {
		learnt = max(0, e.doubtfulCached.count*int64(e.doubtfulCached.least)-e.doubtfulAssumed)
	}
	return e.excessCached - learnt, e.longOverhead + learnt
}

func (j *judge) checkPromptLengths() {
	e := &j.evidence.prompts
	fixed := e.overheadIsFixed()
	wrong := e.cut
	if !fixed {
		wrong.count += e.grown.count
		wrong.asked += e.grown.asked
		wrong.got += e.grown.got
	}
	j.warnOfLengths(wrong, "prompt_length", Suspect, "prompts had another length at the server",
		"Name the model's own tokenizer with --tokenizer, and check that the prompts fit the server's context.")
	if fixed && e.guessed && j.often(e.grown.count) {
		j.warn("prompt_overhead", Valid, "To be sure of that, name the model's tokenizer with --tokenizer.",
			"the server counted %.0f tokens more in each prompt than were asked for, "+
				"which are taken to be its chat template and tools", e.surplus.Percentile(50))
	}
}
