package trial

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Watcher is told how this machine's cells go.
type Watcher interface {
	// Watch is called as a repeat begins, and what it returns as that ends.
	Watch(*Progress) (stop func())
	// Prepare tells how far some work before the load is, last with done equal to total. Any goroutine may call it.
	Prepare(what string, done, total int64)
}

// A Place says which repeat of the run a machine is sending.
type Place struct {
	Cell, CellID    string
	Number, Of      int // as in a Trial
	Repeat, Repeats int // Repeat is from 0.
	// InOrder says that the rest of this cell's repeats come next, and then the next cell.
	InOrder bool
}

// Place returns the place of one of the trial's repeats.
func (t Trial) Place(repeat int) Place {
	return Place{
		Cell:    t.Cell.Name,
		CellID:  t.Cell.Params().ID(),
		Number:  t.Number,
		Of:      t.Of,
		Repeat:  repeat,
		Repeats: t.Cell.Repeat,
		InOrder: t.Cell.Probe == 0 && !t.Cell.Interleave,
	}
}

// A Status is one machine's repeat at one moment. Remote hosts and shards send it to the operator as JSON.
type Status struct {
	Place
	// Host is empty for this machine. Shard counts from 1, and is 0 where one machine sends the whole load.
	Host  string
	Shard int
	Ended bool

	Elapsed  time.Duration
	Left     time.Duration // 0 where it is not known
	Planned  int           // requests; 0 where only time ends the repeat
	Warmups  int
	InFlight int
	Tokens   int64 // of output, the warm-up's and those of replies under way too
	Totals
	Errors map[string]int // by their kind
	Recent []Reading
	Server map[string]float64 // the latest of each figure of telemetry, unless it is stale
}

// Totals count the measured requests that have ended, as a cell's result does.
type Totals struct {
	OK, Failed, Cancelled int
	Input, Output         int64
	Latencies             [metric.Count]LatencySum
}

// A LatencySum adds up the requests that have one latency.
type LatencySum struct {
	Count int64
	MS    float64
}

// Done is the number of measured requests that have ended.
func (t Totals) Done() int { return t.OK + t.Failed + t.Cancelled }

// Add adds the totals of another repeat, or of another machine.
func (t *Totals) Add(other Totals) {
	t.OK += other.OK
	t.Failed += other.Failed
	t.Cancelled += other.Cancelled
	t.Input += other.Input
	t.Output += other.Output
	for latency, sum := range other.Latencies {
		t.Latencies[latency].Count += sum.Count
		t.Latencies[latency].MS += sum.MS
	}
}

// Progress is a repeat under way.
type Progress struct {
	began    time.Time
	duration time.Duration
	openLoop bool
	gauges   load.Gauges

	mu        sync.Mutex
	status    Status
	recent    recent
	succeeded int           // in the warm-up too
	measured  time.Duration // when the first measured request that has ended was sent
	// readAt holds when each figure of telemetry last came.
	readAt map[string]time.Time
}

// staleAfter is how long a figure of telemetry is shown. A frozen server sends none, and its last would mislead.
const staleAfter = 3 * time.Second

func newProgress(t Trial, repeat int, part *Part) *Progress {
	spec := results.SpecOf(t.Cell)
	status := Status{
		Place:   t.Place(repeat),
		Planned: t.Cell.Load.Requests,
		Errors:  map[string]int{},
		Server:  map[string]float64{},
	}
	if part != nil {
		status.Planned = (status.Planned + part.Of - 1 - part.Index) / part.Of
	}
	return &Progress{
		began:    time.Now(),
		duration: t.Cell.Load.Duration,
		openLoop: spec.Load.OpenLoop,
		status:   status,
		recent:   newRecent(spec),
		readAt:   map[string]time.Time{},
	}
}

func duration(t record.Micros) time.Duration { return time.Duration(t) * time.Microsecond }

func (p *Progress) add(r *record.Record) {
	if r.Class() == record.Stopped && !r.OnPurpose {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var sample metric.Sample
	if r.Error == "" {
		sample = metric.Of(r, p.openLoop)
		p.succeeded++
		p.recent.add(r, sample)
	}
	if r.Warmup {
		p.status.Warmups++
		return
	}
	if p.status.Done() == 0 {
		p.measured = duration(r.Sent)
	}
	switch {
	case r.Error == "":
		p.status.addSuccess(r, sample)
	case r.OnPurpose:
		p.status.Cancelled++
	default:
		p.status.Failed++
		p.status.Errors[r.Error]++
	}
}

func (t *Totals) addSuccess(r *record.Record, sample metric.Sample) {
	t.OK++
	t.Input += int64(r.Input)
	t.Output += int64(r.Output)
	for latency, micros := range sample {
		if !math.IsNaN(micros) && !math.IsInf(micros, 0) {
			t.Latencies[latency].Count++
			t.Latencies[latency].MS += micros / 1e3
		}
	}
}

func (p *Progress) sample(s telemetry.Sample) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.status.Server, s.Values) // A slow source has samples of its own.
	now := time.Now()
	for name := range s.Values {
		p.readAt[name] = now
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
	s := p.status
	s.Errors = maps.Clone(s.Errors)
	s.Server = maps.Clone(s.Server)
	maps.DeleteFunc(s.Server, func(name string, _ float64) bool { return time.Since(p.readAt[name]) > staleAfter })
	recent := p.recent.clone()
	measured := p.measured
	p.mu.Unlock() // Sorting is not to hold up the records.

	s.Elapsed = time.Since(p.began)
	s.InFlight = int(p.gauges.InFlight.Load())
	s.Tokens = p.gauges.Tokens.Load()
	s.Recent = recent.readings()
	s.Left = p.timeLeft(s, s.Elapsed-measured)
	return s
}

// timeLeft goes by whichever of the cell's count and its duration will end it first.
func (p *Progress) timeLeft(s Status, spent time.Duration) time.Duration {
	done := s.Done()
	if done == 0 && s.Planned == 0 {
		return p.duration
	}
	if done == 0 {
		return 0
	}
	e2e := s.Latencies[metric.E2E]
	drain := time.Duration(e2e.MS / float64(max(1, e2e.Count)) * float64(time.Millisecond))
	byTime := max(0, p.duration+drain-spent)
	byCount := max(0, time.Duration(float64(spent)*float64(s.Planned-done)/float64(done)))
	switch {
	case s.Planned > 0 && p.duration > 0:
		return min(byTime, byCount)
	case s.Planned > 0:
		return byCount
	case p.duration > 0:
		return byTime
	}
	return 0
}
