//go:build unix

package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// grace lets a step that is told to stop save its results and stop its server.
const grace = 45 * time.Second

// reapOrphans leaves it to the kernel to clear away the children that process 1 inherits.
func reapOrphans() { signal.Ignore(syscall.SIGCHLD) }

func tryLock(dir string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// working reports whether a worker holds the job's lock.
func working(dir string) bool {
	lock, err := tryLock(dir, syscall.LOCK_SH)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// start hands the job, and its lock, to a worker in a session of its own.
// A job that runs or has ended is left alone.
func start(dir string, stdin io.Reader) error {
	job, err := io.ReadAll(stdin)
	if err != nil || !json.Valid(job) {
		return errors.Join(err, errors.New("the job did not arrive whole"))
	}
	lock, err := tryLock(dir, syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if readStatus(dir).State == Ended {
		return nil
	}
	worker := exec.Command(program, Word, "work", dir)
	worker.ExtraFiles = []*os.File{lock}
	worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := worker.StdinPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	_, writeErr := pipe.Write(job)
	closeErr := pipe.Close()
	return cmp.Or(writeErr, closeErr)
}

// lockFD is the descriptor at which a worker inherits the job's lock.
const lockFD = 3

// work runs those steps of a job that have not ended, and saves its status as it goes.
// If signalled ends, as it does before a reboot, the job is left dead, to be started again.
func work(signalled context.Context, dir string, stdin io.Reader) error {
	syscall.CloseOnExec(lockFD) // a daemon that a step starts must not keep the lock
	lock := os.NewFile(lockFD, lockFile)
	defer lock.Close()
	var job Job
	if err := json.NewDecoder(stdin).Decode(&job); err != nil {
		return err
	}
	g, err := startGuard(dir, job.Flags.Finished, lock)
	if err != nil {
		return err
	}
	defer g.close()
	_ = os.Remove(job.Flags.Finished) // it is there only if an earlier worker was cut off

	ctx, stop := context.WithCancelCause(signalled)
	defer stop(nil)
	deadline := time.AfterFunc(job.Limit, func() { stop(errors.New("the host's deadline passed")) })
	defer deadline.Stop()
	go func() {
		for !exists(filepath.Join(dir, stopFile)) && exists(dir) {
			time.Sleep(100 * time.Millisecond)
		}
		stop(errors.New("it was stopped"))
	}()
	go func() {
		for range time.Tick(time.Minute) {
			touch(job.Flags.Wanted)
		}
	}()

	s := job.runSteps(ctx, dir, g.watch)
	if signalled.Err() != nil {
		return signalled.Err()
	}
	s.State = Ended
	touch(job.Flags.Finished)
	return s.save(dir)
}

// runSteps returns the status after the last step that it ran. It tells watch of each step's process group.
func (job Job) runSteps(ctx context.Context, dir string, watch func(group int)) Status {
	s := readStatus(dir)
	s.State = Running
	for len(s.Outcomes) < len(job.Steps) && s.Error == "" {
		step := job.Steps[len(s.Outcomes)]
		s.Step = step.Name
		s.Log = step.Log
		// With no record of how far the job is, a restart would run steps twice.
		if err := s.save(dir); err != nil {
			s.Error = fmt.Sprintf("%s was not started, since the job's status could not be saved: %v", step.Name, err)
			break
		}
		if !step.Setup {
			touch(job.Flags.Began)
		}
		var outcome string
		if err := step.run(ctx, dir, job.Env, watch); err != nil {
			outcome = fmt.Sprintf("%s: %v\n%s", step.Name, err, tail(filepath.Join(dir, step.Log), 10))
			if !step.Optional || ctx.Err() != nil {
				s.Error = outcome
			}
		}
		s.Outcomes = append(s.Outcomes, outcome)
	}
	return s
}

func (s Step) run(ctx context.Context, dir string, env map[string]string, watch func(group int)) error {
	if s.Timeout > 0 {
		tooSlow := fmt.Errorf("it was stopped after its time limit of %s", s.Timeout)
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, s.Timeout, tooSlow)
		defer cancel()
	}
	logPath := filepath.Join(dir, s.Log)
	workDir := filepath.Join(dir, s.Dir)
	logDirErr := os.MkdirAll(filepath.Dir(logPath), 0o700)
	workDirErr := os.MkdirAll(workDir, 0o700)
	if err := errors.Join(logDirErr, workDirErr); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	variables := loginEnv(ctx, log)
	argv := withNewGroups(ctx, s.Argv, variables)
	underSG := argv != nil
	if !underSG {
		argv = s.Argv
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = workDir
	cmd.Stdin = bytes.NewReader(s.Stdin)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = slices.Concat(cmd.Environ(), variables)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// The step has a process group of its own, so that a signal also reaches whatever it has started.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	err = cmd.Start()
	if err == nil {
		watch(cmd.Process.Pid)
		defer watch(0)
		err = cmd.Wait()
	}
	if err == nil || ctx.Err() == nil {
		return err
	}
	if cmd.Process != nil && underSG {
		awaitGroup(cmd.Process.Pid)
	}
	if cmd.Process != nil {
		// A group keeps its number while any process of it lives, so this cannot hit another.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return context.Cause(ctx)
}
