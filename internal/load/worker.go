package load

import (
	"cmp"
	"context"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// connectPause keeps a slot from spinning on a server that is gone.
const connectPause = 50 * time.Millisecond

// A worker sends one request at a time, on a connection of its own to each copy of the server.
type worker struct {
	*runner
	ctx         context.Context
	connections []Connection // each is nil until it is first used
	reply       reply        // of the latest request
	notBefore   time.Time    // until when the server has asked not to be sent more
}

func (r *runner) newWorker(ctx context.Context) *worker {
	return &worker{
		runner:      r,
		ctx:         ctx,
		connections: make([]Connection, r.traits.Copies),
		reply:       reply{runner: r},
	}
}

func (w *worker) close() {
	for _, connection := range w.connections {
		if connection != nil {
			connection.Close()
		}
	}
}

// connectionFor returns the connection to a session's copy of the server. Sessions are dealt to the copies in turn.
func (w *worker) connectionFor(session int) Connection {
	server := session % len(w.connections)
	if w.connections[server] == nil {
		w.connections[server] = w.Transport.Connect(w.ctx, server)
	}
	return w.connections[server]
}

// send makes one request and emits its record. It returns when the reply ended, and whether it succeeded.
//
// Work before and after the exchange is in methods of its own, so that it takes no room on the stack meanwhile.
// A worker's stack then fits in 8 KiB, and doubling that would cost 80 MiB at 10,000 streams.
func (w *worker) send(t *ticket) (time.Time, bool) {
	if w.ctx.Err() != nil {
		return time.Now(), false
	}
	hold, affordable := w.Tab.HoldAt(w.Prices[t.step.Class], t.call.Most())
	if !affordable {
		w.tickets.withdraw()
		return time.Now(), false
	}
	rec := w.begin(t)
	w.gauges.InFlight.Add(1)
	free, failure := w.exchange(t, rec)
	w.gauges.InFlight.Add(-1)
	w.complete(t, rec)
	Settle(hold, w.traits, w.reply.usage, failure)
	w.records <- rec

	if failure != nil && cannotConnect(failure.Class) {
		sleep(w.ctx, connectPause)
		return time.Now(), false
	}
	return free, failure == nil
}

// begin returns the record of a ticket's request, and readies the worker for its reply.
func (w *worker) begin(t *ticket) *record.Record {
	rec := t.newRecord()
	w.noteStage(t, rec)
	w.reply.reset(rec, w.wantsReply(t) || w.Count != nil || t.step.Continues)
	return rec
}

// wantsReply reports whether a request's record is to carry the text of its reply.
func (w *worker) wantsReply(t *ticket) bool {
	return !t.warmup && (w.KeepReplies || t.unforced || t.step.Question.Grader != "")
}

// complete adds to a record what is known once its reply has ended.
func (w *worker) complete(t *ticket, rec *record.Record) {
	w.reply.count(&t.step.Item)
	if w.wantsReply(t) {
		rec.Reply = w.reply.content(t)
	}
	if t.session != nil {
		t.session.account(rec)
	}
}

// exchange sends a ticket's call, and reads the reply into rec. It returns when the connection fell free.
func (w *worker) exchange(t *ticket, rec *record.Record) (time.Time, *Failure) {
	connection := w.connectionFor(t.index)
	receipt, failure := connection.Send(t.call)
	rec.Sent = w.since(receipt.Sent)
	rec.Connect = record.From(receipt.Connect)
	rec.Status = receipt.Status
	rec.Reconnected = receipt.Reconnected
	rec.Lost = record.From(receipt.Lost)

	var last Stamp
	if failure == nil {
		last, failure = connection.Receive(w.reply.handle)
	}
	rec.RequestID = connection.RequestID()
	var ended time.Time
	if failure == nil {
		ended = last.At
		w.reply.noteClock(&last)
		rec.End = cmp.Or(rec.End, w.since(ended))
	} else {
		ended = time.Now()
		rec.End = w.since(ended)
		rec.Error = failure.Kind
		rec.Message = failure.Message
		rec.OnPurpose = failure.Kind == record.Cancelled && w.ctx.Err() == nil
		rec.Status = cmp.Or(failure.Status, rec.Status)
		rec.RetryAfter = record.From(failure.RetryAfter)
		w.notBefore = ended.Add(failure.RetryAfter)
	}

	// The time that finishing takes is the server's, so it must not show as the client's lag.
	finishing := time.Now()
	connection.Finish()
	return ended.Add(time.Since(finishing)), failure
}

// newRecord returns a record with what is known before the request is sent.
func (t *ticket) newRecord() *record.Record {
	rec := &record.Record{
		Index:       t.index,
		Warmup:      t.warmup,
		Turn:        t.step.Turn,
		MixClass:    t.step.Class,
		Agent:       t.step.Agent,
		Previous:    t.step.Previous,
		Due:         record.From(t.due),
		Held:        record.From(t.held),
		AskedInput:  t.step.AskedInput,
		AskedOutput: t.step.MaxTokens,
		Unforced:    t.unforced,
		ToCancel:    t.step.CancelAfter > 0,
		Items:       t.step.Texts,
		Audio:       t.step.Audio,
		Images:      t.step.Images,
		ImageHit:    t.step.ImageHit,
		Reusable:    t.step.Reusable,
	}
	rec.SessionRequests = t.step.SessionRequests
	if t.step.Counted {
		rec.Counted = t.step.Tokens
	}
	return rec
}
