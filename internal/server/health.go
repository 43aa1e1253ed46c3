package server

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	// A server is taken for dead once it has failed this many health checks in a row, with a pause after each.
	failedChecks = 3
	checkPause   = 200 * time.Millisecond
)

// Probe asks a running server for its health, since a front end may outlive its engine. If the server keeps answering
// 5xx or refusing connections, it has died, and Died says so from then on. Silence is an error but no death: the
// server may only be busy.
func (s *Server) Probe(ctx context.Context) error {
	for checks := 1; ; checks++ {
		if err := s.Died(); err != nil {
			return err
		}
		status, err := s.client.health(ctx, s.healthPath)
		if status < 500 && !errors.Is(err, syscall.ECONNREFUSED) {
			return s.scrubbed(err)
		}
		if checks == failedChecks {
			err = fmt.Errorf("the server no longer passes its health check: %w", s.scrubbed(err))
			s.unhealthy.Store(&err)
			return s.Died()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(checkPause):
		}
	}
}

// scrubbed takes the secrets out of an error, which may quote a reply.
func (s *Server) scrubbed(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(s.secrets.Scrub(err.Error()))
}

// Died is nil unless the server has ended by itself, or Probe has found it dead. Then it says what the log shows.
func (s *Server) Died() error {
	select {
	case <-s.guard.ended:
		if end := s.guard.end; end.Exit != "" {
			return withLog(fmt.Errorf("the server ended: %s", end.Exit), lastExceptions(s.log), end.Tail)
		}
	default:
	}
	if err := s.unhealthy.Load(); err != nil {
		return withLog(*err, lastExceptions(s.log), "")
	}
	return nil
}
