package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/shell"
)

// readDir is where FMBench looks for its data on an instance.
const readDir = "/tmp/fmbench-read"

// nativePlan returns the cells of every instance's configs.
func (c *config) nativePlan(ctx context.Context, o compat.Options) (*plan.Plan, error) {
	// Only a gated model needs the token, so a missing file is no error.
	_, err := c.token()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.Warn("%v", err)
	case err != nil:
		return nil, err
	}
	// Every config is checked before any is added, because adding one may download its datasets.
	var deployments []deployment
	for _, in := range c.instances {
		d, err := c.readDeployment(ctx, in)
		if err != nil {
			return nil, err
		}
		if d.benchmarks == nil {
			continue // It has nothing that can be run, and is not launched.
		}
		c.setFleetKeys(d.at.Host, o)
		if err := c.setSetup(d.at.Host, in, d.benchmarks); err != nil {
			return nil, err
		}
		deployments = append(deployments, d)
	}
	for _, d := range deployments {
		for _, b := range d.benchmarks {
			if err := c.Add(ctx, b, d.at); err != nil {
				return nil, err
			}
		}
		c.warnOfUnusedUploads(d)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return c.Plan(c.mainFile)
}

// A deployment is one instance's FMBench configs, and the place where they run.
type deployment struct {
	benchmarks []*fmbench.Benchmark
	at         fmbench.Place
	instance   *instance
}

// readDeployment reads an instance's FMBench configs, and keeps those of which something can run natively there.
func (c *config) readDeployment(ctx context.Context, in *instance) (deployment, error) {
	values, err := in.placeholders()
	if err != nil {
		return deployment{}, err
	}
	d := deployment{instance: in, at: fmbench.Place{
		Find:         func(name string) (string, bool) { return in.uploaded(path.Join(values["read_tmpdir"], name)) },
		Host:         in.keys(),
		InstanceType: in.Get("instance_type").Text(),
		Dir:          filepath.Join(resultsDir, c.name, in.name),
	}}
	for _, name := range in.configs {
		text, err := c.fetch(ctx, name)
		if err != nil {
			return deployment{}, err
		}
		b, err := fmbench.Parse(fmbench.Public(name.Text()), text, values)
		if err != nil {
			return deployment{}, err
		}
		runnable, err := c.Check(b, d.at)
		if err != nil {
			return deployment{}, err
		}
		if runnable {
			d.benchmarks = append(d.benchmarks, b)
		}
	}
	return d, nil
}

// setFleetKeys sets the plan keys that are the same for every instance.
func (c *config) setFleetKeys(v plan.Values, o compat.Options) {
	v["plan_name"] = c.name
	v["parallel_hosts"] = min(cmp.Or(o.Parallel, len(c.instances)), 1000)
	if o.MaxUSD > 0 {
		v["max_usd"] = o.MaxUSD
	}
	if o.Binaries != nil {
		v["remote_binary"] = o.Binaries
	}
}

// uploaded returns the local file that upload_files would put at a path.
func (in *instance) uploaded(remote string) (string, bool) {
	for _, u := range slices.Backward(in.uploads) {
		if path.Clean(u.remote) == remote || path.Join(u.remote, filepath.Base(u.local)) == remote {
			in.readUploads = append(in.readUploads, u)
			return u.local, true
		}
	}
	return "upload to " + remote, false
}

// warnOfUnusedUploads names the files that no cell reads, since a native run uploads only those.
func (c *config) warnOfUnusedUploads(d deployment) {
	var unused []string
	for _, u := range d.instance.uploads {
		if !slices.Contains(d.instance.readUploads, u) {
			unused = append(unused, u.local)
		}
	}
	if unused != nil {
		c.Warn("a native run does not read these upload_files, and leaves them out: %s", strings.Join(unused, ", "))
	}
}

// setSetup has a new instance run its startup script, which installs Docker.
func (c *config) setSetup(host plan.Values, in *instance, benchmarks []*fmbench.Benchmark) error {
	if err := in.checkRegistryRole(benchmarks); err != nil {
		return err
	}
	startup, err := c.startup(in)
	if err != nil || startup == "" || in.launchType == "" {
		return err
	}
	// The token is left out of the user data, because the servers get it over SSH.
	host["ec2.user_data"], err = fmbench.Cache("startup_script", strings.ReplaceAll(startup, tokenMark, ""))
	if err != nil {
		return err
	}
	file, err := fmbench.Cache("setup", "#!/bin/sh\nset -e\n"+shell.Join(c.awaitStartup()...)+"\n")
	host["setup"] = []string{file}
	return err
}

// hasNoRole reports whether the instance is sure to be without AWS credentials of its own.
func (in *instance) hasNoRole() bool {
	return in.launchType != "" && in.host["ec2.instance_profile"] == nil
}

// checkRegistryRole refuses an instance that could not log in to ECR for its images.
func (in *instance) checkRegistryRole(benchmarks []*fmbench.Benchmark) error {
	for _, b := range benchmarks {
		for _, image := range b.Images() {
			if server.InECR(image) && in.hasNoRole() {
				return in.Errorf("%s needs a role that may pull %s: name its instance profile in FMBENCH_ROLE_ARN",
					in.name, image)
			}
		}
	}
	return nil
}
