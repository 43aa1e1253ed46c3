package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/secret"
)

// Work is a job, and how to follow it.
type Work struct {
	agent.Job
	// Files are uploaded first: local paths, by their names in the session's folder.
	Files map[string]string
	// Secrets are kept out of the logs and messages that come back.
	Secrets []string
	// Collect fetches results: when the Watched file has changed or a step has ended, and once at the end, however that came.
	Watched string
	Collect func(context.Context, agent.Status) error
}

// Do starts the work, or finds it under way, and follows it to its end. When ctx ends, it stops the job.
func (s *Session) Do(ctx context.Context, w Work) error {
	s.secrets = secret.New(w.Secrets...)
	if s.selfEnding {
		w.FinishedFlag = s.Lease.FinishedFlag()
	}
	status, err := s.follow(ctx, w, false)
	if err != nil && !errors.Is(err, ErrGone) && (ctx.Err() != nil || status.State != "") {
		s.Lease.Stage("stopping")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
		defer cancel()
		if _, stopErr := s.Output(ctx, nil, s.Agent("stop")...); stopErr == nil {
			_, _ = s.follow(ctx, w, true) // the first error is the news
		}
	}
	if err == nil && status.Error != "" {
		err = errors.New(status.Error)
	}
	return err
}

// follow returns no status if the machine does not answer.
func (s *Session) follow(ctx context.Context, w Work, stopping bool) (status agent.Status, err error) {
	var collected string
	for pause, starts := 50*time.Millisecond, 0; ; pause = min(pause*5/4, 2*time.Second) {
		if status, err = s.status(ctx, w.Watched); err != nil {
			return status, err
		}
		over := status.State == agent.Ended || stopping && status.State != agent.Running
		if seen := fmt.Sprint(status.Watched, len(status.Outcomes)); over || seen != collected && status.State != agent.New {
			if err := w.Collect(ctx, status); err != nil {
				return status, fmt.Errorf("fetch the results: %w", err)
			}
			collected = seen
		}
		switch {
		case over:
			s.settled = true
			return status, nil
		case status.State == agent.Running && time.Now().After(s.Lease.Deadline):
			return status, errors.New("the host's deadline passed")
		case status.State == agent.Running:
			s.Lease.Stage(strings.TrimSuffix(status.Step+": "+status.Line, ": "))
		case starts > restarts:
			return status, errors.New("the work there keeps being cut off")
		default:
			if starts++; status.State == agent.Dead {
				s.Lease.Note("its work was cut off, and goes on from where it was")
			}
			if err := s.start(ctx, w, status.State == agent.New); err != nil {
				return status, err
			}
		}
		if wait(ctx, pause); ctx.Err() != nil {
			return status, ctx.Err()
		}
	}
}

func (s *Session) status(ctx context.Context, watched string) (status agent.Status, err error) {
	err = s.retry(ctx, func() error {
		var out bytes.Buffer
		return cmp.Or(s.Machine.Exec(ctx, s.Agent("status", watched), nil, &out), json.Unmarshal(out.Bytes(), &status))
	})
	if err != nil {
		return agent.Status{}, fmt.Errorf("follow its work: %w", err)
	}
	status.Line, status.Error = s.secrets.Scrub(status.Line), s.secrets.Scrub(status.Error)
	for i, outcome := range status.Outcomes {
		status.Outcomes[i] = s.secrets.Scrub(outcome)
	}
	return status, nil
}

func (s *Session) start(ctx context.Context, w Work, fresh bool) error {
	if fresh && len(w.Files) > 0 {
		s.Lease.Stage("uploading files")
		if err := s.Upload(ctx, w.Files); err != nil {
			return fmt.Errorf("upload the files: %w", err)
		}
	}
	// The job ends a little before the machine does, so that its results can be fetched.
	w.Limit = time.Until(s.Lease.Deadline)
	w.Limit -= min(windDown, w.Limit/10)
	job, err := json.Marshal(w.Job)
	if err == nil {
		_, err = s.Output(ctx, job, s.Agent("start")...)
	}
	return err
}
