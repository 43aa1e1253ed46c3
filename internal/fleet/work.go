package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	// Watched names a file in the session's folder, which changes when there are new results.
	Watched string
	// Collect fetches results. It is called when the Watched file has changed or a step has ended,
	// and once at the end, however that came.
	Collect func(context.Context, agent.Status) error
	// Progress, if set, shows what the job has written to agent.ProgressFile, and reports whether it could.
	Progress func(json.RawMessage) bool
}

// Do starts the work, or finds it under way, and follows it to its end. When ctx ends, it stops the job.
func (s *Session) Do(ctx context.Context, w Work) error {
	s.secrets = secret.New(w.Secrets...)
	if s.selfEnding {
		w.Flags = s.Lease.Flags()
	}
	if s.gpus > 0 {
		w.Steps = slices.Insert(slices.Clone(w.Steps), w.setupSteps(), gpuCheck(s.gpus, w.Steps[len(w.Steps)-1].Log))
	}
	status, err := s.follow(ctx, w, false)
	if err != nil {
		interrupted := ctx.Err() != nil
		answers := status.State != ""
		if (interrupted || answers) && !errors.Is(err, ErrGone) {
			s.stop(ctx, w)
		}
		return err
	}
	if status.Error != "" {
		return errors.New(status.Error)
	}
	return nil
}

// setupSteps counts the steps that only make the machine ready.
func (w Work) setupSteps() int {
	count := 0
	for count < len(w.Steps) && w.Steps[count].Setup {
		count++
	}
	return count
}

// failedInSetup reports whether the job has ended without getting to its work.
func (w Work) failedInSetup(status agent.Status) bool {
	return status.State == agent.Ended && status.Error != "" && len(status.Outcomes) <= w.setupSteps()
}

// gpuCheck is the last step of the set-up, which may have installed a driver. Without one, llama.cpp and Ollama
// would run on the CPU, and their figures would pass for the GPU's.
func gpuCheck(gpus int, log string) agent.Step {
	const script = `shown=$(nvidia-smi --query-gpu=name --format=csv,noheader,nounits 2>&1) && [ -n "$shown" ] && exit
echo "$shown"; echo "$0"; exit 1`
	advice := fmt.Sprintf("The machine shows no GPU, and its type has %d. "+
		"Use an image that has NVIDIA's driver, or install that in its set-up.", gpus)
	return agent.Step{Name: "look for its GPUs", Argv: []string{"sh", "-c", script, advice}, Log: log, Setup: true}
}

// stop ends the job and collects what it has done, even after an interrupt.
// Its own errors are dropped, since the one that led to it matters more.
func (s *Session) stop(ctx context.Context, w Work) {
	s.Lease.Stage("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDown)
	defer cancel()
	if _, err := s.Output(ctx, nil, s.Agent("stop")...); err == nil {
		_, _ = s.follow(ctx, w, true)
	}
}

// follow polls the job until it is over, and collects its results on the way. It starts a job that is not running,
// unless that is being stopped. If the machine does not answer, the status that it returns is empty.
func (s *Session) follow(ctx context.Context, w Work, stopping bool) (agent.Status, error) {
	var collected string // the job's progress when its results were last collected
	starts := 0
	for pause := 50 * time.Millisecond; ; pause = min(pause*5/4, 2*time.Second) {
		status, err := s.status(ctx, w.Watched)
		if err != nil {
			return status, err
		}
		over := status.State == agent.Ended || stopping && status.State != agent.Running
		if w.failedInSetup(status) {
			_ = s.setUnused(true) // the release reads it from memory, and only a later process from the disk
		}
		progress := fmt.Sprint(status.Watched, len(status.Outcomes))
		hasNewResults := progress != collected && status.State != agent.New
		if over || hasNewResults {
			if err := w.Collect(ctx, status); err != nil {
				return status, fmt.Errorf("fetch the results: %w", err)
			}
			collected = progress
		}
		switch {
		case over:
			s.settled = true
			return status, nil
		case status.State == agent.Running && time.Now().After(s.Lease.Deadline):
			return status, errors.New("the host's deadline passed")
		case status.State == agent.Running:
			s.showRunning(w, status)
		case starts > maxRestarts:
			return status, errors.New("the work there keeps being cut off")
		default:
			starts++
			if status.State == agent.Dead {
				s.Lease.Note("its work was cut off, and goes on from where it was")
			}
			if err := s.start(ctx, w, status.State == agent.New); err != nil {
				return status, err
			}
		}
		sleep(ctx, pause)
		if ctx.Err() != nil {
			return status, ctx.Err()
		}
	}
}

func (s *Session) showRunning(w Work, status agent.Status) {
	if w.Progress == nil || !w.Progress(status.Progress) {
		s.Lease.step(cmp.Or(status.Step, "starting"), status.Line)
	}
}

// status asks how far the job is, and takes the secrets out of the answer.
func (s *Session) status(ctx context.Context, watched string) (agent.Status, error) {
	var status agent.Status
	err := s.retry(ctx, func() error {
		var out bytes.Buffer
		if err := s.Machine.Exec(ctx, s.Agent("status", watched), nil, &out); err != nil {
			return err
		}
		return json.Unmarshal(out.Bytes(), &status)
	})
	if err != nil {
		return agent.Status{}, fmt.Errorf("follow its work: %w", err)
	}
	status.Line = s.secrets.Scrub(status.Line)
	status.Error = s.secrets.Scrub(status.Error)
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
	if err != nil {
		return err
	}
	if err := s.setUnused(false); err != nil {
		return err
	}
	_, err = s.Output(ctx, job, s.Agent("start")...)
	return err
}
