package fmbench_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/hostedtest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/store"
)

const evaluations = `
model_evaluations:
  ground_truth_col: {ground_truth}
  subjective_eval_info:
    judge_panel_list:
    - model_id: strict.a:0
    - model_id: strict.b:0
    - model_id: lenient:0
    inference_parameters: {max_tokens: 30}
`

// evaluated runs a config whose evaluation step is on, and returns the quality of its last cell.
func evaluated(t *testing.T, settings, say string, env ...string) *measure.Quality {
	t.Helper()
	url := clitest.Serve(t, clitest.Engine(t)) + "/v1/completions"
	file := config(t,
		"run_steps:", "model_evaluations: judges.yml\nrun_steps:\n  4_get_evaluations.ipynb: yes",
		"datasets:", "datasets:\n  ground_truth_col_key: answers\n  question_col_key: input")
	write(t, filepath.Join(filepath.Dir(file), "judges.yml"), settings)
	write(t, filepath.Join(filepath.Dir(file), "pricing.yml"),
		`token_based: {"strict.a:0": {input-per-1k-tokens: 1, output-per-1k-tokens: 0}}`)
	p := command(t, withPlaceholders(url, "vllm", "as", "fmbench", "--config-file", file, "--out", "out")...)
	p.With(env...).Wait().Want(0, say)
	cells := must(store.ReadResults(filepath.Join(p.Dir, "out"))).Cells
	return cells[len(cells)-1].Quality
}

func TestTheConfigsPanelJudgesTheReplies(t *testing.T) {
	bedrock := clitest.Serve(t, &hostedtest.Service{Answer: func(r hostedtest.Request) hostedtest.Reply {
		prompt := gjson.GetBytes(r.Body, "messages.0.content.0.text").Str
		if r.MaxTokens != 30 || !strings.Contains(prompt, `{"question":"why","references":["because"]`) {
			t.Errorf("a judge was sent %s", r.Body)
		}
		verdict := "CORRECT"
		if strings.Contains(r.URI, "strict") {
			verdict = "INCORRECT"
		}
		return hostedtest.Reply{Deltas: []hostedtest.Delta{{Text: verdict}}, Input: 100}
	}})
	q := evaluated(t, evaluations, "a panel of 3", hostedtest.Env(bedrock)...)
	if q == nil || !q.ModelLabelled || q.Unjudged > 0 || *q.Accuracy != 0 || q.Judges[2].Correct != 4 {
		t.Errorf("the quality is %+v", q)
	}
}

func TestOtherJudgesCanTakeThePanelsPlace(t *testing.T) {
	judge := clitest.Serve(t, clitest.Chat(func(string, gjson.Result) clitest.Answer {
		return clitest.Answer{Text: "CORRECT"}
	}))
	q := evaluated(t, evaluations+fmt.Sprintf("inferbench: {judges: [{url: %q}]}", judge), "a panel of 1")
	if q == nil || *q.Accuracy != 1 {
		t.Errorf("the quality is %+v", q)
	}
}

func TestWithoutCredentialsOnlySpeedIsMeasured(t *testing.T) {
	if q := evaluated(t, evaluations, "accuracy is not evaluated, since its judges are on Bedrock"); q != nil {
		t.Errorf("the quality is %+v", q)
	}
}
