//go:build unix

// Package fleettest is the one test suite that every kind of remote host must pass.
package fleettest

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// A Subject is a kind of host, set up for one test.
type Subject struct {
	// Host returns the keys of a plan that make a host of this kind.
	// Hosts of different names may be different machines, or share one.
	Host func(name string) map[string]any
	// Env is added to the program's environment.
	Env []string
	// Left lists whatever of ours is still there: resources, folders or processes.
	Left func() []string
	// Drop cuts every connection to the machines, and leaves them running.
	Drop func()
	// KillWorker does kill -9 to the process that runs a machine's job, and to no other.
	KillWorker func()
}

// Suite runs each test on a subject of its own. The package's TestMain must be clitest.Main.
func Suite(t *testing.T, subject func(*testing.T) Subject) {
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"FilesGoAndResultsComeBack", (*fixture).roundTrip},
		{"OneFailureStopsNoOther", (*fixture).oneFails},
		{"Interrupt", (*fixture).interrupt},
		{"HangUp", (*fixture).hangUp},
		{"KilledWorker", (*fixture).killedWorker},
		{"DropAndKill", (*fixture).dropAndKill},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := &fixture{
				T:       t,
				Subject: subject(t),
				dir:     filepath.Join(t.TempDir(), "it's a plan"),
				out:     filepath.Join(t.TempDir(), "run"),
			}
			test.run(f)
			if left := f.Left(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

const token = "hf_not_a_real_token"

// A fixture is one test's subject, with a folder for its plan and another for its run.
type fixture struct {
	*testing.T
	Subject
	dir, out string
}

func (f *fixture) write(name, text string) {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		f.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) host(name string, more map[string]any) map[string]any {
	h := f.Host(name)
	h["name"] = name
	maps.Copy(h, more)
	return h
}

// command writes a plan of those hosts and the rest of its text, and returns the command that runs it.
func (f *fixture) command(rest string, hosts ...map[string]any) *clitest.Process {
	list, _ := json.Marshal(hosts)
	f.write("plan.yaml", fmt.Sprintf("hosts: %s\nserver: {engine: sim, args: {step: 1ms}}\n%s", list, rest))
	p := clitest.Command(f, "run", filepath.Join(f.dir, "plan.yaml"), "--out", f.out, "--yes", "--json")
	return p.With(f.Env...).With("HF_TOKEN=" + token)
}

// fetched counts the cells that have come back.
func (f *fixture) fetched() int {
	files, _ := filepath.Glob(filepath.Join(f.out, store.CellsDir, "*", store.CellFile))
	return len(files)
}

func (f *fixture) wantComplete(r *results.Results, cells int) {
	f.Helper()
	if len(r.Cells) != cells || f.fetched() != cells || !r.Run.Complete {
		f.Fatalf("%d cells, %d of them on the disk; want %d", len(r.Cells), f.fetched(), cells)
	}
	for _, c := range r.Cells {
		text, _ := os.ReadFile(filepath.Join(f.out, c.Dir, store.RecordsFile))
		n := strings.Count(string(text), "\n")
		if c.Requests.OK == 0 || n != c.Requests.Sent+c.Requests.Warmup || !c.Finished {
			f.Errorf("%s has %d records for %+v", c.Name, n, c.Requests)
		}
	}
}

// runFolderText returns the contents of every file in the run folder.
func (f *fixture) runFolderText() string {
	var all strings.Builder
	_ = filepath.WalkDir(f.out, func(path string, _ fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		all.Write(text)
		return nil
	})
	return all.String()
}

func (f *fixture) roundTrip() {
	const data = `../"my" $data.txt`
	f.write(data, "a b\nc d\ne f\n")
	f.write("notes/it's here", "uploaded\n")
	f.write("set up.sh", "cat \"notes/it's here\"\necho \"the token is $HF_TOKEN\"\n")
	more := map[string]any{"setup": "set up.sh", "upload": "notes", "usd_per_hour": 1}
	dear := f.host("dear", map[string]any{"usd_per_hour": 100000})
	work := fmt.Sprintf("workload: {dataset: %q, output_tokens: 4}\nload: {concurrency: [1, 2], requests: 3}", data)
	p := f.command(work, dear, f.host("cheap", more)).Wait().Want(0)
	r := p.Results()
	f.wantComplete(r, 4)
	c := r.Cells[3]
	cheaper := *c.Cost.Thousand < *r.Cells[1].Cost.Thousand
	if c.Host != "cheap" || c.Params["dataset"] != data || !cheaper || r.Host("cheap").CPUs == 0 {
		f.Errorf("%+v", c)
	}
	all := p.Out + p.Log + f.runFolderText()
	leaked := strings.Contains(all, token) || strings.Contains(all, "PRIVATE KEY")
	hasSetupLog := strings.Contains(all, "uploaded\nthe token is REDACTED")
	hasAnswer := strings.Contains(all, "The cheapest cell is host=cheap")
	if leaked || !hasSetupLog || !hasAnswer {
		f.Error("a secret got out, or the set-up's log or the answer is missing")
	}
	again := f.command(work, dear, f.host("cheap", more)).Wait().Want(0)
	if strings.Contains(again.Log, "connecting") {
		f.Errorf("a finished run went to its hosts again:\n%s", again.Log)
	}
}

func (f *fixture) oneFails() {
	f.write("bad.sh", "echo no driver\nexit 7\n")
	bad := f.host("bad", map[string]any{"setup": "bad.sh"})
	p := f.command("load: {requests: 2}\nworkload: {output_tokens: 4}", bad, f.host("good", nil))
	r := p.Wait().Want(1, "no driver").Results()
	if len(r.Cells) != 2 || r.Cells[0].Warnings[0].Code != "not_run" || r.Cells[1].Requests.OK != 2 || r.Run.Complete {
		f.Errorf("%+v", r.Cells)
	}
}

func (f *fixture) interrupt() { f.stopWith(os.Interrupt) }

// hangUp sends all that a closed terminal and GNU timeout would.
func (f *fixture) hangUp() {
	f.stopWith(syscall.SIGHUP, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGTERM)
}

func (f *fixture) stopWith(signals ...os.Signal) {
	p := f.command("load: [{requests: 2}, {duration: 10m}]\nworkload: {output_tokens: 4}", f.host("a", nil)).Start()
	clitest.Await(f, "the first cell", func() bool { return f.fetched() == 1 })
	p.Signal(signals...)
	r := p.Wait().Want(130).Results()
	if r.Cells[0].Requests.OK != 2 || r.Run.Complete {
		f.Errorf("%+v", r.Cells)
	}
}

func (f *fixture) killedWorker() {
	const work = "load: [{requests: 2}, {duration: 6s}]\nworkload: {output_tokens: 4}"
	p := f.command(work, f.host("a", nil)).Start()
	clitest.Await(f, "the first cell", func() bool { return f.fetched() == 1 })
	f.KillWorker()
	r := p.Wait().Want(0, "its work was cut off").Results()
	f.wantComplete(r, 2)
	if r.Cells[0].Salt == r.Cells[1].Salt {
		f.Error("the first cell was done again, or the second was finished by an orphan")
	}
}

func (f *fixture) dropAndKill() {
	f.write("once.sh", "echo set up\n")
	run := func() *clitest.Process {
		const work = "load: {concurrency: [1, 2, 3, 4, 5], duration: 1500ms}\nworkload: {output_tokens: 4}"
		return f.command(work, f.host("a", map[string]any{"setup": "once.sh"}))
	}
	p := run().Start()
	clitest.Await(f, "the first cell", func() bool { return f.fetched() > 0 })
	f.Drop()
	before := f.fetched()
	clitest.Await(f, "a cell after the drop", func() bool { return f.fetched() > before })
	if err := p.Process.Kill(); err != nil {
		f.Fatal(err)
	}
	p.Wait()
	r := run().Wait().Want(0).Results()
	f.wantComplete(r, 5)
	for _, c := range r.Cells {
		if c.Salt != r.Cells[0].Salt {
			f.Errorf("%s was run by another process: the first did not outlive the operator's", c.Name)
		}
	}
}
