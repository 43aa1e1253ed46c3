package trial

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// Local is the Site that sends from this machine.
type Local struct {
	Targets   *target.Pool
	Workloads *Workloads
	Watcher   Watcher
	// Budget, if set, is charged for the cells whose tokens have a price.
	Budget *spend.Budget
	// Adjusted holds what trial requests have shown of each server. It must not be nil.
	Adjusted map[string]Adjustments
}

// Open implements Site.
func (l Local) Open(ctx context.Context, t Trial, dirs target.Dirs) (Sender, error) {
	server, err := l.Targets.Open(ctx, t.Cell, dirs)
	if err != nil {
		return nil, err
	}
	work, err := l.Workloads.Open(ctx, t.Cell, server.Clients()[0])
	if err != nil {
		if err := server.Close(ctx); err != nil {
			return nil, err
		}
		return nil, WorkloadError{err}
	}
	return &LocalSender{
		Trial:    t,
		Target:   server,
		Workload: work,
		Sources:  append(server.Sources(), l.Targets.HostSources(server, t.Cell.Server)...),
		Metrics:  server.Metrics(),
		Watcher:  l.Watcher,
		Budget:   l.Budget,
		Adjusted: l.Adjusted,
	}, nil
}

// Gone implements Site.
func (l Local) Gone(ctx context.Context, cell plan.Cell) bool {
	client := l.Targets.Running(cell)
	return client != nil && client.Reach(ctx) != nil
}

// A LocalSender sends a cell's load from this machine. Every repeat is wired here, a shard's too.
type LocalSender struct {
	Trial
	Target   target.Target
	Workload Workload
	// Sources and Metrics, which may be nil, are sampled through each repeat, unless the cell turns telemetry off.
	Sources []telemetry.Source
	Metrics telemetry.Source
	Watcher Watcher
	// Budget and Adjusted are as in Local.
	Budget   *spend.Budget
	Adjusted map[string]Adjustments
	// Part, if set, makes this one of several machines that share the load.
	Part *Part
}

// A Part is one machine's share of a repeat.
type Part struct {
	Index, Of int
	// Ready is called once the first requests are built. The load starts when it returns.
	Ready func()
	// Started is called as the load starts.
	Started func()
}

// Facts implements Sender.
func (s *LocalSender) Facts() Facts {
	return Facts{Server: s.Target.Facts(), Tokenizer: s.Workload.Tokenizer()}
}

// Close implements Sender.
func (s *LocalSender) Close(ctx context.Context) error { return s.Target.Close(ctx) }

// Send implements Sender.
func (s *LocalSender) Send(ctx context.Context, repeat Repeat, sink Sink) (results.Outcome, error) {
	tab := s.Budget.Tab(s.Cell.TokenPrice)
	repeat.Capped = tab != nil && s.Budget.Limited()
	outcome, err := s.send(ctx, repeat, sink, tab)
	outcome.Spent = tab.Account()
	return outcome, errors.Join(err, s.Budget.Save())
}

func (s *LocalSender) send(ctx context.Context, repeat Repeat, sink Sink, tab *spend.Tab) (results.Outcome, error) {
	if s.Part == nil {
		var err error
		repeat.Adjusted, err = s.Try(ctx, repeat, tab)
		if err != nil && ctx.Err() == nil {
			return results.Outcome{}, err
		}
	}
	j, err := newJob(ctx, s.Cell, s.Target.Clients(), s.Workload, repeat, s.Watcher)
	defer j.close()
	if ctx.Err() != nil {
		return results.Outcome{Outcome: record.Outcome{Interrupted: true}}, nil
	}
	if err != nil {
		return results.Outcome{}, err
	}
	j.Tab = tab
	j.Prices = s.Cell.ClassPrices
	wholeIndex, err := s.takePart(&j.Job)
	if err != nil {
		return results.Outcome{}, err
	}

	// A shard that stopped alone would lighten the load that the others measure.
	if s.Cell.Probe > 0 && s.Part == nil {
		turns := int(math.Ceil(s.Workload.RequestsPerSession()))
		j.Hopeless = measure.NewLookout(results.SpecOf(s.Cell), s.Cell.Load.Requests, turns).Hopeless
	}

	progress := newProgress(s.Trial, repeat.Number, s.Part)
	sampler := s.newSampler(ctx, repeat, sink, progress)
	defer sampler.end(ctx)
	j.Started = func(start time.Time) {
		if s.Part != nil {
			s.Part.Started()
		}
		sampler.begin(ctx, start)
	}
	stopWatching := s.Watcher.Watch(progress)
	defer stopWatching()
	endLog := s.followLog(ctx, &j.Job, repeat, progress)

	defer collectSooner(j.Concurrency)()

	var outcome results.Outcome
	var failed bool
	loading, health := watchHealth(ctx, s.Target)
	outcome.Outcome, err = load.Run(loading, j.Job, &progress.gauges, func(r *record.Record) error {
		r.Repeat = repeat.Number
		r.Unforced = r.Unforced || slices.Contains(repeat.Adjusted.Omit[r.MixClass], api.IgnoreEOSField)
		failed = failed || r.Error != "" && r.Error != record.Cancelled
		r.Index = wholeIndex(r.Index)
		health.add(r)
		j.inspector.inspect(r)
		progress.add(r)
		sampler.add(r)
		return sink.Record(r)
	})
	health.end(ctx, &outcome)
	endLog(&outcome)
	outcome.Omitted = repeat.Adjusted.omitted()
	if failed {
		outcome.Address = s.address(repeat.Adjusted)
	}
	outcome.Findings = append(outcome.Findings, s.Target.Health()...)
	outcome.Findings = append(outcome.Findings, s.Workload.Findings(s.Target.Clients()[0].Model())...)
	return outcome, err
}

// address returns where the requests go, without its secrets. The copies of a server differ only in their ports.
func (s *LocalSender) address(adjusted Adjustments) string {
	client := adjusted.clients(s.Target.Clients())[0]
	server := s.Cell.Server
	server.Model = client.Model()
	return client.ScrubKeys(plan.ShownURL(client.URL(server.PostPath()).String()))
}

// takePart cuts the job down to this machine's share. It returns what gives a request its index in the whole job.
func (s *LocalSender) takePart(job *load.Job) (func(int) int, error) {
	if s.Part == nil {
		return func(index int) int { return index }, nil
	}
	if requests := job.Measured.Requests; requests > 0 && requests < s.Part.Of {
		return nil, errors.New("there are fewer requests than shards")
	}
	job.Ready = s.Part.Ready
	return job.Share(s.Part.Index, s.Part.Of).Whole, nil
}

// followLog makes the job pause after its warm-up, if the target has a log that needs it.
// What it returns must be called once the job has run.
func (s *LocalSender) followLog(ctx context.Context, job *load.Job, repeat Repeat, p *Progress) func(*results.Outcome) {
	logger, hasLog := s.Target.(target.Logger)
	if !hasLog {
		return func(*results.Outcome) {}
	}
	var begun bool
	job.Pause = func() {
		begun = true
		logger.BeginMeasured(ctx, repeat.Number, p.answered())
	}
	return func(outcome *results.Outcome) {
		if begun {
			status := p.Status()
			logger.EndMeasured(ctx, status.Done(), status.Done()-status.Failed, outcome)
		}
	}
}
