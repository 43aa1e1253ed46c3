package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/plan"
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
}

// readDeployment reads an instance's FMBench configs, and checks that each can run natively there.
func (c *config) readDeployment(ctx context.Context, in *instance) (deployment, error) {
	values, err := in.placeholders()
	if err != nil {
		return deployment{}, err
	}
	d := deployment{at: fmbench.Place{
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
		if err := b.Check(d.at); err != nil {
			return deployment{}, err
		}
		d.benchmarks = append(d.benchmarks, b)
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
			return u.local, true
		}
	}
	return "upload to " + remote, false
}

// setSetup sets the keys that prepare a host. A new instance runs its startup script, which installs Docker,
// and any instance logs in to the registries of its images.
func (c *config) setSetup(host plan.Values, in *instance, benchmarks []*fmbench.Benchmark) error {
	startup, err := c.startup(in)
	if err != nil {
		return err
	}
	var commands []string
	if startup != "" && in.launchType != "" {
		// The token is left out of the user data, because the servers get it over SSH.
		userData, err := fmbench.Cache("startup_script", strings.ReplaceAll(startup, tokenMark, ""))
		if err != nil {
			return err
		}
		host["ec2.user_data"] = userData
		commands = append(commands, shell.Join(c.awaitStartup()...))
	}
	logins, err := in.registryLogins(benchmarks)
	if err != nil {
		return err
	}
	commands = slices.Compact(append(commands, logins...))
	if len(commands) == 0 {
		return nil
	}
	file, err := fmbench.Cache("setup", "#!/bin/sh\nset -e\n"+strings.Join(commands, "\n")+"\n")
	if err != nil {
		return err
	}
	host["setup"] = []string{file}
	return nil
}

var ecrRegistry = regexp.MustCompile(`^\d+\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?`)

// registryLogins returns a shell command for each image that is in ECR, which logs Docker in to its registry.
func (in *instance) registryLogins(benchmarks []*fmbench.Benchmark) ([]string, error) {
	const login = "aws ecr get-login-password --region %s | docker login --username AWS --password-stdin %s"
	var logins []string
	for _, b := range benchmarks {
		for _, image := range b.Images() {
			match := ecrRegistry.FindStringSubmatch(image)
			if match == nil {
				continue
			}
			if in.launchType != "" && in.host["ec2.instance_profile"] == nil {
				return nil, in.Errorf("%s needs a role that may pull %s: name its instance profile in FMBENCH_ROLE_ARN",
					in.name, image)
			}
			registry, region := match[0], match[1]
			logins = append(logins, fmt.Sprintf(login, region, registry))
		}
	}
	return logins, nil
}
