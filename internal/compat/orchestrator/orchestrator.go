// Package orchestrator is a drop-in for the FMBench orchestrator: its instances become
// hosts of the fleet, which run either the user's scripts (script mode) or a plan (--native).
package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/plan"
)

// Tool is 'inferbench as fmbench-orchestrator'.
var Tool = compat.Tool{Name: name, Short: short, Example: "--config-file configs/ec2.yml --native", Main: run}

// Config is the orchestrator's main file, which 'inferbench run' runs natively.
var Config = compat.Config{Key: "instances", Read: read}

const (
	name  = "fmbench-orchestrator"
	short = "the FMBench orchestrator: its configs, scripts and results folder"

	defaultInfraFile   = "configs/infra.yml"
	defaultMappingFile = "configs/ami_mapping.yml"
	defaultStartupFlag = "/tmp/startup_complete.flag"

	resultsDir  = "results"
	nothingToDo = "deploy_ec2_instance is no, so there is nothing to run"
)

// settings come from the flags, or under 'plan' and 'run' from -A.
type settings struct {
	mainFile, infraFile, mappingFile string
	configFile, writeBucket          string // the values of {{config_file}} and {{write_bucket}}
	latest, repo                     string // where the startup script gets FMBench
	homeRegion                       string // overrides the region of the AWS settings
	startupFlag, completionFlag      string // the files that the two scripts make when they are done
	native                           bool
}

func read(ctx context.Context, f compat.File) (*plan.Plan, error) {
	given := f.Placeholders
	c := &config{
		Suite: &fmbench.Suite{ToRun: f.ToRun, Log: f.Log},
		settings: settings{
			mainFile:    f.Path,
			infraFile:   cmp.Or(given["infra_config_file"], defaultInfraFile),
			mappingFile: cmp.Or(given["ami_mapping_file"], defaultMappingFile),
			configFile:  given["config_file"],
			writeBucket: given["write_bucket"],
			homeRegion:  given["region"],
			startupFlag: cmp.Or(given["startup_flag"], defaultStartupFlag),
			native:      f.ToRun,
		},
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	if !f.ToRun {
		return c.list()
	}
	if !c.stepEnabled("deploy_ec2_instance") {
		return nil, errors.New(nothingToDo)
	}
	c.SaveAfter(f)
	return c.nativePlan(ctx, compat.Options{})
}

func run(ctx context.Context, args []string, env compat.Env) error {
	c := &config{Suite: &fmbench.Suite{ToRun: true, Log: env.Log}}
	var o compat.Options
	if err := c.readFlags(args, env.Out, &o); err != nil {
		return err
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	if !c.stepEnabled("deploy_ec2_instance") {
		fmt.Fprintln(env.Log, nothingToDo)
		return c.err()
	}
	o.Parallel = cmp.Or(o.Parallel, len(c.instances))
	if !c.native {
		return c.runScripts(ctx, env, o)
	}
	cells, err := c.nativePlan(ctx, o)
	if err != nil {
		return err
	}
	return c.Run(ctx, env, cells, o)
}

// readFlags reads the command line into the config's settings and the options. The help goes to out.
func (c *config) readFlags(args []string, out io.Writer, o *compat.Options) error {
	p := argparse.New(name, "A drop-in for "+short+".")
	p.StringVar(&c.mainFile, "config-file", "configs/config.yml", "the `file` that lists the instances")
	p.StringVar(&c.infraFile, "infra-config-file", defaultInfraFile,
		"the `file` of run steps, security group and key pair")
	p.StringVar(&c.mappingFile, "ami-mapping-file", defaultMappingFile, "the `file` of images by region and kind")
	p.StringVar(&c.configFile, "fmbench-config-file", "", "fills {{config_file}}")
	p.StringVar(&c.writeBucket, "write-bucket", "", "fills {{write_bucket}}")
	p.StringVar(&c.latest, "fmbench-latest", "", "with any value, have the startup script install FMBench from git")
	p.StringVar(&c.repo, "fmbench-repo", "", "the repository to install it from")
	p.BoolVar(&c.native, "native", false, "measure with inferbench, in place of the post-startup script")
	p.BoolVar(&o.Yes, "yes", false, "launch machines without asking")
	p.Float64Var(&o.MaxUSD, "max-usd", 0, "refuse to launch machines that could cost more than this in all")
	p.StringVar(&c.Pricing, "pricing", "", "a `file` of prices that come before analytics/pricing.yml")
	p.StringVar(&o.Out, "out", "", "the run `folder`; the same one resumes (default runs/<time>)")
	p.StringVar(&c.startupFlag, "startup-flag", defaultStartupFlag,
		"the `file` that the startup script makes; a relative one is in the home folder")
	p.StringVar(&c.completionFlag, "completion-flag", "/tmp/fmbench_completed.flag",
		"the `file` that the post-startup script makes, likewise")
	baseURL := p.String("fmbench-base-url", "",
		"where fmbench: names are (default: $"+fmbench.URLVariable+", else GitHub)")
	p.IntVar(&o.Parallel, "parallel-hosts", 0, "how many instances work at once (default: all)")
	p.StringArrayVar(&o.Binaries, "remote-binary", nil, "an inferbench for instances of another OS or architecture")
	p.BoolVar(&o.Quiet, "quiet", false, "show no progress")
	others, err := p.Read(args, out)
	switch {
	case err != nil:
		return err
	case others != nil:
		return p.Misuse(fmt.Errorf("%s: no such flag", argparse.Names(others)))
	case p.Changed("max-usd") && !(o.MaxUSD > 0), o.Parallel < 0:
		return p.Misuse(errors.New("--max-usd and --parallel-hosts take a number above 0"))
	case c.startupFlag == "" || c.completionFlag == "":
		return p.Misuse(errors.New("--startup-flag and --completion-flag take a path"))
	}
	if *baseURL != "" {
		return os.Setenv(fmbench.URLVariable, *baseURL)
	}
	return nil
}
