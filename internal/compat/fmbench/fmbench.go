// Package fmbench is a drop-in for FMBench: its config becomes a plan, and the results become its summary.
package fmbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/textfile"
)

// Tool is 'inferbench as fmbench'.
var Tool = compat.Tool{
	Name:    "fmbench",
	Short:   short,
	Example: "--config-file config.yml -A model_id=owner/name",
	Main:    run,
}

// Config is an FMBench config.
var Config = compat.Config{
	Key: "experiments",
	Read: func(ctx context.Context, f compat.File) (*plan.Plan, error) {
		s := &Suite{ToRun: f.ToRun, Log: f.Log}
		s.SaveAfter(f)
		return s.read(ctx, f.Path, "", "", f.Placeholders)
	},
}

const short = "FMBench: its configs and all_metrics_summary.csv"

// DefaultRegion fills {region} where the AWS settings have none.
const DefaultRegion = "us-east-1"

// SaveAfter makes 'inferbench run' write the suite's files once the plan has run.
func (s *Suite) SaveAfter(f compat.File) {
	f.Then(func(r *compat.Run) error {
		_, err := s.Save(r)
		return err
	})
}

func run(ctx context.Context, args []string, env compat.Env) error {
	s := &Suite{ToRun: true, Log: env.Log}
	var o compat.Options
	p := argparse.New("fmbench", "A drop-in for "+short+".")
	file := p.String("config-file", "", "a config: a `path`, a URL or an fmbench: name")
	pairs := p.StringArrayP("placeholder", "A", nil, "fill a placeholder, as `key=value`")
	tmpDir := p.String("tmp-dir", "", "the `folder` that holds fmbench-read (default: the system's temporary one)")
	bucket := p.String("write-bucket", "", "fills {write_bucket}")
	role := p.String("role-arn", "", "fills {role_arn}")
	local := p.String("local-mode", "yes", "yes or no; either way, nothing is read from S3 or written to it")
	p.StringVar(&s.Pricing, "pricing", "", "a `file` of prices that come before the config's")
	p.StringVar(&o.Out, "out", "", "the run `folder`; the same one resumes (default runs/<time>)")
	p.StringVar(&o.Label, "label", "", "a name for this run, such as a commit")
	p.BoolVar(&o.Quiet, "quiet", false, "show no progress")
	others, err := p.Read(args, env.Out)
	switch {
	case err != nil:
		return err
	case others != nil:
		return p.Misuse(fmt.Errorf("%s: no such flag", argparse.Names(others)))
	case *file == "":
		return p.Misuse(errors.New("--config-file: missing"))
	}
	if strings.EqualFold(*local, "no") {
		s.Warn("--local-mode no: nothing is read from S3 or written to it")
	}
	given := map[string]string{"write_bucket": cmp.Or(*bucket, "placeholder"), "role_arn": cmp.Or(*role, "None")}
	for _, pair := range *pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return p.Misuse(fmt.Errorf("-A: %q is not key=value", pair))
		}
		given[name] = value
	}
	cells, err := s.read(ctx, *file, *tmpDir, ".", given)
	if err != nil {
		return err
	}
	return s.Run(ctx, env, cells, o)
}

// Run measures the suite's plan, writes FMBench's files, and prints the ranking.
func (s *Suite) Run(ctx context.Context, env compat.Env, p *plan.Plan, o compat.Options) error {
	r, err := env.Run(ctx, p, o)
	if err != nil {
		return err
	}
	ranking, err := s.Save(r)
	fmt.Fprint(env.Out, ranking)
	return err
}

// read returns the plan of one config that runs on this machine.
func (s *Suite) read(
	ctx context.Context, file, tmpDir, resultsDir string, given map[string]string,
) (*plan.Plan, error) {
	text, err := Fetch(ctx, file)
	if err != nil {
		return nil, err
	}
	region := cmp.Or(awsauth.HomeRegion(ctx, false), DefaultRegion)
	placeholders := Placeholders(region, tmpDir, given)
	b, err := Parse(Public(file), text, placeholders)
	if err != nil {
		return nil, err
	}
	at := Place{Find: ReadDir(placeholders["read_tmpdir"]), Dir: resultsDir}
	tokenFile, found := at.Find("scripts/hf_token.txt")
	if found && s.ToRun && hub.FromEnv().Token() == "" {
		if _, err := UseToken(tokenFile); err != nil {
			s.Warn("%v", err)
		}
	}
	if err := s.Add(ctx, b, at); err != nil {
		return nil, err
	}
	return s.Plan(b.path)
}

// UseToken reads a Hugging Face token, and makes it the one that downloads, servers and remote hosts get.
func UseToken(path string) (string, error) {
	text, err := textfile.Read(path, 4<<10)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(text))
	if len(token) <= 4 || strings.ContainsAny(token, " \r\n") {
		return "", fmt.Errorf("%s must hold a Hugging Face token, and nothing else", path)
	}
	return token, os.Setenv("HF_TOKEN", token)
}
