//go:build lab

package orchestrator_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/plan"
)

// postStartup does what the one word in its config says. Like the orchestrator's own script,
// it makes its flag only if there are results.
const postStartup = `echo "mode {local_mode} in ${{HOME}}" {additional_args} hf_notarealtoken >fmbench.log
work() {{ mkdir results-m && cat read/source_data/rows.jsonl >results-m/rows.jsonl; }}
flag() {{ ls results-* && touch done.flag; }}
case $(cat {config_file}) in
pass) work; flag ;;
background) (sleep 1; work; flag) & ;;
hang) sleep 600 ;;
die) sleep 600 & flag ;;
esac
`

// inLab prepares a process that launches its instances in the account. Those run no user data, so the startup flag
// is a file that exists already. The config fmbench:WORD.yml holds just that word.
func inLab(t *testing.T, a *labtest.Account, flags string, changes ...string) *clitest.Process {
	configs := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.TrimSuffix(filepath.Base(r.URL.Path), ".yml"))
	})
	changes = append(changes,
		"true\n", postStartup,
		"region: us-west-2", "region: us-east-1",
		"run_steps:", "inferbench:\n  ssh: "+inlineYAML(a.SSH())+"\nrun_steps:",
	)
	line := fmt.Sprintf("%s --out out --completion-flag done.flag --startup-flag %s --fmbench-base-url %s %s",
		dropIn, clitest.File(t, "flag", ""), clitest.Serve(t, configs), flags)
	return command(t, line, changes...).With(a.Env()...)
}

// inlineYAML returns a value as JSON with a space after each key.
func inlineYAML(v any) string { return strings.ReplaceAll(plan.Format(v), `":`, `": `) }

// wantResult checks that a file of the results folder holds a phrase.
func wantResult(t *testing.T, p *clitest.Process, name, phrase string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, "results", "trial", name))
	if err != nil || !strings.Contains(string(text), phrase) {
		t.Errorf("%s lacks %q: %q, %v", name, phrase, text, err)
	}
}

// wantUserData checks that the first instance's user data holds a phrase.
func wantUserData(t *testing.T, a *labtest.Account, phrase string) {
	t.Helper()
	data := string(a.UserData(a.Instances()[0].ID))
	if !strings.Contains(data, phrase) {
		t.Errorf("the user data is %q", data)
	}
}

func wantNothingLeft(t *testing.T, a *labtest.Account, launched int) {
	t.Helper()
	if left := a.Left(); left != nil || len(a.Instances()) != launched {
		t.Errorf("%q are left, and %d were launched", left, len(a.Instances()))
	}
}

func TestLabFleet(t *testing.T) {
	moto := labtest.StartMoto(t)
	t.Run("scripts", func(t *testing.T) { testScripts(t, moto.Account(t)) })
	t.Run("a killed run is resumed", func(t *testing.T) { testResume(t, moto.Account(t)) })
	t.Run("a kept machine in the user's group", func(t *testing.T) { testKeptMachine(t, moto.Account(t)) })
	t.Run("native", func(t *testing.T) { testNative(t, moto.Account(t)) })
}

func testScripts(t *testing.T, a *labtest.Account) {
	const twoThatFail = "fmbench_config: [fmbench:hang.yml, first.yml, fmbench:die.yml]\n  fmbench_complete_timeout: 8"
	p := inLab(t, a, "--fmbench-latest yes",
		"__fmbench_latest__", "__fmbench_latest__ __fmbench_repo__",
		"fmbench:models/second.yml", "fmbench:background.yml",
		"fmbench_config: first.yml", twoThatFail,
	).With("HF_TOKEN=hf_notarealtoken")
	write(t, p, "results/trial/FMBench-g5.xlarge-1/fmbench_1.log", "of last week")
	p.Wait().Want(1,
		"puts your Hugging Face token in user data", "FMBench-g5.xlarge-1 done", "FMBench-g5.2xlarge-3 failed",
		"hang.yml: it was stopped after its time limit of 8s", "did not make done.flag")
	wantResult(t, p, "FMBench-g5.xlarge-1/results-m/rows.jsonl", "a row")
	wantResult(t, p, "FMBench-g5.xlarge-1/results-m-2/rows.jsonl", "a row")
	wantResult(t, p, "FMBench-g5.xlarge-1/fmbench_1.log", "-A note=a b REDACTED")
	wantResult(t, p, "FMBench-g5.2xlarge-3/fmbench_1.log", "mode yes")
	wantResult(t, p, ".earlier/FMBench-g5.xlarge-1-1/fmbench_1.log", "of last week")
	wantUserData(t, a, ": hf_notarealtoken True True https://github.com/aws-samples/")
	wantNothingLeft(t, a, 2)
}

