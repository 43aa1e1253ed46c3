//go:build lab

package ec2_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// A failure happens to one step of a run.
type failure struct {
	name  string
	done  bool // it happens after the step has taken effect, not before
	fault labtest.Fault
	// After a kill the run is resumed, or else reaped.
	kill, resume bool
	// signal is sent twice, as a closed terminal or GNU timeout does it. The run is then resumed.
	signal     os.Signal
	killWorker bool
}

var (
	refused    = failure{name: "refused", fault: labtest.Refuse}
	unanswered = failure{name: "unanswered", fault: labtest.Cut, done: true}
	failures   = []failure{
		refused,
		unanswered,
		{name: "cut", fault: labtest.Cut},
		{name: "killed-before-and-resumed", fault: labtest.Cut, kill: true, resume: true},
		{name: "killed-after-and-resumed", fault: labtest.Cut, done: true, kill: true, resume: true},
		{name: "killed-before-and-reaped", fault: labtest.Cut, kill: true},
		{name: "killed-after-and-reaped", fault: labtest.Cut, done: true, kill: true},
		{name: "hung-up", signal: syscall.SIGHUP},
		{name: "timed-out", signal: syscall.SIGTERM, done: true},
		{name: "interrupted-with-an-echo", signal: os.Interrupt, done: true},
		{name: "worker-killed", killWorker: true, done: true},
	}
)

// faults learns the steps from a run in which nothing goes wrong, and then spoils each in turn.
func faults(t *testing.T, moto *labtest.Moto) {
	t.Parallel()
	var steps []string
	lr := newLabRun(t, moto)
	lr.watch(func(step string, done bool) labtest.Fault {
		if !done {
			steps = append(steps, step)
		}
		return labtest.None
	})
	lr.run().Wait().Want(0)
	lr.OnStep(nil)
	for _, needed := range []string{
		"RunInstances#2", "upload#1", "receive#1", "start#1", "status#1", "pack#2", "TerminateInstances#1",
	} {
		if !slices.Contains(steps, needed) {
			t.Fatalf("no %s among the steps %q", needed, steps)
		}
	}
	for _, step := range steps {
		name, n, _ := strings.Cut(step, "#")
		polled := name == "status" || name == "pack"
		if polled && !slices.Contains([]string{"1", "2", "3"}, n) {
			continue // how many there are depends on the machine's speed
		}
		for _, f := range failures {
			if f.killWorker && !polled && name != "start" {
				continue // there is no worker then
			}
			if inCI(step, f) || os.Getenv("INFERBENCH_MATRIX") != "" {
				t.Run(step+"/"+f.name, func(t *testing.T) {
					t.Parallel()
					newLabRun(t, moto).failAt(step, f)
				})
			}
		}
	}
}

// inCI has every step fail once, in the way that is worst for it, and kills at those that matter most.
func inCI(step string, f failure) bool {
	switch {
	case f.signal != nil:
		return f.signal == syscall.SIGHUP && (step == "RunInstances#2" || step == "TerminateInstances#1")
	case f.killWorker:
		return step == "start#1"
	case f.kill:
		mattersMost := step == "RunInstances#2" || step == "start#1" || f.resume && step == "pack#2"
		return f.done && mattersMost
	case strings.HasPrefix(step, "Describe"):
		return f == refused
	}
	return f == unanswered || f == refused && slices.Contains([]string{"RunInstances#2", "TerminateInstances#1"}, step)
}

var verb = regexp.MustCompile(agent.Word + ` (\w+)`)

// stepName returns the agent's verb, "upload", or the first word of any other call or command.
func stepName(step string) string {
	if match := verb.FindStringSubmatch(step); match != nil {
		return match[1]
	}
	if strings.Contains(step, "cat >") {
		return "upload"
	}
	name, _, _ := strings.Cut(step, " ")
	return name
}

// watch sets up the plan, and gives the hook each step as its name and count, such as RunInstances#2.
func (lr *labRun) watch(hook labtest.Hook) {
	host := lr.host(nil)
	host["setup"] = clitest.File(lr.T, "setup.sh", "true\n")
	lr.writePlan(host, strings.Replace(oneCell, "requests: 2", "requests: 2, concurrency: [1, 2]", 1))
	counts := map[string]int{}
	lr.OnStep(func(step string, done bool) labtest.Fault {
		step = stepName(step)
		if !done {
			counts[step]++
		}
		return hook(fmt.Sprint(step, "#", counts[step]), done)
	})
}

// failAt makes a run in which that step fails, and checks that nothing leaks and no cell is lost.
func (lr *labRun) failAt(step string, f failure) {
	started := make(chan *clitest.Process, 1)
	lr.watch(func(now string, done bool) labtest.Fault {
		if now != step || done != f.done {
			return labtest.None
		}
		switch {
		case f.kill:
			(<-started).Signal(os.Kill)
		case f.signal != nil:
			(<-started).Signal(f.signal, f.signal)
		case f.killWorker:
			labtest.KillWorkers(lr.Processes())
		}
		return f.fault
	})
	p := lr.run().Start()
	started <- p
	p.Wait()
	lr.OnStep(nil)
	fetched := lr.finishedCells()
	mostLaunches := 1

	switch {
	case f.signal != nil:
		p.Want(130)
		lr.wantLeft()
		p = lr.run().Wait()
		mostLaunches++
	case f.kill && f.resume:
		p = lr.run().Wait()
	case f.kill:
		// A run is spared within its deadline, unless it is named.
		left := lr.Left()
		lr.fleet("reap").Want(0)
		lr.wantLeft(left...)
		listed := lr.fleet("ls", "--json").Want(0).Out
		if run := regexp.MustCompile(`"run": "(.*?)"`).FindStringSubmatch(listed); run != nil {
			lr.fleet("reap", "--run", run[1]).Want(0)
		}
	}
	lr.wantLeft()
	if len(lr.Instances()) > mostLaunches {
		lr.Errorf("launched twice: %+v", lr.Instances())
	}
	now := lr.finishedCells()
	for id, started := range fetched {
		if !now[id].Equal(started) {
			lr.Errorf("the finished cell %s was lost, or done again", id)
		}
	}
	if f.kill && !f.resume {
		return
	}
	// Only EC2's outright refusal may fail a run, and then before any cell was done.
	if f == refused && p.Code != 0 && len(fetched) == 0 && strings.Contains(p.Log, "UnauthorizedOperation") {
		return
	}
	r := p.Want(0).Results()
	bothDone := len(r.Cells) == 2 && r.Cells[0].Requests.OK == 2 && r.Cells[1].Requests.OK == 2
	restarted := f.signal != nil || f.killWorker
	if !bothDone || !restarted && r.Cells[0].Salt != r.Cells[1].Salt {
		lr.Errorf("the cells were not each done once: %+v", r.Cells)
	}
}

// finishedCells returns the start of each finished cell in the run's folder, by its id.
func (lr *labRun) finishedCells() map[string]time.Time {
	starts := map[string]time.Time{}
	files, _ := filepath.Glob(filepath.Join(lr.out, store.CellsDir, "*", store.CellFile))
	for _, file := range files {
		var c results.Cell
		if err := store.ReadJSON(file, &c); err != nil {
			lr.Error(err)
		}
		if c.Finished {
			starts[c.ID] = c.Started
		}
	}
	return starts
}
