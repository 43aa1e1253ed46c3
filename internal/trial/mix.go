package trial

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/transport"
	"github.com/inferbench/inferbench/internal/workload"
)

// A class is one class of a mix, with a whole workload of its own.
type class struct {
	plan.ClassCell
	Workload
}

// openMix opens the workload of each class. The first stands for the mix where only one can.
func (all *Workloads) openMix(ctx context.Context, cell plan.Cell, server *target.Client) (Workload, error) {
	var classes []class
	for _, c := range cell.Classes() {
		w, err := all.openClass(ctx, c, server)
		if err != nil {
			return Workload{}, fmt.Errorf("class %s: %w", c.Class, err)
		}
		classes = append(classes, class{c, w})
	}
	mix := classes[0].Workload
	mix.classes = classes
	return mix, nil
}

func (all *Workloads) openClass(ctx context.Context, c plan.ClassCell, server *target.Client) (Workload, error) {
	if server == nil {
		return all.Open(ctx, c.Cell, nil)
	}
	client, err := server.ForClass(c)
	if err != nil {
		return Workload{}, err
	}
	return all.Open(ctx, c.Cell, client)
}

// Notes returns what the user should know of the workload, for a cell whose requests otherwise name that model.
func (w Workload) Notes(model string) []workload.Note {
	if w.classes == nil {
		return w.Workload.Notes(model)
	}
	var notes []workload.Note
	for _, c := range w.classes {
		own := model
		if c.OwnModel != "" {
			own = c.OwnModel
		}
		for _, note := range append(c.Notes(own), c.shareNote()...) {
			note.Message = "class " + c.Class + ": " + note.Message
			notes = append(notes, note)
		}
	}
	return notes
}

// shareNote says where a class's part of the requests was set before its file showed that it holds sessions.
func (c class) shareNote() []workload.Note {
	if c.Load.Requests == 0 || c.Cell.Workload.Dataset == "" || c.Cell.Workload.Turns.Max > 1 || !c.HasSessions() {
		return nil
	}
	return []workload.Note{{
		Code: "class_share",
		Message: fmt.Sprintf("its sessions have %.3g requests each, so its weight is its share of the requests, "+
			"and not of the arrivals", c.RequestsPerSession()),
		Fix: "End the cell by --duration instead of --requests.",
	}}
}

// RequestsPerSession returns the mean number, or in a mix the highest of the classes' means.
func (w Workload) RequestsPerSession() float64 {
	most := w.Workload.RequestsPerSession()
	for _, c := range w.classes {
		most = max(most, c.RequestsPerSession())
	}
	return most
}

// Summary says what was understood of any recorded traffic.
func (w Workload) Summary() string {
	if w.classes == nil {
		return w.Workload.Summary()
	}
	var lines []string
	for _, c := range w.classes {
		if summary := c.Summary(); summary != "" {
			lines = append(lines, summary)
		}
	}
	return strings.Join(lines, " ")
}

// ImagesDigest stands for the user's images that the workload draws. It is empty if there are none.
func (w Workload) ImagesDigest() string {
	if w.classes == nil {
		return w.Workload.ImagesDigest()
	}
	var digests string
	for _, c := range w.classes {
		digests += c.ImagesDigest()
	}
	return digests
}

// replyCounter returns what counts the tokens of a reply that came with no usage, or nil.
func (w Workload) replyCounter() func(string) int {
	if slices.ContainsFunc(w.classes, func(c class) bool { return c.tokenizer != w.tokenizer }) {
		return nil // One class's tokenizer would miscount another's replies.
	}
	return w.tokenizer.countReply
}

// drawMix gives a phase the sessions of all the classes, on one arrival process.
func (j *job) drawMix(ctx context.Context, phase *load.Phase, classes []class, draw workload.Draw) error {
	deal := &pace.Deal{Seed: j.seed}
	for _, c := range classes {
		deal.Shares = append(deal.Shares, c.Share)
	}
	warmups := pace.Apportion(phase.Requests, deal.Shares, nil)
	parts := make([]load.Phase, len(classes))
	for i, c := range classes {
		parts[i].Requests = c.Load.Requests
		if draw.Warmup {
			parts[i].Requests = warmups[i]
		}
		own := draw
		if draw.Salt != "" {
			own.Salt += "/" + c.Class
		}
		if err := j.draw(ctx, &parts[i], c.Workload, own); err != nil {
			return fmt.Errorf("class %s: %w", c.Class, err)
		}
		deal.Total += parts[i].Requests
	}
	if phase.Requests == 0 {
		deal.Total = 0
	}
	if deal.Total > 0 {
		// Each class has a fixed number of sessions now, and every one of them must be dealt once.
		for i, part := range parts {
			deal.Shares[i] = float64(part.Requests) / float64(deal.Total)
		}
	}
	phase.Requests = deal.Total
	phase.Source = func(index int) (load.Session, error) {
		place := deal.At(index)
		session, err := parts[place.Class].Source(place.Index)
		return markedSession{session, func(step *workload.Step) { step.Class = classes[place.Class].Class }}, err
	}
	return nil
}

// A markedSession has each of its steps marked before that is sent.
type markedSession struct {
	load.Session
	mark func(*workload.Step)
}

func (s markedSession) First() workload.Step {
	step := s.Session.First()
	s.mark(&step)
	return step
}

func (s markedSession) Next(last workload.Reply) []workload.Step {
	steps := s.Session.Next(last)
	for i := range steps {
		s.mark(&steps[i])
	}
	return steps
}

// A mixTransport has each request prepared by its class's transport. All classes share the connections.
type mixTransport struct {
	*transport.HTTP
	byClass map[string]*transport.HTTP
}

func (t mixTransport) Prepare(request api.Request) (load.Call, error) {
	return t.byClass[request.Class].Prepare(request)
}

// newMixTransport returns the cell's own transport if that has no mix.
func newMixTransport(cell plan.Cell, clients []*target.Client, repeat Repeat) (load.Transport, error) {
	if cell.Mix == nil {
		return newTransport(cell, "", clients, repeat)
	}
	mix := mixTransport{byClass: map[string]*transport.HTTP{}}
	for _, c := range cell.Classes() {
		var own []*target.Client
		for _, client := range clients {
			forClass, err := client.ForClass(c)
			if err != nil {
				return nil, err
			}
			own = append(own, forClass)
		}
		carrier, err := newTransport(c.Cell, c.Class, own, repeat)
		if err != nil {
			return nil, fmt.Errorf("class %s: %w", c.Class, err)
		}
		mix.HTTP, mix.byClass[c.Class] = carrier, carrier
	}
	return mix, nil
}

// previewMix returns the first request of each class.
func previewMix(
	ctx context.Context, client *target.Client, w Workload, repeat Repeat, watcher Watcher,
) ([]Request, error) {
	var shown []Request
	for _, c := range w.classes {
		own, err := client.ForClass(c.ClassCell)
		if err != nil {
			return nil, fmt.Errorf("class %s: %w", c.Class, err)
		}
		salted := repeat
		if repeat.Salt != "" {
			salted.Salt += "/" + c.Class
		}
		requests, err := previewRepeat(ctx, c.Cell, own, c.Workload, salted, watcher)
		if err != nil {
			return nil, fmt.Errorf("class %s: %w", c.Class, err)
		}
		requests[0].Class = c.Class
		shown = append(shown, requests[0])
	}
	return shown, nil
}
