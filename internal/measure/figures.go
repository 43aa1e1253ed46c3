package measure

import (
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

func (t *tally) figures() Figures {
	f := Figures{
		Requests: t.requests,
		Errors:   []ErrorKind{},
		Tokens:   t.tokens(),
		Load: Load{
			MeanInFlight: ratio(t.spans.inFlight, t.spans.whole),
			OfferedRate:  ratio(t.spans.dueGaps, t.spans.due),
			SentRate:     ratio(t.spans.sentGaps, t.spans.sent),
		},
		Connect: t.connect.summary(ms),
		Quality: t.quality.figures(),
		Garbled: t.quality.garbled[record.Repeated] + t.quality.garbled[record.NotText],
		SLO:     t.judgeSLO(),
		Client:  t.client(),
	}
	for l := range metric.Count {
		field := f.LatencyField(l)
		if field != nil {
			*field = t.distribution(l).summary(ms)
		}
	}
	for _, failure := range t.commonestFailures() {
		f.Errors = append(f.Errors, failure.ErrorKind)
	}
	if t.spans.whole > 0 {
		f.DurationS = new(round(t.spans.whole))
		f.Throughput = t.throughput()
	}
	if t.spans.steadyWindow > 0 {
		f.Steady = &Steady{
			Throughput: t.rates(t.spans.steady, t.spans.steadyWindow),
			WindowS:    round(t.spans.steadyWindow),
		}
	}
	t.media.addTo(&f, t.spec.Protocol)
	t.sharing.addTo(&f, t.spec.Workload)
	return f
}

func (t *tally) tokens() Tokens {
	tokens := Tokens{
		Input:     NoCount,
		Output:    NoCount,
		Estimated: t.evidence.estimated > 0,
		PerChunk:  ratio(t.output-t.hidden, t.chunks),
		Reasoning: t.reasoning,
		Overhead:  ratio(t.overhead, t.exactPrompts),
	}
	if t.hasInput() {
		tokens.Input = Count(t.input)
		tokens.InputPerRequest = t.inputs.summary(1)
	}
	if t.hasOutput() {
		tokens.Output = Count(t.output)
		tokens.OutputPerRequest = t.outputs.summary(1)
	}
	if t.cached != nil {
		tokens.Cached = new(*t.cached)
	}
	return tokens
}

// A protocol of sound has tokens only where its server counted those of every request.
func (t *tally) hasInput() bool { return t.spec.Protocol.Prompts || t.soundWasCounted() }
func (t *tally) hasOutput() bool {
	return t.spec.Protocol.Generates || t.soundWasCounted() && t.output > 0
}

func (t *tally) soundWasCounted() bool { return t.media.sound > 0 && t.inputs.least > 0 }

func (t *tally) client() Client {
	clock := "kernel"
	if t.userClock() {
		clock = "user"
	}
	return Client{
		Clock:        clock,
		SendLag:      t.sendLag.summary(ms),
		ReadLag:      t.readLag.summary(ms),
		SharedStamps: t.evidence.sharedStamps,
		LateStamps:   t.evidence.lateStamps,
	}
}

// distribution returns a latency's samples. Replies that arrive all at once say nothing of the time between tokens.
func (t *tally) distribution(l metric.Latency) *Histogram {
	if l.BetweenTokens() && t.mostlyInOnePiece() {
		return &Histogram{}
	}
	return &t.latency[l]
}

func (t *tally) mostlyInOnePiece() bool { return t.evidence.inOnePiece > t.requests.OK/2 }

// commonestFailures returns the failures, the most frequent first.
func (t *tally) commonestFailures() []Failure {
	return slices.SortedStableFunc(slices.Values(t.failures), func(a, b Failure) int { return b.Count - a.Count })
}

// userClock reports whether most requests went without kernel stamps. A few may do so anywhere, because the kernel
// takes a moment to turn stamps on.
func (t *tally) userClock() bool { return t.readLag.count*2 < int64(t.requests.OK) }

func (t *tally) throughput() Throughput {
	if t.delivered != nil {
		return t.rates(*t.delivered, t.spans.whole)
	}
	measured := work{requests: float64(t.requests.OK), input: float64(t.input), output: float64(t.output)}
	measured.items, measured.sound = float64(t.media.items), seconds(t.media.sound)
	return t.rates(t.spans.unmeasured.plus(measured), t.spans.whole)
}

// rates divides work by its time. It leaves out the kinds of token that the protocol does not have.
func (t *tally) rates(w work, seconds float64) Throughput {
	rates := Throughput{Requests: ratio(w.requests, seconds)}
	if t.hasInput() {
		rates.Input = ratio(w.input, seconds)
		rates.Total = ratio(w.input+w.output, seconds)
	}
	if t.hasOutput() {
		rates.Output = ratio(w.output, seconds)
	}
	t.media.addRates(&rates, w, seconds)
	return rates
}
