package trial

import (
	"cmp"
	"context"
	"math"
	"mime"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/transport"
	"github.com/inferbench/inferbench/internal/workload"
)

// A job is one repeat, ready to send.
type job struct {
	load.Job
	sequences []*workload.Sequence
	inspector inspector
	seed      uint64 // orders the classes of a mix, and chooses the requests to cancel
}

// newJob prepares a repeat. The caller must close the job, even after an error.
func newJob(
	ctx context.Context, cell plan.Cell, clients []*target.Client, w Workload, repeat Repeat, watcher Watcher,
) (*job, error) {
	l, salt := cell.Load, repeat.Salt
	j := &job{Job: load.Job{
		Count:       w.replyCounter(),
		Concurrency: l.Slots(),
		Warmup:      load.Phase{Requests: warmupRequests(cell), Duration: l.Warm().Duration},
		Measured:    load.Phase{Requests: l.Requests, Duration: l.Duration},
	}}
	j.inspector = newInspector(cell)
	j.KeepReplies = j.inspector.wantsAll()
	j.seed = pace.Seed(cell.Seed, cell.Probe, repeat.Number, false)
	j.Warmup.Schedule, j.Measured.Schedule = schedules(cell, repeat.Number, w.Workload)
	if l.Burst() {
		// Every request goes at once, so only a warm-up that has ended has warmed anything.
		j.Pause = func() {}
	}
	cold := clients[0].ColdField()
	if j.Warmup.Requests > 0 || j.Warmup.Duration > 0 {
		if err := j.draw(ctx, &j.Warmup, w, workload.Draw{Salt: salt, Warmup: true, ColdField: cold}); err != nil {
			return j, err
		}
	}
	encoded := func(done, total int) { watcher.Prepare("Encoding images", int64(done), int64(total)) }
	measured := workload.Draw{Salt: salt, Probe: cell.Probe, Encoded: encoded, ColdField: cold}
	measured.SaveReplies = cell.SaveReplies
	if err := j.draw(ctx, &j.Measured, w, measured); err != nil {
		return j, err
	}
	j.Measured.Source = withCancellations(j.Measured.Source, l, j.seed)
	j.StageStarts = l.Course.Starts()
	var err error
	j.Transport, err = newMixTransport(cell, clients, repeat)
	return j, err
}

// draw gives a phase its requests.
func (j *job) draw(ctx context.Context, phase *load.Phase, w Workload, draw workload.Draw) error {
	if w.classes != nil {
		return j.drawMix(ctx, phase, w.classes, draw)
	}
	draw.Requests = phase.Requests
	sequence, err := w.Draw(ctx, draw)
	if err != nil {
		return err
	}
	j.sequences = append(j.sequences, sequence)
	phase.Source = sequence.Session
	phase.Requests = sequence.Len
	return nil
}

func (j *job) close() {
	for _, sequence := range j.sequences {
		sequence.Close()
	}
}

// warmupRequests are enough that no copy of the server, and no class of a mix, is left cold.
func warmupRequests(cell plan.Cell) int {
	requests, copies := cell.Load.Warm().Requests, int(cell.Server.Copies)
	if requests > 0 {
		requests = max(requests, len(cell.Mix))
	}
	if requests == 0 || copies <= 1 {
		return requests
	}
	return max(requests, copies*cell.Workload.Turns.Typical()*max(1, len(cell.Mix)))
}

// schedules returns nils for a closed loop.
func schedules(cell plan.Cell, repeat int, w *workload.Workload) (warmup, measured pace.Schedule) {
	l := cell.Load
	if !l.Scheduled() {
		return nil, nil
	}
	if l.Replay {
		return pace.Replay(w.Time, l.Speed), pace.Replay(w.Time, l.Speed)
	}
	arrivals := pace.Arrivals{Rate: float64(l.StartRate()), Burstiness: l.Burstiness}
	if l.Arrival == "even" {
		arrivals.Burstiness = math.Inf(1)
	}
	warmupArrivals := arrivals
	warmupArrivals.Seed = pace.Seed(cell.Seed, cell.Probe, repeat, true)
	arrivals.Seed = pace.Seed(cell.Seed, cell.Probe, repeat, false)
	arrivals.Stages = l.Course
	arrivals.Ramp = pace.Ramp{
		To:          l.RampTo,
		Exponential: l.Ramp == "exponential",
		Duration:    l.Duration,
		Requests:    Sessions(cell),
	}
	return warmupArrivals.Schedule(), arrivals.Schedule()
}

// Sessions returns about how many conversations or single requests make up a repeat, or 0 where only time ends it.
func Sessions(cell plan.Cell) int {
	if cell.Mix != nil {
		sessions := 0
		for _, class := range cell.Classes() {
			sessions += Sessions(class.Cell)
		}
		return sessions
	}
	turns := cell.Workload.TypicalRequests()
	return (cell.Load.Requests + turns - 1) / turns
}

// newTransport takes a client for each copy of the server. The class is empty outside a mix.
func newTransport(cell plan.Cell, class string, clients []*target.Client, repeat Repeat) (*transport.HTTP, error) {
	clients = repeat.Adjusted.clients(clients)
	first, server := clients[0], cell.Server
	server.Model = first.Model()
	config := transport.Config{
		Header:   first.Header(),
		TLS:      first.TLS(),
		Protocol: api.Lookup(server.API),
		Options:  optionsOf(cell, first),
		Timeout:  cell.Load.Timeout,
		Once:     repeat.Capped,
		Scrub:    first.Scrub,
	}
	config.Options.Omit = repeat.Adjusted.Omit[class]
	if signer := first.Signer(); signer != nil {
		config.Sign = transport.SignForAWS(signer)
	}
	for _, client := range clients {
		config.URLs = append(config.URLs, client.URL(server.PostPath()))
	}
	if kind := contentType(cell); kind != "" {
		config.Header.Set("Content-Type", kind)
	}
	return transport.New(config)
}

func optionsOf(cell plan.Cell, client *target.Client) api.Options {
	server := cell.Server
	return api.Options{
		Model:       client.Model(),
		Stream:      server.Stream,
		LengthField: client.LengthField(server),
		InputName:   server.InputName,
		Endpoint:    server.SageMakerEndpoint,
		Voice:       cell.Workload.Voice,
		SampleRate:  cell.Workload.SampleRate,
		IgnoreEOS:   cell.Workload.ForcesLength(),
		Extra:       cell.Workload.ExtraBody,
	}
}

// contentType returns what replaces the protocol's own, if anything does.
func contentType(cell plan.Cell) string {
	if own := api.Lookup(cell.Server.API).ContentType; own != "" {
		return own
	}
	w := cell.Workload
	if w.Body == "" || w.ContentType != "" || cell.Server.Headers.Has("Content-Type") {
		return w.ContentType
	}
	return cmp.Or(mime.TypeByExtension(filepath.Ext(w.Body)), "application/octet-stream")
}
