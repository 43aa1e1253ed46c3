package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/interrupt"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/shell"
)

const maxParallelChecks = 8

// A Task is the work of one remote host.
type Task struct {
	Plan    plan.Host
	Host    Host
	PerHour float64 // 0 where it is unknown
	Shards  int
	// Asked is the price that Check had from the cloud, where PerHour was 0. PerHour is then its upper bound.
	Asked cost.Price
	// Dir is the host's own folder in the run's.
	Dir string
	// Done says that an earlier process did the work, and at most left the machine behind.
	// It may be set until Approve.
	Done bool
	Work func(context.Context, *Session) error
	// AfterOutOfMemory, if set, is told that the machine has gone that way. It reports whether to go on with another.
	AfterOutOfMemory func(error) bool

	// Err is why the work failed, and Leak why its machine may still be there. Run sets them.
	Err, Leak error

	priceErr error
	offer    Offer
	binary   string
	ledger   *ledger
	// started says that Run has got to the task.
	started bool
	// worked says that this process has got to the work on its latest machine.
	worked bool
	// stranded says that work may be going on on the machine, which we could not reach.
	stranded bool
	// clearNote takes back what noteLease noted.
	clearNote func()
}

// A Watcher is told how the hosts do. Any goroutine may call it.
type Watcher interface {
	// Host says what a host is doing, with a detail that may change often. With no stage, the host has ended.
	Host(name, stage, detail string)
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
	if err == nil {
		t.askPrice(ctx)
	}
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
	defer w.Host(t.Plan.Name, "", "")
	earlier := t.ledger.Lease
	if earlier != nil {
		t.noteLease(ctx, f.run)
	}
	approved := t.ledger.Spent
	if !t.Done {
		t.stranded = earlier != nil && t.isUsersOwn()
		t.Err = f.leaseAndWork(ctx, index, t, w)
	}
	// The machine of an earlier process has ended itself. What is left of the work gets a new one.
	if earlier != nil && errors.Is(t.Err, ErrGone) && !t.survivesOutOfMemory() {
		t.stranded = false
		approved += earlier.Deadline.Sub(t.ledger.Began)
		if err := t.release(ctx, w); err == nil {
			t.Err = f.budgetReplacement(t, approved)
			if t.Err == nil {
				t.Err = f.leaseAndWork(ctx, index, t, w)
			}
		}
	}
	f.outliveMemoryKills(ctx, index, t, w)
	if t.Err != nil && ctx.Err() == nil {
		w.Alert(fmt.Sprintf("%s failed: %v", t.Plan.Name, t.Err))
	}
	if err := t.release(ctx, w); err != nil {
		t.Leak = fmt.Errorf("the host %s may still be running: %w\nEnd it with: %s",
			t.Plan.Name, err, t.reapCommand(f.run))
		w.Alert(t.Leak.Error())
	}
}

func (t *Task) survivesOutOfMemory() bool {
	return t.AfterOutOfMemory != nil && t.worked && errors.Is(t.Err, ErrOutOfMemory)
}

// outliveMemoryKills gives the task a new machine for each that runs out of memory, all within the one deadline.
func (f *Fleet) outliveMemoryKills(ctx context.Context, index int, t *Task, w Watcher) {
	for t.survivesOutOfMemory() && ctx.Err() == nil {
		deadline := t.ledger.Lease.Deadline
		if err := t.release(ctx, w); err != nil || time.Now().After(deadline) || !t.AfterOutOfMemory(t.Err) {
			return
		}
		w.Alert(fmt.Sprintf("%s: %v\nA new one goes on with the cells that are left.", t.Plan.Name, t.Err))
		t.Plan.Deadline = time.Until(deadline)
		t.Err = f.leaseAndWork(ctx, index, t, w)
	}
}

// noteLease notes that quitting would leave the task's machine, or its work there, behind.
func (t *Task) noteLease(ctx context.Context, run string) {
	t.forgetLease()
	advice := "may still be running. End it with: " + t.reapCommand(run)
	if t.isUsersOwn() {
		advice = "may still be at work, until its deadline. The same --out re-attaches to it."
	}
	t.clearNote = interrupt.Leaves(ctx, "The host "+t.Plan.Name+" "+advice)
}

func (t *Task) forgetLease() {
	if t.clearNote != nil {
		t.clearNote()
	}
}

// isUsersOwn reports whether the machine is the user's own, which outlives the run and has nothing to give back.
func (t *Task) isUsersOwn() bool { return t.Plan.Kind() != "kubernetes" && t.offer.Launches == "" }

// reapCommand returns the command that ends the run's machines, pointed at the host's cluster if it has one.
func (t *Task) reapCommand(run string) string {
	words := []string{"inferbench", "fleet", "reap", "--run", run}
	if located, ok := t.Host.(Located); ok {
		words = append(words, located.ReapFlags()...)
	}
	return shell.Join(words...)
}
