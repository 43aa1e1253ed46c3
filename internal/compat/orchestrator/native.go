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
	// Only a gated model needs it.
	if _, err := c.token(); errors.Is(err, fs.ErrNotExist) {
		c.Warn("%v", err)
	} else if err != nil {
		return nil, err
	}
	// Every config is checked before any dataset is fetched.
	var adds []func() error
	for _, in := range c.instances {
		benchmarks, at, err := c.benchmarks(ctx, in)
		if err != nil {
			return nil, err
		}
		if at.Host["plan_name"], at.Host["parallel_hosts"] = c.name, min(cmp.Or(o.Parallel, len(c.instances)), 1000); o.MaxUSD > 0 {
			at.Host["max_usd"] = o.MaxUSD
		}
		if o.Binaries != nil {
			at.Host["remote_binary"] = o.Binaries
		}
		if err := c.prepare(in, benchmarks, at.Host); err != nil {
			return nil, err
		}
		for _, b := range benchmarks {
			adds = append(adds, func() error { return c.Add(ctx, b, at) })
		}
	}
	for _, add := range adds {
		if err := add(); err != nil {
			return nil, err
		}
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return c.Plan(c.mainFile)
}

func (c *config) benchmarks(ctx context.Context, in *instance) (all []*fmbench.Benchmark, at fmbench.Place, err error) {
	values, err := in.placeholders()
	if err != nil {
		return nil, at, err
	}
	at = fmbench.Place{Host: in.keys(), InstanceType: in.Get("instance_type").Text(), Dir: filepath.Join(resultsDir, c.name, in.name)}
	at.Find = func(name string) (string, bool) { return in.uploaded(path.Join(values["read_tmpdir"], name)) }
	for _, name := range in.configs {
		text, err := c.fetch(ctx, name)
		if err != nil {
			return nil, at, err
		}
		b, err := fmbench.Parse(fmbench.Public(name.Text()), text, values)
		if err == nil {
			err = b.Check(at)
		}
		if all = append(all, b); err != nil {
			return nil, at, err
		}
	}
	return all, at, nil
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

var registry = regexp.MustCompile(`^\d+\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(\.cn)?`)

// prepare has a new instance run its startup script, which brings Docker, and any instance log in to its images' registries.
func (c *config) prepare(in *instance, benchmarks []*fmbench.Benchmark, host plan.Values) (err error) {
	var setup []string
	text, err := c.startup(in)
	if err != nil {
		return err
	} else if text != "" && in.launchType != "" {
		// The servers get the token over SSH.
		if host["ec2.user_data"], err = fmbench.Cache("startup_script", strings.ReplaceAll(text, tokenMark, "")); err != nil {
			return err
		}
		setup = append(setup, shell.Join(c.awaitStartup()...))
	}
	for _, b := range benchmarks {
		for _, image := range b.Images() {
			if at := registry.FindStringSubmatch(image); at != nil {
				if in.launchType != "" && host["ec2.instance_profile"] == nil {
					return in.Errorf("%s needs a role that may pull %s: name its instance profile in FMBENCH_ROLE_ARN", in.name, image)
				}
				setup = append(setup, fmt.Sprintf("aws ecr get-login-password --region %s | docker login --username AWS --password-stdin %s", at[1], at[0]))
			}
		}
	}
	if setup != nil {
		var file string
		file, err = fmbench.Cache("setup", "#!/bin/sh\nset -e\n"+strings.Join(slices.Compact(setup), "\n")+"\n")
		host["setup"] = []string{file}
	}
	return err
}
