package measure

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/record"
)

// A timeSeries keeps what depends on when in one repeat it happened.
type timeSeries struct {
	load LoadSpec

	// A session is a request that stands alone, or a conversation. Only its first request follows the schedule.
	sessions     int       // how many measured sessions were started
	sessionsDue  timeRange // when they were due
	sessionsSent timeRange // when their first requests were sent

	measuredSent  timeRange     // the sends of all measured requests
	cancelledSent timeRange     // the sends of those that were cut off
	allSent       timeRange     // every send, the warm-up's too
	lastOutput    record.Micros // the last token of a measured request that was not cut off
	stagesBegan   record.Micros // where the load has stages; the earliest of any shard
	lastEnd       record.Micros // the last end of any request

	// delivered is successful work. It includes the warm-up's, which loads the server just the same.
	delivered cumulativeWork
	// unmeasured is the work of the warm-up and of cancelled requests. It counts towards throughput, because the
	// time that it takes from the measured requests is not idle.
	unmeasured edgeWork
	// A measured success lies wholly within the measured span, and any other request may not. These are their lives,
	// in request-microseconds.
	successLives record.Micros
	otherLives   edgeWork
	// By due time, arrived counts the successful sessions, and waited sums their waits for the first output.
	arrived, waited cumulative
}

// A timeRange is the earliest and the latest of some times.
type timeRange struct{ first, last record.Micros }

func (r *timeRange) include(t record.Micros) {
	r.first = min(r.first, t)
	r.last = max(r.last, t)
}

func (r timeRange) seconds() float64 { return seconds(max(0, r.last-r.first)) }

func seconds(t record.Micros) float64 { return float64(t) / 1e6 }

func newTimeSeries(load LoadSpec) *timeSeries {
	empty := timeRange{first: math.MaxInt64}
	return &timeSeries{
		load:          load,
		sessionsDue:   empty,
		sessionsSent:  empty,
		measuredSent:  empty,
		cancelledSent: empty,
		allSent:       empty,
		stagesBegan:   math.MaxInt64,
	}
}

func (s *timeSeries) add(r *record.Record) {
	s.allSent.include(r.Sent)
	if r.Warmup || r.Error != "" {
		s.otherLives.add(r.Sent, r.End, work{requests: float64(r.End - r.Sent)})
	} else {
		s.successLives += r.End - r.Sent
	}
	s.addWork(r)
	s.lastEnd = max(s.lastEnd, r.End)
	if !r.Warmup {
		s.addMeasured(r)
	}
}

func (s *timeSeries) addMeasured(r *record.Record) {
	s.measuredSent.include(r.Sent)
	s.stagesBegan = min(s.stagesBegan, r.Due-r.StagedDue)
	startsSession := r.Turn <= 1
	if startsSession {
		s.sessions++
		s.sessionsDue.include(r.Due)
		s.sessionsSent.include(r.Sent)
	}
	switch {
	case r.Error == "":
		s.lastOutput = max(s.lastOutput, r.End)
		if startsSession {
			s.arrived.add(r.Due, r.Due, 1)
			s.waited.add(r.Due, r.Due, float64(firstOutput(r)-r.Due))
		}
	case r.Error == record.Cancelled && !r.OnPurpose:
		s.cancelledSent.include(r.Sent)
	default:
		// A failed request ends when its failure is noticed, which may be long after its last token.
		lastChunk := r.First
		for _, gap := range r.Gaps {
			lastChunk += gap
		}
		s.lastOutput = max(s.lastOutput, lastChunk)
	}
}

// firstOutput returns when a reply's first chunk came, or the whole reply if it was not streamed.
func firstOutput(r *record.Record) record.Micros { return cmp.Or(r.First, r.End) }

func workOf(r *record.Record) work {
	return work{
		requests: 1,
		input:    float64(r.Input),
		output:   float64(r.Output),
		items:    float64(r.Items),
		sound:    soundOf(r),
	}
}

func (s *timeSeries) addWork(r *record.Record) {
	done := workOf(r)
	outputBegan := r.Sent
	if len(r.Gaps) > 0 {
		outputBegan = r.First
	}
	switch {
	case r.Error == record.Cancelled && !r.OnPurpose && r.AskedOutput > 0:
		share := min(1, done.output/float64(r.AskedOutput))
		s.unmeasured.add(outputBegan, r.End, work{requests: share, input: share * done.input, output: done.output})
		return
	case r.Error != "":
		return
	case r.Warmup:
		s.unmeasured.add(outputBegan, r.End, done)
	}
	// A closed loop holds as much unfinished work at the window's end as at its
	// start, so a request counts over its whole life. An open loop's queue may
	// grow, and waiting is not work: there it counts while its tokens come.
	from := r.Sent
	if s.load.Paced {
		from = firstOutput(r)
	}
	s.delivered.add(from, r.End, done)
}
