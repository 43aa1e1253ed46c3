package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/inferbench/inferbench/internal/fleet/agent"
)

const (
	// releaseTimeout is generous: a GPU instance can take many minutes to terminate.
	releaseTimeout = 20 * time.Minute
	// leaseTries is how often a release is tried, and how often the machine of a resumed lease is asked for.
	leaseTries = 3
)

// currentLease returns the ledger's open lease, with the fields filled in that the disk does not have.
func (t *Task) currentLease(w Watcher) *Lease {
	l := t.ledger.Lease
	l.Dir = filepath.Join(t.Dir, agent.LeaseDir)
	l.Binary = t.binary
	l.Stage = func(text string) { w.Host(l.Host, text, "") }
	l.step = func(name, line string) { w.Host(l.Host, name, line) }
	l.Note = func(text string) { w.Alert(l.Host + ": " + text) }
	return l
}

// leaseAndWork opens a lease or resumes one, and does the task's work on its machine. It leaves the lease open.
func (f *Fleet) leaseAndWork(ctx context.Context, index int, t *Task, w Watcher) (err error) {
	// A panic must not keep this machine, or another host's, from being given back.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in inferbench: %v", cause)
		}
	}()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	t.worked = false
	resumed := t.ledger.Lease != nil
	if !resumed {
		if err := t.ledger.open(f.run, index+1, t); err != nil {
			return err
		}
	}
	t.noteLease(ctx, f.run)
	l := t.currentLease(w)
	if l.Shards != t.Shards {
		return fmt.Errorf("%w: it had %d shards", ErrGone, l.Shards)
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	l.Stage("connecting")
	// Even past the deadline there is time to connect, since a host that outlives its lease may still have results.
	acquireCtx, cancel := context.WithTimeout(ctx, max(time.Until(l.Deadline), windDown))
	defer cancel()
	machine, err := t.acquire(acquireCtx, l, resumed)
	if err != nil {
		return err
	}
	defer machine.Close()
	return t.workOn(ctx, machine, l)
}

// acquire tries again for a resumed lease, since giving up on a machine that has been working would lose its cells.
func (t *Task) acquire(ctx context.Context, l *Lease, resumed bool) (Machine, error) {
	for try := 1; ; try++ {
		machine, err := t.Host.Acquire(ctx, l)
		final := err == nil || errors.Is(err, ErrGone) || ctx.Err() != nil
		if final || !resumed || try == leaseTries {
			return machine, err
		}
		sleep(ctx, time.Duration(try)*time.Second)
	}
}

// workOn installs our binary on the machine and does the work. On a machine that will live on, it then tidies up.
func (t *Task) workOn(ctx context.Context, machine Machine, l *Lease) error {
	_, preinstalled := machine.(Preinstalled)
	s := &Session{
		Machine:    machine,
		Lease:      l,
		selfEnding: t.offer.Launches != "" || preinstalled,
		gpus:       t.offer.GPUs,
		setUnused:  t.ledger.setUnused,
	}
	if err := s.install(ctx); err != nil {
		return err
	}
	if preinstalled {
		heartbeatCtx, stop := context.WithCancel(ctx)
		defer stop()
		s.startHeartbeat(heartbeatCtx)
	}
	t.worked = true
	err := t.Work(ctx, s)
	livesOn := !s.selfEnding || t.isKept()
	if s.settled && livesOn {
		s.removeDir(ctx)
	}
	t.stranded = !s.settled && t.isUsersOwn()
	return err
}

// release gives the machine back and closes the lease. An interrupt does not stop it.
func (t *Task) release(ctx context.Context, w Watcher) error {
	// A machine of the user's own that is out of reach keeps its lease, so that a resumed run finds its work.
	if t.ledger.Lease == nil || t.stranded {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	l := t.currentLease(w)
	l.Stage("giving it back")
	err := t.Host.Release(ctx, l)
	for try := 1; err != nil && try < leaseTries; try++ {
		sleep(ctx, time.Duration(try)*time.Second)
		err = t.Host.Release(ctx, l)
	}
	if err != nil {
		return err
	}
	if t.isKept() {
		t.ledger.Spent += t.Plan.EC2.KeepFor
	} else if t.offer.Launches != "" {
		l.Note(t.endedNotice())
	}
	t.forgetLease()
	closeErr := t.ledger.close()
	removeErr := os.RemoveAll(l.Dir)
	if err := errors.Join(closeErr, removeErr); err != nil {
		l.Note("it was given back, but that could not be recorded: " + err.Error())
	}
	return nil
}

// isKept reports whether the machine of the open lease outlives the run, as the user asked.
func (t *Task) isKept() bool { return t.Plan.EC2.Keep && !t.ledger.Lease.Unused }

// endedNotice tells how long a launched machine lived, and what it cost if its price is known.
func (t *Task) endedNotice() string {
	lived := time.Since(t.ledger.Began)
	notice := "its machine is ended after " + lived.Round(time.Second).String()
	cents := math.Ceil(100 * t.PerHour * min(lived, t.Plan.Deadline).Hours())
	if cents != 0 {
		notice += fmt.Sprintf(", about $%.2f", cents/100)
	}
	return notice
}
