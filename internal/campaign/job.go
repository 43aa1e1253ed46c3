package campaign

import (
	"cmp"
	"context"
	"math"
	"mime"
	"net/url"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/transport"
	"github.com/inferbench/inferbench/internal/workload"
)

// job prepares one repeat. The caller must call release, even after an error.
func (c *Campaign) job(ctx context.Context, cell plan.Cell, target *target, s supply, salt string) (job load.Job, release func(), err error) {
	server, w, l := cell.Server, cell.Workload, cell.Load
	server.Model = target.model
	job = load.Job{
		Count: s.tokenizer.reply, Concurrency: l.Concurrency,
		Warmup:   load.Phase{Requests: l.Warm().Requests, Duration: l.Warm().Duration},
		Measured: load.Phase{Requests: l.Requests, Duration: l.Duration},
	}
	if l.Burst() {
		job.Pause = func() {} // every request goes at once, so only a warm-up that has ended has warmed anything
	}
	if job.Warmup.Requests > 0 && server.Copies > 1 {
		job.Warmup.Requests = max(job.Warmup.Requests, int(server.Copies)*w.Turns) // so that none is cold
	}
	var sequences []*workload.Sequence
	release = func() {
		for _, sequence := range sequences {
			sequence.Close()
		}
	}
	for _, phase := range []*load.Phase{&job.Warmup, &job.Measured} {
		draw := workload.Draw{Salt: salt, Warmup: phase == &job.Warmup, Requests: phase.Requests}
		phase.Schedule = schedule(cell, s.Workload, draw.Warmup)
		if !draw.Warmup {
			draw.Encoded = func(done, total int) { c.Watcher.Prepare("Encoding images", int64(done), int64(total)) }
		} else if phase.Requests == 0 && phase.Duration == 0 {
			continue
		}
		sequence, err := s.Draw(ctx, draw)
		if err != nil {
			return job, release, err
		}
		phase.Source, phase.Requests, sequences = sequence.Session, sequence.Len, append(sequences, sequence)
	}
	config := transport.Config{
		URLs:     []*url.URL{target.url(server.PostPath())},
		Header:   target.header.Clone(),
		TLS:      target.tls,
		Protocol: api.Lookup(server.API),
		Options: api.Options{
			Model: server.Model, Stream: server.Stream, LengthField: target.lengthField(server), InputName: server.InputName,
			IgnoreEOS: w.IgnoreEOS, Extra: w.ExtraBody,
		},
		Timeout: l.Timeout,
		Scrub:   target.scrub,
	}
	for _, other := range target.others {
		config.URLs = append(config.URLs, other.url(server.PostPath()))
	}
	if kind := contentType(cell); kind != "" {
		config.Header.Set("Content-Type", kind)
	}
	job.Transport, err = transport.New(config)
	return job, release, err
}

func contentType(cell plan.Cell) string {
	w := cell.Workload
	if w.Body == "" || w.ContentType != "" || cell.Server.Headers.Has("Content-Type") {
		return w.ContentType
	}
	return cmp.Or(mime.TypeByExtension(filepath.Ext(w.Body)), "application/octet-stream")
}

func schedule(cell plan.Cell, w *workload.Workload, warmup bool) pace.Schedule {
	l := cell.Load
	arrivals := pace.Arrivals{Rate: float64(l.Rate), Burstiness: l.Burstiness, Seed: uint64(cell.Seed)}
	if l.Arrival == "even" {
		arrivals.Burstiness = math.Inf(1)
	}
	switch {
	case !l.Scheduled():
		return nil
	case l.Replay:
		return pace.Replay(w.Time, l.Speed)
	case warmup:
		arrivals.Seed = ^arrivals.Seed
	default:
		conversations := (l.Requests + cell.Workload.Turns - 1) / cell.Workload.Turns
		arrivals.Ramp = pace.Ramp{To: l.RampTo, Exponential: l.Ramp == "exponential", Duration: l.Duration, Requests: conversations}
	}
	return arrivals.Schedule()
}
