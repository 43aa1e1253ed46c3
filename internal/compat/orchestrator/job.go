package orchestrator

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/agent"
)

//go:embed steps.sh
var stepsScript string

const (
	// outDir is the part of a job's folder that becomes the instance's results folder.
	outDir = "out"
	// startupLog takes the output of the startup script and of the uploads.
	startupLog = outDir + "/startup.log"
	// doneFile, in a host's folder, says that all its configs have passed and their results have been fetched.
	doneFile = "done"
	// startupGrace is how many seconds the flag may come after the startup script has ended.
	startupGrace = 20
)

// A job is an instance's work in script mode.
type job struct {
	*instance
	c          *config
	task       *fleet.Task
	startup    string            // the startup script of a machine that exists; a new one gets it as user data
	template   string            // the post-startup script, before it is filled for a config
	token      string            // the Hugging Face token
	files      map[string]string // local paths, by their names in the job's folder on the instance
	resultsDir string
	fetched    bool // whether the instance has left anything in resultsDir
}

// command returns the arguments that call a function of steps.sh.
func command(words ...any) []string {
	argv := []string{"sh", "-c", strings.ReplaceAll(stepsScript, "\r\n", "\n"), "sh"}
	for _, word := range words {
		argv = append(argv, fmt.Sprint(word))
	}
	return argv
}

// awaitStartup returns the command that waits for the startup script that a new instance runs at boot.
func (c *config) awaitStartup() []string {
	return command("await", c.startupFlag, int(startupLimit.Seconds()), startupGrace)
}

// steps returns all that the job does on an instance with that home folder.
func (j *job) steps(home string) ([]agent.Step, error) {
	steps := j.startupSteps()
	for i, u := range j.uploads {
		steps = append(steps, agent.Step{
			Name: "upload " + u.local,
			Argv: command("place", "uploads/"+strconv.Itoa(i), filepath.Base(u.local), u.remote),
			Log:  startupLog,
		})
	}
	for i := range steps {
		steps[i].Setup = true
	}
	for i, config := range j.configs {
		name := baseName(config.Text())
		text, err := j.postStartup(j.template, path.Join(home, name))
		if err != nil {
			return nil, err
		}
		log := fmt.Sprintf("%s/run_fmbench_%d.log", outDir, i+1)
		bench := agent.Step{
			Name:     name,
			Argv:     command("bench", i+1, name, j.c.completionFlag),
			Stdin:    []byte(text),
			Log:      log,
			Timeout:  j.timeout,
			Optional: true,
		}
		gather := agent.Step{Name: "gather the results of " + name, Argv: command("gather", i+1), Log: log}
		steps = append(steps, bench, gather)
	}
	return steps, nil
}

// startupSteps runs the startup script on a machine that exists, or waits for a new machine to have run it.
func (j *job) startupSteps() []agent.Step {
	const name = "the startup script"
	if j.startup != "" {
		return []agent.Step{
			{Name: name, Argv: command("start"), Stdin: []byte(j.startup), Log: startupLog, Timeout: startupLimit},
			{Name: name, Argv: command("await", j.c.startupFlag, startupGrace, startupGrace), Log: startupLog},
		}
	}
	if j.Get("startup_script").Null() {
		return nil
	}
	return []agent.Step{{Name: name, Argv: j.c.awaitStartup(), Log: startupLog}}
}

// work runs the job on its instance, and fetches its results.
func (j *job) work(ctx context.Context, s *fleet.Session) error {
	home := path.Dir(path.Dir(s.Dir))
	steps, err := j.steps(home)
	if err != nil {
		return err
	}
	var last agent.Status
	w := fleet.Work{Job: agent.Job{Steps: steps}, Files: j.files, Secrets: []string{j.token}}
	w.Collect = func(ctx context.Context, status agent.Status) error {
		last = status
		if len(status.Outcomes) == 0 {
			return nil
		}
		return j.fetchResults(ctx, s)
	}
	err = s.Do(ctx, w)
	// A config's step is optional, so its failure shows only among the outcomes.
	for _, outcome := range last.Outcomes {
		if outcome != "" && outcome != last.Error {
			err = errors.Join(err, errors.New(strings.TrimSpace(outcome)))
		}
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(j.task.Dir, doneFile), nil, 0o600)
}

func (j *job) fetchResults(ctx context.Context, s *fleet.Session) error {
	if err := fmbench.Claim(j.resultsDir, s.Lease.ID, noteWriter(s.Lease.Note)); err != nil {
		return err
	}
	j.fetched = true
	localName := func(name string) string { return strings.TrimPrefix(name, outDir+"/") }
	return s.Fetch(ctx, j.resultsDir, localName, outDir)
}

// A noteWriter turns each write into a note on the fleet's display, which other hosts are using too.
type noteWriter func(string)

func (note noteWriter) Write(p []byte) (int, error) {
	note(strings.TrimSpace(string(p)))
	return len(p), nil
}
