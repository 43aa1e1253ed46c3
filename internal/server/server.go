// Package server starts a model server, and sees to it that no process of it outlives us.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
)

// A Spec says what to start.
type Spec struct {
	// Its TensorParallel and Copies must be numbers, not "all" or "max". They are 0 where none was given.
	plan.Server
	// Copy says which of the Copies this is, from 0.
	Copy int
	// Dir is the process's working directory, and what Program and a model file are relative to. Empty is ours.
	Dir string
	// GPUs is how many are visible.
	GPUs int
	// Card and CardMiB are the name and memory of the first of them, where nvidia-smi has told those.
	Card    string
	CardMiB int
	// Log is the file that the server's output is appended to.
	Log string
	// Header goes with health requests, and may hold the API key.
	Header http.Header

	// unknownFlags are those of our own choosing that this version of the engine has refused.
	unknownFlags []string
}

// A Server is one that we started. It runs until Stop, or until our process ends.
type Server struct {
	URL string
	// Model is the name to send in requests. Where it is empty, ask the server.
	Model string
	// Command is as started, and holds no secrets.
	Command []string
	Startup time.Duration
	// LeftOut has the flags of our own choosing that this version of the engine does not know.
	LeftOut []string
	// Overridden says which settings of the model's own gave way to the plan's, if any did.
	Overridden string

	port     int
	guard    *guard
	unload   func()
	stop     sync.Once
	leftover error

	client     client
	healthPath string
	unhealthy  atomic.Pointer[error]
	log        string
	secrets    secret.Scrubber
}

// Check finds what would keep a server from starting. It starts and changes nothing.
func Check(spec Spec) error {
	_, err := newLaunch(spec, spec.Port)
	return err
}

// Start returns once the server is ready. After an error, nothing of it is left.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	port, err := choosePort(spec)
	if err != nil {
		return nil, err
	}
	l, err := newLaunch(spec, port)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + address(l.localPort), Model: l.served, port: l.localPort}
	s.LeftOut = spec.leftOut()
	s.client = client{s.URL, l.Header}
	s.healthPath = cmp.Or(l.Health, l.preset.health)
	s.log = spec.Log
	s.secrets = l.job.Secrets
	for _, word := range l.job.Command {
		s.Command = append(s.Command, l.job.Secrets.Scrub(word))
	}
	// Docker may have a login or a credential helper of its own, so this matters only if the start fails.
	loginErr := l.logInToECR(ctx)
	began := time.Now()
	s.guard, err = startGuard(l.job, spec.Log)
	if err != nil {
		return nil, fmt.Errorf("start the server: %w", err)
	}
	if err := s.await(ctx, l); err != nil {
		s.Stop()
		end := s.guard.end
		refused := refusedFlags(end.Tail, l.optionalFlags)
		if len(refused) > 0 && s.leftover == nil {
			spec.unknownFlags = slices.Concat(spec.unknownFlags, refused)
			return Start(ctx, spec)
		}
		if end.Exit != "" {
			err = fmt.Errorf("the server ended before it was ready: %s", end.Exit)
		}
		return nil, withLog(errors.Join(err, loginErr, s.leftover), firstExceptions(spec.Log), end.Tail)
	}
	s.Startup = time.Since(began)
	s.unload = l.unload
	s.Overridden = l.overridden
	return s, nil
}

// await waits for health and then takes the engine's own steps, all within the time allowed.
func (s *Server) await(parent context.Context, l *launch) error {
	limit := cmp.Or(l.StartTimeout, 15*time.Minute)
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	go func() {
		select {
		case <-s.guard.ended:
			cancel()
		case <-ctx.Done():
		}
	}()

	err := s.client.awaitHealth(ctx, s.healthPath)
	if err == nil && l.preset.ready != nil {
		err = l.preset.ready(ctx, l, s.client)
	}
	switch {
	case err == nil:
		return s.Died()
	case parent.Err() != nil:
		return parent.Err()
	case ctx.Err() != nil:
		err = fmt.Errorf("the server was not ready within its start_timeout of %v: %w", limit, err)
	}
	return s.scrubbed(err)
}

// Stop returns when every process of the server is gone and its port is free. It may be called again.
func (s *Server) Stop() {
	s.stop.Do(func() {
		if s.unload != nil && s.Died() == nil {
			s.unload()
		}
		s.leftover = s.guard.release()
		if s.leftover == nil {
			s.leftover = awaitFree(s.port)
		}
	})
}

// Leftover stops the server, and names what would not go, such as a process that is stuck in a driver.
func (s *Server) Leftover() error {
	s.Stop()
	return s.leftover
}
