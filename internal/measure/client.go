package measure

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// checkClient gives the first sign that it finds of a client too busy to be believed.
func (j *judge) checkClient() {
	warn := func(format string, args ...any) {
		j.warn("client_lag", Suspect, "Give the client cores of its own, or lower the load.", format, args...)
	}
	// Chunks of a buffered reply share a stamp through no fault of the client's.
	matters := func(count, of int64) bool { return count >= 10 && count*100 > of && !j.mostlyInOnePiece() }
	e := j.evidence
	sendLag := j.Client.SendLag
	stalled := j.outcome.Stalled
	spoilt := j.spoiltByLateness()
	switch {
	case matters(e.lateStamps, e.gaps):
		warn("the client read too late to tell %d of %d chunks from the one before", e.lateStamps, j.chunks)
	case matters(int64(e.lateFirst), int64(j.Requests.OK)):
		// First chunks are few among all the chunks, but TTFT rests on them.
		warn("the client read too late to tell the first chunk from the second in %d of %d replies, "+
			"so TTFT may be too high", e.lateFirst, j.Requests.OK)
	case matters(e.sharedStamps, e.gaps) && stalled > 0.1:
		// A read has the stamp of its newest chunk, so one that ends a stall just after a chunk does not look late.
		warn("%d of %d chunks were read with the one before, and the client woke over 5 ms late %.0f%% of the time",
			e.sharedStamps, j.chunks, 100*stalled)
	case j.userClock() && stalled > 0.2:
		warn("there are no kernel stamps here, and the client woke over 5 ms late %.0f%% of the time", 100*stalled)
	case j.spec.Load.Paced && sendLag.P90 > max(5, j.E2E.P50/100):
		warn("the client sent a tenth of the requests %.1f ms or more after they were due", sendLag.P90)
	case !j.spec.Load.OpenLoop && sendLag.Mean > max(0.2, j.E2E.Mean/20):
		warn("slots stood empty for %.1f ms between requests that took %.1f ms", sendLag.Mean, j.E2E.Mean)
	case spoilt != "":
		warn("%s", spoilt)
	}
}

// spoiltByLateness describes the first figure that a punctual client would have found much lower: one that missed
// its limit, or else a percentile of the results. It is empty if there is none.
func (j *judge) spoiltByLateness() string {
	const format = "the client was late to send or to read: %s is %.1f ms, and without that could be as low as %.1f ms"
	for _, limit := range j.spec.SLO.limits() {
		latency := j.limitedLatency(limit)
		punctual := j.punctual(latency)
		if punctual == nil {
			continue
		}
		got := statisticOf(j.distribution(latency), limit)
		without := statisticOf(punctual, limit)
		most := float64(limit.Max.Nanoseconds()) / 1e3
		// A cell on the very edge of its limit may fall either way, whatever the client does.
		decided := without <= most && got-without > max(2*ms, got/50)
		if got > most && (decided || farAbove(got, without)) {
			return fmt.Sprintf(format, "the SLO's "+limit.Name, got/ms, without/ms)
		}
	}
	for _, latency := range metric.Exported {
		// A burst is all due at once, so its sends cannot all be on time.
		burst := !j.spec.Load.Paced && (latency == metric.TTFTFromDue || latency == metric.E2EFromDue)
		punctual := j.punctual(latency)
		if punctual == nil || burst {
			continue
		}
		for _, p := range []float64{50, 90, 95, 99} {
			got := j.distribution(latency).Percentile(p)
			without := punctual.Percentile(p)
			if punctual.count >= samplesFor(p) && farAbove(got, without) {
				return fmt.Sprintf(format, fmt.Sprintf("p%v of %s", p, latency.Title()), got/ms, without/ms)
			}
		}
	}
	return ""
}

// farAbove leaves room for the odd late timer that even an idle machine has.
func farAbove(got, without float64) bool { return got-without > max(20*ms, got/10) }

// punctual returns a latency's samples as they could have been had the client never been late, or nil if none of
// them would differ.
func (t *tally) punctual(l metric.Latency) *Histogram {
	h := t.distribution(l)
	late := &t.lateness[l]
	if h.count == 0 || late.measured.count == 0 {
		return nil
	}
	return h.replace(&late.measured, &late.punctual)
}

// lateness holds, of each latency, just the samples that the client's own lateness raised: as they were measured,
// and as low as they could have been. A request that was sent and read on time costs nothing.
type lateness [metric.Count]struct{ measured, punctual Histogram }

func (l *lateness) add(r *record.Record, sample metric.Sample) {
	var sendLag float64
	if r.SendLag() > ms {
		sendLag = float64(r.SendLag())
	}
	if sendLag == 0 && r.Late == 0 {
		return
	}
	punctual := sample
	if r.LateFirst && !cameInOnePiece(r) {
		// The first chunk came at some unknown time before the read.
		for _, latency := range []metric.Latency{metric.TTFT, metric.TTFAT} {
			if sample[latency] == sample[metric.TTFT] {
				punctual[latency.FromDue()] -= sample[latency]
				punctual[latency] = 0
			}
		}
	}
	for _, latency := range []metric.Latency{metric.TTFT, metric.TTFAT, metric.E2E} {
		punctual[latency.FromDue()] -= sendLag
	}
	punctual[metric.TTFAFromDue] -= sendLag
	punctual[metric.RTFFromDue] *= punctual[metric.E2EFromDue] / sample[metric.E2EFromDue]
	gap, chunks := gapBeforeLateRead(r)
	sample[metric.ITL] = float64(gap)
	punctual[metric.ITL] = float64(gap) / float64(chunks)

	for latency := range metric.Count {
		if punctual[latency] < sample[latency] {
			l[latency].measured.Add(sample[latency])
			l[latency].punctual.Add(punctual[latency])
		}
	}
}

// gapBeforeLateRead returns the longest gap that may have ended in a late read, and how many chunks that read took.
func gapBeforeLateRead(r *record.Record) (longest record.Micros, chunks int) {
	chunks = 1
	if r.Late == 0 {
		return 0, chunks
	}
	sharing := 0 // the chunks after this one that have its stamp
	for i := len(r.Gaps) - 1; i >= 0; i-- {
		if r.Gaps[i] == 0 {
			sharing++
			continue
		}
		if sharing > 0 && sharing <= r.Late && r.Gaps[i] > longest {
			longest = r.Gaps[i]
			chunks = 1 + sharing
		}
		sharing = 0
	}
	return longest, chunks
}

// wasHeld reports whether a request that went twice lost more time than a race with an idle close can take.
// That is one round trip, and opening a connection takes at least as long.
func wasHeld(r *record.Record) bool { return r.Lost > 2*r.Connect+20*ms }

// checkResent shows the requests that went twice, unless they are the rare races that every kept-alive client meets.
func (j *judge) checkResent() {
	const (
		fix = "See whether the server, or a proxy before it, drops requests. " +
			"A client that does not send them again would count them as failures."
		resent = "%d of %d requests were sent twice, because their connection closed with no reply"
	)
	sent := j.Requests.Sent
	switch {
	case j.heldAndResent > 0:
		verdict := Valid
		if j.heldAndResent*100 > sent {
			verdict = Suspect
		}
		j.warn("requests_resent", verdict, fix,
			resent+"; the server had held %d of them first, which their latencies include",
			j.Requests.Reconnects, sent, j.heldAndResent)
	case j.Requests.Reconnects > 1 && j.Requests.Reconnects*100 > sent:
		j.warn("requests_resent", Valid, fix, resent, j.Requests.Reconnects, sent)
	}
}
