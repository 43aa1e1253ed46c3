package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/wire"
)

// maxChunks ends a stream that never does.
const maxChunks = 1 << 20

// A connection is a load.Connection to one copy of the server.
type connection struct {
	transport *HTTP
	ctx       context.Context
	server    int
	client    *wire.Client
	frames    wire.Frames
	events    wire.EventStream // of a reply in AWS's frames
	sound     *bufio.Reader    // made for the first reply of speech

	// Of the call in hand.
	exchange  *wire.Exchange // nil if nothing was sent
	reply     api.Reply
	texts     []string
	heard     bool // a message has come
	requestID string
	chunks    int  // messages with output
	reusable  bool // the reply ended in good order, so the rest of it is worth reading to keep the socket
}

func (c *connection) Send(prepared load.Call) (load.Receipt, *load.Failure) {
	call := prepared.(*call)
	c.transport = call.from // The classes of a mix have a transport each, and share the connections.
	c.exchange = nil
	c.texts = call.texts
	c.heard = false
	c.requestID = ""
	c.chunks = 0
	c.reusable = false
	c.reply.Reset()
	c.reply.Echo = call.echo
	c.reply.Choices = call.choices
	c.reply.Results = call.results

	head, err := c.transport.head(c.ctx, c.server, call)
	if err != nil {
		return load.Receipt{Sent: time.Now()}, c.transport.failure(unsignedError{err}, 0)
	}
	c.client.CancelAfter = call.cancelAfter
	x, err := c.client.PostWith(head, call.body...)
	clear(call.body) // images are large, and need not be held through the reply
	c.exchange = x
	receipt := load.Receipt{
		Sent:        x.Sent,
		Connect:     x.Connect,
		Reconnected: x.Reconnected,
		Lost:        x.Lost,
		Status:      x.Status,
	}
	return receipt, c.transport.failure(err, x.Status)
}

func (c *connection) Receive(handle func(load.Stamp, []api.Event)) (load.Stamp, *load.Failure) {
	if err := c.receive(handle); err != nil {
		failure := c.transport.failure(err, c.exchange.Status)
		failure.Message = cutAtQuote(failure.Message, c.texts)
		if c.exchange.Status >= http.StatusBadRequest {
			failure.RetryAfter = retryAfter(c.exchange.Header)
		}
		c.reusable = failure.Kind == record.Server
		return c.stamp(), failure
	}
	c.reusable = true
	c.reply.End()
	if len(c.reply.Events) > 0 {
		handle(c.stamp(), c.reply.Events)
	}
	return c.stamp(), nil
}

func (c *connection) Finish() {
	if c.exchange != nil {
		c.exchange.Finish(c.reusable)
	}
}

func (c *connection) Close() { c.client.Close() }

// stamp says when the bytes that were read last arrived.
func (c *connection) stamp() load.Stamp { return load.Stamp(c.exchange.Stamp()) }

func (c *connection) receive(handle func(load.Stamp, []api.Event)) error {
	protocol := c.transport.config.Protocol
	if c.exchange.Status >= http.StatusMultipleChoices {
		return refusal(c.exchange)
	}
	if !protocol.Prompts {
		_, err := io.Copy(io.Discard, c.exchange)
		return err
	}
	c.events.Reset(c.exchange)
	defer c.events.Reset(nil)
	if protocol.Speaks {
		return c.receiveSound(protocol, handle)
	}
	c.frames.Reset(c.body(), c.transport.framing)
	defer c.frames.Reset(nil, c.transport.framing)
	return c.readMessages(protocol, handle)
}

// readMessages hands on the events of each message, up to the protocol's last.
func (c *connection) readMessages(protocol *api.Protocol, handle func(load.Stamp, []api.Event)) error {
	for !c.reply.Done {
		var frame wire.Frame
		var err error
		if c.transport.converse {
			frame.Data, err = c.nextConverseMessage()
		} else {
			frame, err = c.frames.Next()
		}
		if err == io.EOF && protocol.OpenEnded { //nolint:errorlint // Only a clean end.
			break
		}
		if err != nil {
			return c.endedEarly(err)
		}
		if frame.Error {
			return api.ServerError(api.Explain(string(frame.Data)))
		}

		if !c.heard {
			c.noteRequestID(frame.Data)
		}
		err = protocol.Read(&c.reply, frame.Data)
		events := c.reply.Events
		if len(events) > 0 {
			handle(c.stamp(), events)
		}
		if err != nil {
			if frame.Cut && errors.Is(err, api.ErrMalformed) {
				return c.endedEarly(io.EOF)
			}
			return err
		}

		if hasOutput(events) {
			c.chunks++
		}
		if c.chunks > maxChunks {
			return errEndless
		}
		if c.frames.Framing() == wire.Whole {
			c.reply.Done = true
		}
	}

	saidNothing := c.chunks == 0 && c.reply.Output == api.Unknown && c.reply.Finish == ""
	if saidNothing && (protocol.Generates || !c.reply.Done) {
		return errEmpty
	}
	return nil
}

func hasOutput(events []api.Event) bool {
	for i := range events {
		if events[i].IsOutput() {
			return true
		}
	}
	return false
}

// endedEarly judges a body that stopped before the protocol's last message.
func (c *connection) endedEarly(err error) error {
	if exception, ok := errors.AsType[wire.Exception](err); ok {
		return api.AWSError(0, exception.Name, exception.Detail)
	}
	switch {
	case errors.Is(err, wire.ErrTimeout), errors.Is(err, context.Canceled), errors.Is(err, wire.ErrTooLarge),
		errors.Is(err, wire.ErrBadFrame), errors.Is(err, wire.ErrCutFrame):
		return err
	case c.reply.Finished():
		return nil // all the output came
	case err == io.EOF: //nolint:errorlint // Only a clean end.
		return errTruncated
	}
	return fmt.Errorf("%w: %w", errTruncated, err)
}
