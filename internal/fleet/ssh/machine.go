package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/shell"
)

// A Machine runs commands over one connection, which it opens whenever it has none.
type Machine struct {
	target Target
	lock   chan struct{} // guards conn; unlike a mutex, waiting for it can be cancelled
	conn   *connection
}

// Open does no I/O.
func Open(t Target) *Machine { return &Machine{target: t, lock: make(chan struct{}, 1)} }

func (m *Machine) connection(ctx context.Context) (*connection, error) {
	select {
	case m.lock <- struct{}{}:
		defer func() { <-m.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if m.conn != nil {
		select {
		case <-m.conn.ended:
		default:
			return m.conn, nil
		}
	}
	h, err := m.target.route()
	if err != nil {
		return nil, err
	}
	m.conn, err = h.dial(ctx, m.target.Dir)
	return m.conn, err
}

// Close ends the connection.
func (m *Machine) Close() {
	m.lock <- struct{}{}
	defer func() { <-m.lock }()
	if m.conn != nil {
		m.conn.Close()
		m.conn = nil
	}
}

// Exec implements fleet.Machine.
func (m *Machine) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c, err := m.connection(ctx)
	if err != nil {
		return err
	}
	// A cancelled command is not waited for: the other end may never answer.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	streams := &streams{in: stdin, out: cmp.Or(stdout, io.Discard), fail: cancel}
	defer streams.detach()
	result := make(chan error, 1)
	go func() { result <- c.run(ctx, shell.Join(argv...), streams) }()
	select {
	case err = <-result:
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (c *connection) run(ctx context.Context, command string, s *streams) error {
	session, err := c.NewSession()
	if err != nil {
		return c.lost(err)
	}
	defer session.Close()
	var stderr tailBuffer
	session.Stdin = s
	session.Stdout = s
	session.Stderr = &stderr
	if err := session.Start(command); err != nil {
		return c.lost(err)
	}
	stopWatching := context.AfterFunc(ctx, func() {
		_ = session.Signal(ssh.SIGTERM) // not every server passes it on
		session.Close()
	})
	defer stopWatching()
	err = session.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx) // the connection is still good for others
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &fleet.ExitError{Code: exit.ExitStatus(), Stderr: stderr.String()}
	}
	if err == nil || errors.Is(err, io.EOF) { // it succeeded without reading all its input
		return nil
	}
	return c.lost(err)
}

// lost makes sure that the next command gets a new connection.
func (c *connection) lost(err error) error {
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return err // there are too many sessions at once, and the others can go on
	}
	c.Close()
	<-c.ended
	return fmt.Errorf("the SSH connection was lost: %w", err)
}

// streams are a command's input and output.
// A failure of either ends the command, which would otherwise wait for ever.
type streams struct {
	in   io.Reader
	fail func(error)
	mu   sync.Mutex
	out  io.Writer
}

func (s *streams) Read(p []byte) (int, error) {
	if s.in == nil {
		return 0, io.EOF
	}
	n, err := s.in.Read(p)
	if err != nil && err != io.EOF {
		s.fail(err)
	}
	return n, err
}

func (s *streams) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.out.Write(p); err != nil {
		s.out = io.Discard
		s.fail(err)
	}
	return len(p), nil
}

// detach stops all writing to the caller's writer, as the command may outlive Exec.
func (s *streams) detach() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = io.Discard
}

// A tailBuffer keeps the end of what is written to it.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	const keep = 4096
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
