package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/store"
)

// A state is what a later process needs to resume a run of script mode.
type state struct {
	ID string `json:"id"`
	// Work is the fingerprint of the instances' jobs.
	Work string `json:"work"`
}

const stateFile = "orchestrator.json"

// RunID returns the id of the run of script mode that a folder holds, or nothing.
func RunID(dir string) string {
	var run state
	_ = store.ReadJSON(filepath.Join(dir, stateFile), &run) // the folder may be of any kind
	return run.ID
}

// runScripts has each instance run the user's own scripts.
func (c *config) runScripts(ctx context.Context, env compat.Env, o compat.Options) error {
	// User data may hold the token, so it stays out of the run's folder.
	private, err := os.MkdirTemp("", "inferbench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private) //nolint:errcheck // Only its owner can read it.
	jobs, work, err := c.newJobs(ctx, private)
	if err != nil {
		return err
	}
	run := state{ID: strings.ToLower(rand.Text()[:10]), Work: work}
	if o.Out == "" {
		o.Out = filepath.Join("runs", time.Now().Format("20060102-150405-")+run.ID[:4])
	}
	folder, err := store.Open(o.Out)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := run.resumeAndSave(folder, o.Out); err != nil {
		return err
	}
	// Results that cannot be saved would be lost with their machine, so this is checked before any launch.
	if err := compat.CheckWritable(filepath.Join(resultsDir, c.name)); err != nil {
		return err
	}
	tasks := make([]*fleet.Task, len(jobs))
	for i, j := range jobs {
		j.task.Dir = folder.Path(store.HostDir(j.name))
		j.task.Done = exists(filepath.Join(j.task.Dir, doneFile))
		tasks[i] = j.task
	}
	if err := env.Lend(ctx, run.ID, tasks, o); err != nil {
		return err
	}
	return reportOutcomes(env, jobs, o.Out)
}

// newJobs returns each instance's job, with its price, and a fingerprint of them all. Their files go in dir.
func (c *config) newJobs(ctx context.Context, dir string) (jobs []*job, fingerprint string, err error) {
	prices, err := c.prices()
	if err != nil {
		return nil, "", err
	}
	hash := sha256.New()
	for i, in := range c.instances {
		j, err := c.newJob(ctx, in, filepath.Join(dir, strconv.Itoa(i)))
		if err != nil {
			return nil, "", err
		}
		if err := j.writeIdentity(hash); err != nil {
			return nil, "", err
		}
		j.task.PerHour = cmp.Or(j.task.Plan.USDPerHour, c.hourlyPrice(ctx, in, prices))
		j.task.Plan.USDPerHour = j.task.PerHour
		jobs = append(jobs, j)
	}
	return jobs, fmt.Sprintf("%.8x", hash.Sum(nil)), c.err()
}

// writeIdentity writes the parts of the job that must be the same for a run to be resumed.
func (j *job) writeIdentity(w io.Writer) error {
	steps, err := j.steps("")
	if err != nil {
		return err
	}
	fmt.Fprintln(w, j.resultsDir, j.region, j.host["ec2.ami"])
	for _, step := range steps {
		fmt.Fprintln(w, step.Name)
	}
	postStartup, err := j.postStartup(j.template, "")
	if err != nil {
		return err
	}
	for _, name := range j.configs {
		fmt.Fprintln(w, postStartup, j.c.texts[name.Text()])
	}
	return nil
}

// hourlyPrice prefers AWS's price to that of the orchestrator's own list, which grows stale.
func (c *config) hourlyPrice(ctx context.Context, in *instance, prices cost.List) float64 {
	listed := prices.Find(in.launchType).PerHour
	if listed == 0 || c.Pricing != "" {
		return listed // Where there is none, the fleet asks AWS.
	}
	return cmp.Or(c.AskAWS(ctx, in.launchType, in.region).PerHour, listed)
}

// prices reads the file of --pricing, or else analytics/pricing.yml if there is one.
func (c *config) prices() (cost.List, error) {
	list, err := cost.ReadList(cmp.Or(c.Pricing, filepath.Join("analytics", "pricing.yml")))
	if c.Pricing == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return list, err
}

// resumeAndSave takes over the ID of the run that is in the folder, if there is one, and saves the state there.
// It refuses a folder in which other work has begun. Its error calls the folder dir.
func (run *state) resumeAndSave(folder *store.Folder, dir string) error {
	var before state
	err := store.ReadJSON(folder.Path(stateFile), &before)
	holdsPlanRun := exists(folder.Path(store.ResultsFile))
	holdsOtherWork := err == nil && before.Work != run.Work && exists(folder.Path(store.HostsDir))
	if holdsPlanRun || holdsOtherWork {
		return fmt.Errorf("%s holds a run of other instances, configs or scripts\nName another folder with --out", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	run.ID = cmp.Or(before.ID, run.ID)
	return folder.SaveJSON(stateFile, run)
}

// newJob reads and checks all that an instance will need. What has to be sent as a file is written in dir.
func (c *config) newJob(ctx context.Context, in *instance, dir string) (*job, error) {
	host, err := in.resolve()
	if err != nil {
		return nil, err
	}
	template, err := readScript(in.Get("post_startup_script"))
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	j := &job{
		instance:   in,
		c:          c,
		template:   template,
		files:      map[string]string{},
		resultsDir: filepath.Join(resultsDir, c.name, in.name),
	}
	j.task = &fleet.Task{Plan: host, Work: j.work}
	for i, u := range in.uploads {
		j.files["uploads/"+strconv.Itoa(i)] = u.local
	}
	if err := j.stageConfigs(ctx, dir); err != nil {
		return nil, err
	}
	if err := j.checkRole(); err != nil {
		return nil, err
	}
	if err := j.stageStartup(filepath.Join(dir, "startup_script")); err != nil {
		return nil, err
	}
	return j, nil
}

// stageConfigs fetches and checks the job's FMBench configs, and writes them in dir to be uploaded.
func (j *job) stageConfigs(ctx context.Context, dir string) error {
	for i, name := range j.configs {
		text, err := j.c.fetch(ctx, name)
		if err != nil {
			return err
		}
		if err := j.checkConfig(name.Text(), text, j.template); err != nil {
			return err
		}
		number := strconv.Itoa(i + 1)
		file := filepath.Join(dir, number)
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return err
		}
		j.files["configs/"+number] = file
	}
	return nil
}

// stageStartup fills the startup script. A machine that exists runs it as a step of the job.
// For a new one it is written to the file, which becomes the instance's user data.
func (j *job) stageStartup(file string) error {
	text, err := j.c.startup(j.instance)
	if err != nil {
		return err
	}
	// A token file that cannot be read matters only to a script that asks for the token.
	needsToken := strings.Contains(text, tokenMark)
	j.token, err = j.c.token()
	if needsToken && err != nil {
		return err
	}
	if needsToken && j.token == "" {
		return j.Get("startup_script").Errorf("its %s needs aws.hf_token_fpath", tokenMark)
	}
	text = strings.ReplaceAll(text, tokenMark, j.token)
	if j.launchType == "" || text == "" {
		j.startup = text
		return nil
	}
	if needsToken {
		j.c.Warn("%s in %s puts your Hugging Face token in user data, "+
			"where the instance and whoever may describe it can read it; --native does not",
			tokenMark, j.Get("startup_script").Text())
	}
	j.task.Plan.EC2.UserData = file
	j.task.Plan.EC2.TokenInUserData = needsToken
	return os.WriteFile(file, []byte(text), 0o600)
}

// reportOutcomes prints whether each instance is done or failed; the fleet has already logged why.
// Its error names the instances that failed, and any machine that could not be given back.
func reportOutcomes(env compat.Env, jobs []*job, out string) error {
	var failed []string
	var leaks error
	for _, j := range jobs {
		leaks = errors.Join(leaks, j.task.Leak)
		outcome := "done"
		if j.task.Err != nil {
			outcome = "failed"
			failed = append(failed, j.name)
		}
		if j.task.Done || j.fetched {
			outcome += ": " + j.resultsDir
		}
		fmt.Fprintln(env.Out, j.name, outcome)
	}
	if failed == nil {
		return leaks
	}
	failure := fmt.Errorf("%s failed\nWith --out %s, only those are run again", strings.Join(failed, ", "), out)
	return errors.Join(failure, leaks)
}
