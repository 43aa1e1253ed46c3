package shard

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/inferbench/inferbench/internal/fleet"
)

// A link is the operator's end of one worker.
type link struct {
	member *fleet.Session
	order  order
	// release is closed when the worker is to begin, and stop when it is to end early. Either may be nil.
	release, stop <-chan struct{}
}

// run starts the worker, and returns when read has taken its output or the worker has been lost.
// A stop is only asked for, so that the worker's records still come.
func (l link) run(ctx context.Context, read func(*stream) error) error {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(errors.New("it fell silent")) })
	defer silence.Stop()

	stdin, words := io.Pipe()
	defer stdin.Close()
	go l.speak(ctx, words)

	output, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		argv := []string{l.member.Binary, Word, l.member.Dir + "/shard"}
		ended <- l.member.Machine.Exec(ctx, argv, stdin, stdout)
		stdout.Close()
	}()

	err := read(newStream(output, func() { silence.Reset(silenceLimit) }))
	cause := context.Cause(ctx)
	lost := errors.Is(err, io.ErrUnexpectedEOF)
	if !lost {
		cancel(nil) // It has said all that it had to, or nonsense.
	}
	output.Close()
	exit := <-ended
	if lost {
		return cmp.Or(cause, exit, err)
	}
	return err
}

// speak gives the worker its order, and then a word often enough that it knows itself attended.
func (l link) speak(ctx context.Context, to *io.PipeWriter) {
	defer to.Close()
	if err := json.NewEncoder(to).Encode(l.order); err != nil {
		return
	}
	tick := time.Tick(silenceLimit / 12)
	for {
		word := wordStay
		select {
		case <-l.release:
			word = wordGo
			l.release = nil
		case <-l.stop:
			word = wordStop
			l.release, l.stop = nil, nil
		case <-tick:
		case <-ctx.Done():
			return
		}
		if _, err := fmt.Fprintln(to, word); err != nil {
			return
		}
	}
}

// A stream is a worker's output: a JSON value a line.
type stream struct {
	lines *bufio.Reader
	heard func() // called for each line
}

func newStream(from io.Reader, heard func()) *stream {
	return &stream{lines: bufio.NewReaderSize(from, 64<<10), heard: heard}
}

// next returns io.ErrUnexpectedEOF if the worker has gone.
func (s *stream) next(v any) error {
	line, err := s.lines.ReadBytes('\n')
	if err != nil {
		return io.ErrUnexpectedEOF
	}
	s.heard()
	return json.Unmarshal(line, v)
}

// messages shows each message to handle, and returns the last one, which has the outcome.
func (s *stream) messages(handle func(message)) (message, error) {
	for {
		var m message
		if err := s.next(&m); err != nil {
			return m, err
		}
		handle(m)
		if m.Outcome != nil {
			return m, nil
		}
	}
}
