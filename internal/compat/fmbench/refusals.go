package fmbench

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/term"
)

const scriptModeHint = "Run it with FMBench itself, as 'inferbench as fmbench-orchestrator' does without --native"

// unsupported names what the experiment needs that a native run lacks. It returns "" if the experiment can run.
func (b *Benchmark) unsupported(e experiment) string {
	deployer := e.Get("deployment_script").Text()
	switch {
	case b.imageColumn() != "" && !e.onBedrock():
		return "images outside Bedrock"
	case e.onBedrock() && strings.Contains(e.Get("ep_name").Text(), "embed-"):
		return "embeddings on Bedrock"
	case e.onBedrock():
		return ""
	case e.onSageMaker():
		return b.unsupportedOnSageMaker(e)
	case strings.HasPrefix(e.predictor(), "eks") || strings.HasPrefix(deployer, "eks"):
		return "EKS"
	case e.predictor() != "ec2_predictor.py":
		return "the inference_script " + strconv.Quote(e.predictor())
	case protocols[e.container()] == "":
		return "the container_type " + e.container()
	case !b.deploys(e):
		return ""
	case deployer != "ec2_deploy.py":
		return "the deployment_script " + strconv.Quote(deployer)
	case e.neuron() && e.container() != "djl":
		return "a Neuron image that FMBench builds for " + e.container()
	case e.container() == "triton":
		return "a TensorRT-LLM engine built for Triton"
	}
	return ""
}

func (b *Benchmark) unsupportedOnSageMaker(e experiment) string {
	switch {
	case e.container() == "huggingface":
		return "embeddings on SageMaker"
	case e.Get("inference_spec", "split_input_and_parameters").Bool(false):
		return "a classifier on SageMaker"
	case b.deploys(e):
		return "a new SageMaker endpoint (for one that exists, set deploy to no and ep_name to its name)"
	case !plan.IsSageMakerName(e.Get("ep_name").Text()):
		return "the name of a SageMaker endpoint in ep_name"
	}
	return ""
}

// refusal says why an experiment cannot be run at a place. It is nil if it can.
func (b *Benchmark) refusal(e experiment, at Place) error {
	if what := b.unsupported(e); what != "" {
		return e.Errorf("%s needs %s, which a native run lacks", e.name, what)
	}
	elsewhere := !b.deploys(e) && !e.onHost() && !e.paidByToken()
	if at.Host != nil && elsewhere {
		return e.Get("ep_name").Errorf("the server of %s is not on the instance, whose price would be taken "+
			"for its own: measure it with 'inferbench as fmbench'", e.name)
	}
	return nil
}

// Check leaves out, with a warning, the experiments of a config that cannot be run natively at a place, and reports
// whether any is left. It opens nothing. If the place has an instance type, those that run on it take that type.
func (s *Suite) Check(b *Benchmark, at Place) (bool, error) {
	for i := range b.experiments {
		e := &b.experiments[i]
		if at.InstanceType != "" && !e.hosted() {
			// The price is that of the instance that is paid for, whichever one the config was written for.
			e.instanceType = at.InstanceType
			e.instances = 1
		}
	}
	b.experiments = slices.DeleteFunc(b.experiments, func(e experiment) bool {
		err := b.refusal(e, at)
		if err != nil {
			s.refuse(err)
		}
		return err != nil
	})
	if len(b.experiments) > 0 && !b.stepEnabled("run_inference", true) {
		b.experiments = nil
		s.refuse(b.root.Get("run_steps").Errorf("run_inference is off, so there is nothing to measure"))
	}
	launchedWithNoRole := at.Host["ec2.instance_type"] != nil && at.Host["ec2.instance_profile"] == nil
	callsBedrock := slices.ContainsFunc(b.experiments, experiment.onBedrock)
	if callsBedrock && launchedWithNoRole && os.Getenv(bedrockKeyVariable) == "" {
		return false, b.root.Get("experiments").Errorf(
			"the instance cannot call Bedrock with no role: set FMBENCH_ROLE_ARN or %s", bedrockKeyVariable)
	}
	return len(b.experiments) > 0, b.root.Err()
}

func (s *Suite) refuse(why error) {
	if !slices.ContainsFunc(s.refused, func(known error) bool { return known.Error() == why.Error() }) {
		s.refused = append(s.refused, why)
	}
}

// tellRefusals warns of what is left out. If that is everything, it returns it as an error.
func (s *Suite) tellRefusals() error {
	if len(s.cells) == 0 && s.refused != nil {
		return fmt.Errorf("%w\n%s", errors.Join(s.refused...), scriptModeHint)
	}
	for _, why := range s.refused {
		s.Warn("%v; its cells are left out", why)
	}
	return nil
}

// refusedList returns the part of report.md that names what was left out.
func (s *Suite) refusedList() string {
	if s.refused == nil {
		return ""
	}
	var out strings.Builder
	out.WriteString("## Not run\n\n")
	for _, why := range s.refused {
		fmt.Fprintf(&out, "- %s\n", term.Clean(why.Error()))
	}
	return out.String() + "\n"
}
