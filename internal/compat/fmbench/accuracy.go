package fmbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
)

const bedrockKeyVariable = "AWS_BEARER_TOKEN_BEDROCK"

// accuracyKeys returns the plan keys that have replies judged, if the config's evaluation step is on.
// Where no judge could be asked, it warns and returns none, so that the speed is measured all the same.
func (s *Suite) accuracyKeys(ctx context.Context, b *Benchmark, at Place) (plan.Values, error) {
	if !s.ToRun || !b.stepEnabled("get_evaluations", false) {
		return nil, nil
	}
	skip := func(why string) (plan.Values, error) {
		s.Warn("%s: accuracy is not evaluated, since %s", b.path, why)
		return nil, ctx.Err()
	}
	datasets := b.root.Get("datasets")
	answers := datasets.Get("ground_truth_col_key").Text()
	name := b.root.Get("model_evaluations").Text()
	if answers == "" || name == "" {
		return skip("the config lacks datasets.ground_truth_col_key or model_evaluations")
	}
	if b.imageColumn() != "" {
		return skip("prompts do not go with their own images")
	}
	settings, err := readEvaluations(ctx, slices.Concat(b.ownSources(at, name), stockSources(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return skip(name + " was not found")
	}
	if err != nil {
		return nil, err
	}
	judges := ownJudges(settings)
	if judges == nil {
		if why := whyNoBedrock(ctx, b, at); why != "" {
			return skip("its judges are on Bedrock, and " + why)
		}
		judges, err = s.bedrockJudges(ctx, b, at, settings)
	}
	if err := cmp.Or(err, settings.Err()); err != nil {
		return nil, err
	}
	s.logOnce(fmt.Sprintf("%s: a panel of %d will judge each different reply", b.path, len(judges)))
	v := plan.Values{"answer_column": answers, "grade": grade.Judge, "judges": judges, "save_replies": true}
	if questions := datasets.Get("question_col_key").Text(); questions != "" {
		v["question_column"] = questions
	}
	return v, nil
}

// readEvaluations reads the first of the sources that is there.
func readEvaluations(ctx context.Context, sources []string) (pyconfig.Value, error) {
	for _, source := range sources {
		text, err := Fetch(ctx, source)
		if err == nil {
			return pyconfig.Parse(source, text, "")
		}
		if !Remote(source) && !errors.Is(err, fs.ErrNotExist) {
			return pyconfig.Value{}, err
		}
	}
	return pyconfig.Value{}, fs.ErrNotExist
}

// ownJudges returns those under the file's inferbench key, which replace FMBench's panel.
func ownJudges(settings pyconfig.Value) []any {
	var judges []any
	for _, judge := range settings.Get("inferbench", "judges").Items() {
		judges = append(judges, judge.JSON())
	}
	return judges
}

// bedrockJudges returns FMBench's panel as a plan's judges.
func (s *Suite) bedrockJudges(ctx context.Context, b *Benchmark, at Place, settings pyconfig.Value) ([]any, error) {
	var judges []any
	panel := settings.Get("model_evaluations", "subjective_eval_info")
	for _, member := range panel.Get("judge_panel_list").Items() {
		model := member.Get("model_id").Need()
		price, err := s.price(ctx, b, at, model)
		if err != nil {
			return nil, err
		}
		judge := map[string]any{
			"api":                    "bedrock",
			"model":                  model,
			"output_tokens":          panel.Get("inference_parameters", "max_tokens").Int(300, 1),
			"concurrency":            min(64, panel.Get("run_parallel_inference_count").Int(5, 1)),
			"usd_per_million_input":  price.Input,
			"usd_per_million_output": price.Output,
		}
		if region := b.region(); region != "" {
			judge["region"] = region
		}
		judges = append(judges, judge)
	}
	if judges == nil {
		panel.Get("judge_panel_list").Fail("it names no judge")
	}
	return judges, nil
}

func (b *Benchmark) region() string { return b.root.Get("aws", "region").Text() }

// whyNoBedrock says why the machine that sends the load could not call Bedrock, or returns nothing.
func whyNoBedrock(ctx context.Context, b *Benchmark, at Place) string {
	if os.Getenv(bedrockKeyVariable) != "" {
		return ""
	}
	if at.Host != nil {
		if at.Host["ec2.instance_profile"] == nil {
			return "the instance has no role: set FMBENCH_ROLE_ARN or " + bedrockKeyVariable
		}
		return ""
	}
	settings, err := awsauth.Load(ctx, b.region())
	if err == nil {
		_, err = settings.Retrieve(ctx)
	}
	if err != nil {
		return fmt.Sprintf("they cannot be asked (%v)", err)
	}
	return ""
}