// oneInstance adds the changes that leave the project one instance with one config.
func oneInstance(changes ...string) []string {
	return append([]string{"  - fmbench:models/second.yml\n", "", "- <<: *usual", "- deploy: no"}, changes...)
}

func testResume(t *testing.T, a *labtest.Account) {
	// The script adds a line to the gate each time it starts, and then waits for gate.open.
	gate := filepath.Join(t.TempDir(), "gate")
	waitAtGate := fmt.Sprintf(`$(echo x >>%[1]s; until [ -e %[1]s.open ]; do sleep 0.1; done)`, gate)
	changes := oneInstance(`-A note="a b"`, waitAtGate)
	p := inLab(t, a, "", changes...).Start()
	clitest.Await(t, "the script", func() bool {
		_, err := os.Stat(gate)
		return err == nil
	})
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.Wait()

	again := inLab(t, a, "", changes...)
	again.Dir = p.Dir
	if err := os.WriteFile(gate+".open", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	again.Wait().Want(0)
	wantResult(t, again, "FMBench-g5.xlarge-1/results-m/rows.jsonl", "a row")
	if starts, _ := os.ReadFile(gate); string(starts) != "x\n" {
		t.Errorf("the script started %d times", len(starts)/2)
	}
	wantNothingLeft(t, a, 1)
}

func testKeptMachine(t *testing.T, a *labtest.Account) {
	a.Call(nil, "CreateSecurityGroup", "GroupName", "ours", "GroupDescription", "the user's")
	changes := oneInstance(
		"delete_ec2_instance: yes", "delete_ec2_instance: no",
		"group_creation: yes", "group_creation: no",
	)
	inLab(t, a, "", changes...).Wait().Want(0, "is kept")
	all := a.Instances()
	if len(all) != 1 || all[0].State != "running" || all[0].Tag("Name") != "FMBench-g5.xlarge-1" {
		t.Errorf("the instances are %+v", all)
	}
}

func testNative(t *testing.T, a *labtest.Account) {
	benchmark := `general: {{name: b}}
s3_read_data: {{source_data_files: [rows.jsonl, more.jsonl], prompt_template_file: ask.txt}}
datasets:
  filters: [{{min_length_in_tokens: 1, max_length_in_tokens: 99, payload_file: all.jsonl}}]
inference_parameters: {{set: {{max_tokens: 4}}}}
report: {{latency_budget: 600, cost_per_10k_txn_budget: 1000000}}
experiments:
- name: sim
  instance_type: p5.48xlarge
  ep_name: ` + clitest.Serve(t, clitest.Engine(t)) + `/v1/completions
  inference_script: ec2_predictor.py
  inference_spec: {{container_type: vllm, parameter_set: set}}
  payload_files: [all.jsonl]
  concurrency_levels: [1]
`
	const uploads = `  upload_files:
  - {local: data/rows.jsonl, remote: /tmp/fmbench-read/source_data}
  - {local: data/rows.jsonl, remote: /tmp/fmbench-read/source_data/more.jsonl}
  - {local: ask.txt, remote: /tmp/fmbench-read/prompt_template/}
`
	const prices = "pricing:\n  instance_based: {g5.xlarge: 900, g5.2xlarge: 0.001, p5.48xlarge: 1}"
	prepare := func(flags string) *clitest.Process {
		p := inLab(t, a, "--native "+flags,
			"  - fmbench:models/second.yml\n", "",
			"pass\n", benchmark,
			"  upload_files:\n  - {local: data/rows.jsonl, remote: read/source_data/}\n", uploads,
			"  upload_files:\n", uploads,
		)
		write(t, p, "ask.txt", "Say {input}")
		write(t, p, "analytics/pricing.yml", prices)
		return p
	}
	prepare("--max-usd 100").Wait().Want(2, "over --max-usd")
	p := prepare("").Wait().Want(0, "| 1 | FMBench-g5.2xlarge-3 | sim |", "| 2 | FMBench-g5.xlarge-1 | sim |")
	wantResult(t, p, "FMBench-g5.xlarge-1/results-b/all_metrics_summary.csv", "sim,all.jsonl,g5.xlarge,1,1,0,")
	wantUserData(t, a, ":  True None")
	wantNothingLeft(t, a, 2)
}
