package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/inferbench/inferbench/internal/plan"
)

const maxParallelChecks = 8

// A Task is the work of one remote host.
type Task struct {
	Plan    plan.Host
	Host    Host
	PerHour float64 // 0 where it is unknown
	Shards  int
	// Dir is the host's own folder in the run's.
	Dir string
	// Done says that an earlier process did the work, and at most left the machine behind.
	// It may be set until Approve.
	Done bool
	Work func(context.Context, *Session) error

	// Err is why the work failed, and Leak why its machine may still be there. Run sets them.
	Err, Leak error

	offer  Offer
	binary string
	ledger *ledger
	// started says that Run has got to the task.
	started bool
	// stranded says that work may be going on on the machine, which we could not reach.
	stranded bool
}

// A Watcher is told how the hosts do. Any goroutine may call it.
type Watcher interface {
	// Host gives a host's live line; an empty one ends it.
	Host(name, line string)
	// Alert tells what the user must not miss, even in a quiet run.
	Alert(text string)
}

// A Fleet is tasks that have been checked.
type Fleet struct {
	tasks []*Task
	run   string

	mu       sync.Mutex
	mostUSD  float64 // that the approved machines can cost
	spareUSD float64 // what --max-usd leaves, beyond the most that the approved machines can cost
}

// Check finds whatever is wrong with the hosts that can be found without spending. Its errors are bad input.
func Check(ctx context.Context, tasks []*Task, binaries []string) (*Fleet, error) {
	errs := make([]error, len(tasks))
	var group sync.WaitGroup
	slots := make(chan struct{}, maxParallelChecks)
	for i, t := range tasks {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			if err := t.check(ctx, binaries); err != nil {
				errs[i] = fmt.Errorf("the host %s: %w", t.Plan.Name, err)
			}
		})
	}
	group.Wait()
	return &Fleet{tasks: tasks}, errors.Join(errs...)
}

// check gets the host's offer, and finds our binary for its platform.
func (t *Task) check(ctx context.Context, binaries []string) error {
	offer, err := t.Host.Check(ctx)
	t.offer = offer
	if err != nil || offer.Platform == "" {
		return err
	}
	t.binary, err = findBinary(offer.Platform, binaries)
	return err
}

// Run does the tasks, limit of them at once, and gives each machine back whatever happens.
// A task that has a machine already goes first and does not queue, since that machine will not wait for ever.
func (f *Fleet) Run(ctx context.Context, limit int, w Watcher) {
	var group sync.WaitGroup
	slots := make(chan struct{}, limit)
	start := func(index int, t *Task, takeSlot bool) {
		t.started = true
		if takeSlot {
			slots <- struct{}{}
		}
		group.Go(func() {
			f.runTask(ctx, index, t, w)
			if takeSlot {
				<-slots
			}
		})
	}
	for i, t := range f.tasks {
		if !t.started && t.ledger.Lease != nil {
			start(i, t, len(slots) < limit)
		}
	}
	for i, t := range f.tasks {
		if !t.started {
			start(i, t, true)
		}
	}
	group.Wait()
}

// runTask does a task's work, and then gives its machine back.
func (f *Fleet) runTask(ctx context.Context, index int, t *Task, w Watcher) {
	defer w.Host(t.Plan.Name, "")
	earlier := t.ledger.Lease
	approved := t.ledger.Spent
	if !t.Done {
		t.stranded = earlier != nil && t.isUsersOwn()
		t.Err = f.leaseAndWork(ctx, index, t, w)
	}
	// The machine of an earlier process has ended itself. What is left of the work gets a new one.
	if earlier != nil && errors.Is(t.Err, ErrGone) {
		t.stranded = false
		approved += earlier.Deadline.Sub(t.ledger.Began)
		if err := t.release(ctx, w); err == nil {
			t.Err = f.budgetReplacement(t, approved)
			if t.Err == nil {
				t.Err = f.leaseAndWork(ctx, index, t, w)
			}
		}
	}
	if t.Err != nil && ctx.Err() == nil {
		w.Alert(fmt.Sprintf("%s failed: %v", t.Plan.Name, t.Err))
	}
	if err := t.release(ctx, w); err != nil {
		t.Leak = fmt.Errorf("the host %s may still be running: %w\nEnd it with: inferbench fleet reap --run %s%s",
			t.Plan.Name, err, f.run, t.reapFlags())
		w.Alert(t.Leak.Error())
	}
}

// isUsersOwn reports whether the machine is the user's own, which outlives the run and has nothing to give back.
func (t *Task) isUsersOwn() bool { return t.Plan.Kind() != "kubernetes" && t.offer.Launches == "" }

// reapFlags returns the flags that point 'fleet reap' at the host's cluster.
func (t *Task) reapFlags() string {
	k := t.Plan.Kubernetes
	var flags string
	if k.Context != "" {
		flags += " --context " + k.Context
	}
	if k.Namespace != "" {
		flags += " --namespace " + k.Namespace
	}
	return flags
}
