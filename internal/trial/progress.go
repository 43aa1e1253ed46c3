package trial

import (
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
)

// A Watcher is told how this machine's cells go.
type Watcher interface {
	// Watch is called as a repeat begins, and what it returns as that ends.
	Watch(*Progress) (stop func())
	// Prepare tells how far some work before the load is, last with done equal to total. Any goroutine may call it.
	Prepare(what string, done, total int64)
}

// Progress is a repeat under way.
type Progress struct {
	Trial
	Repeat int

	began  time.Time
	gauges load.Gauges

	mu        sync.Mutex
	status    Status
	succeeded int           // in the warm-up too
	measured  time.Duration // when the first measured request that has ended was sent
}

// A Status is a repeat at one moment.
type Status struct {
	Elapsed      time.Duration
	Warmups      int
	Done, Failed int // measured requests that have ended, and their failures
	InFlight     int
	Tokens       int64
	TTFT, E2E    time.Duration // recent; 0 before any
	Left         time.Duration // 0 where it is not known
}

// recentRequests is about how many requests the recent latencies are a mean of.
const recentRequests = 20

func newProgress(t Trial, repeat int) *Progress {
	return &Progress{Trial: t, Repeat: repeat, began: time.Now()}
}

func duration(t record.Micros) time.Duration { return time.Duration(t) * time.Microsecond }

func (p *Progress) add(r *record.Record) {
	if r.Class() == record.Stopped && !r.OnPurpose {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(r)
	if r.Error != "" {
		return
	}
	p.succeeded++
	s, weight := &p.status, time.Duration(min(p.succeeded, recentRequests))
	s.E2E += (duration(r.End-r.Sent) - s.E2E) / weight
	if r.First > 0 {
		s.TTFT += (duration(r.First-r.Sent) - s.TTFT) / weight
	}
}

func (p *Progress) count(r *record.Record) {
	if r.Warmup {
		p.status.Warmups++
		return
	}
	if p.status.Done == 0 {
		p.measured = duration(r.Sent)
	}
	p.status.Done++
	if r.Error != "" && !r.OnPurpose {
		p.status.Failed++
	}
}

// answered returns how many requests have succeeded so far, those of the warm-up too.
func (p *Progress) answered() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.succeeded
}

// Status returns how far the repeat is.
func (p *Progress) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.status
	s.Elapsed = time.Since(p.began)
	s.InFlight = int(p.gauges.InFlight.Load())
	s.Tokens = p.gauges.Tokens.Load()
	s.Left = p.timeLeft(s)
	return s
}

// timeLeft goes by whichever of the cell's count and its duration will end it first.
func (p *Progress) timeLeft(s Status) time.Duration {
	l := p.Cell.Load
	if s.Done == 0 && l.Requests == 0 {
		return l.Duration
	}
	if s.Done == 0 {
		return 0
	}
	spent := s.Elapsed - p.measured
	byTime := max(0, l.Duration+s.E2E-spent)
	byCount := time.Duration(float64(spent) * float64(l.Requests-s.Done) / float64(s.Done))
	switch {
	case l.Requests > 0 && l.Duration > 0:
		return min(byTime, byCount)
	case l.Requests > 0:
		return byCount
	case l.Duration > 0:
		return byTime
	}
	return 0
}
