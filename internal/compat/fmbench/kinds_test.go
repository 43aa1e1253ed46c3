//go:build linux

package fmbench_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/hostedtest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// onAWS prepares a run of the test config, with those changes, whose AWS is a mock.
func onAWS(t *testing.T, aws *hostedtest.Service, endpoint, container string, changes ...string) *clitest.Process {
	file := config(t, changes...)
	args := withPlaceholders(endpoint, container, "as", "fmbench", "--config-file", file, "--out", "out")
	return command(t, args...).With(hostedtest.Env(clitest.Serve(t, aws))...)
}

// lastCell checks that every request of a run succeeded, and returns its last cell.
func lastCell(t *testing.T, p *clitest.Process) results.Cell {
	t.Helper()
	out := filepath.Join(p.Dir, "out")
	clitest.WantReplayable(t, out)
	cells := must(store.ReadResults(out)).Cells
	for _, c := range cells {
		if c.Requests.OK == 0 || c.Requests.Failed > 0 || c.Cost.Thousand == nil {
			t.Errorf("%s has the requests %+v and the cost %+v", c.Name, c.Requests, c.Cost)
		}
	}
	return cells[len(cells)-1]
}

// dockerRuns returns all that the servers of a run have logged.
func dockerRuns(p *clitest.Process) string {
	var logs string
	for _, pattern := range []string{"*.log", "cells/*/*.log"} {
		for _, path := range must(filepath.Glob(filepath.Join(p.Dir, "out", pattern))) {
			logs += read(path)
		}
	}
	return logs
}

func TestDJLIsPulledAndGivenItsModel(t *testing.T) {
	aws := &hostedtest.Service{Prices: map[string]float64{"g5.xlarge": 1.25}}
	deployed := []string{"deploy: no", "deploy: yes", "lab/image", djlImage}
	p := onAWS(t, aws, unusedURL, "djl", deployed...).With(withTools(t, nil)).Wait().
		Want(0, "| 1 | g5.xlarge | tiny |", "- g5.xlarge: AWS's price list for us-west-2, 20")
	if c := lastCell(t, p); c.Cost.Price.PerHour != 1.25 || c.Tokens.Output != 4*8 {
		t.Errorf("the price is %+v, for %d tokens", c.Cost.Price, c.Tokens.Output)
	}

	onAWS(t, aws, unusedURL, "djl", deployed...).With(withTools(t, nil), "AWS_SECRET_ACCESS_KEY=wrong").Wait().
		Want(1, "no basic auth credentials", "log in to 763104351884", "AWS gave no price of g5.xlarge")
}

func TestDJLWithNoModelIsNotMeasured(t *testing.T) {
	aws := hostedtest.Env(clitest.Serve(t, &hostedtest.Service{}))
	clitest.Command(t, "run", "--image", djlImage, "--port", "8080", "--api", "djl", "--requests", "1").
		With(aws...).With(withTools(t, nil)).Wait().Want(1, "DJL has loaded no model")
}

func TestCopiesShareOutTheNeuronDevices(t *testing.T) {
	run := func(degree string) *clitest.Process {
		tools := withTools(t, map[string]string{"neuron-ls": `echo '[{},{},{},{},{}]'`})
		return onAWS(t, &hostedtest.Service{}, unusedURL, "djl",
			"deploy: no", "deploy: yes", "lab/image", djlImage, "g5.xlarge", "inf2.24xlarge",
			"parameter_set: ec2", "parameter_set: ec2\n    model_copies: max\n    tp_degree: "+degree,
		).With(tools).Wait()
	}
	p := run("4").Want(0, "| 1 | inf2.24xlarge | tiny |", "fmbench:pricing_fallback.yml")
	lastCell(t, p)
	runs := dockerRuns(p)
	second := "--device /dev/neuron2:/dev/neuron0 --device /dev/neuron3:/dev/neuron1 --volume"
	if strings.Count(runs, "--device") != 4 || !strings.Contains(runs, second) || strings.Contains(runs, "--gpus") {
		t.Errorf("the containers were started as:\n%s", runs)
	}
	run("12").Want(2, "6 are needed, and the machine has 5")
}

func TestOllamasPlaceholderIsNoImage(t *testing.T) {
	p := onAWS(t, &hostedtest.Service{}, unusedURL, "ollama", "deploy: no", "deploy: yes", "lab/image", "ec2",
		"max_tokens: 8", "model: llama3.1:8b\n    options: {{num_predict: 8}}",
	).With(withTools(t, nil)).Wait().Want(0, "| 1 | g5.xlarge | tiny |", "- g5.xlarge: fmbench:pricing.yml")
	if c := lastCell(t, p); c.Tokens.Output != 4*8 {
		t.Errorf("there were %d tokens", c.Tokens.Output)
	}
}

func TestBedrockIsRankedAndJudgedBesideWhatIsRefused(t *testing.T) {
	const model = "us.amazon.nova-micro-v1:0"
	aws := &hostedtest.Service{Models: []string{model, "judge"}, Answer: func(r hostedtest.Request) hostedtest.Reply {
		if strings.Contains(r.URI, "judge") {
			return hostedtest.Reply{Deltas: []hostedtest.Delta{{Text: "CORRECT"}}, Input: 100}
		}
		sent := gjson.GetBytes(r.Body, "inferenceConfig").Raw
		if sent != `{"maxTokens":8,"temperature":0.1,"topP":0.9}` || !strings.HasSuffix(r.URI, "/converse") {
			t.Errorf("%s was sent %s", r.URI, r.Body)
		}
		return hostedtest.Words(5)
	}}
	const other = "- {{name: other, inference_script: eks_predictor.py, concurrency_levels: [1]}}\n"
	judges := clitest.File(t, "judges.yml",
		"model_evaluations: {subjective_eval_info: {judge_panel_list: [{model_id: judge}]}}")
	p := onAWS(t, aws, model, "", "ec2_predictor", "bedrock_predictor", "g5.xlarge", model,
		"experiments:\n", "experiments:\n"+other,
		"run_steps:", "model_evaluations: "+judges+"\nrun_steps:\n  4_get_evaluations.ipynb: yes",
		"datasets:", "datasets:\n  ground_truth_col_key: answers",
	).Wait().Want(0, "| 1 | "+model+" | tiny |", "| 100.0% |", "## Not run", "other needs EKS", "sent these: do_sample")
	// A request has 128 tokens at $2 a million, and 5 at $8.
	if usd := *lastCell(t, p).Cost.Thousand; usd < 0.2959 || usd > 0.2961 {
		t.Errorf("1,000 requests cost $%v", usd)
	}
}

func TestASageMakerEndpointThatExists(t *testing.T) {
	for _, stream := range []string{"yes", "no"} {
		aws := &hostedtest.Service{Endpoints: map[string]http.Handler{"mine": http.HandlerFunc(generate)}}
		p := onAWS(t, aws, "mine", "", "ec2_predictor", "sagemaker_predictor", "g5.xlarge", "ml.g5.xlarge",
			"instance_count:", "instance_count: 2", "parameter_set: ec2", "parameter_set: ec2\n    stream: "+stream,
		).Wait().Want(0, "| 1 | 2 × ml.g5.xlarge | tiny |")
		c := lastCell(t, p)
		if c.Cost.Price.PerHour != 3 || c.Tokens.Output != 4*8 || (c.TTFT != nil) != (stream == "yes") {
			t.Errorf("stream %s: the price is %+v, for %d tokens", stream, c.Cost.Price, c.Tokens.Output)
		}
	}
}
