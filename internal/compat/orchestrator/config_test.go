package orchestrator_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// project is a user's working directory.
var project = map[string]string{
	"configs/config.yml": `general:
  name: trial
defaults: &usual # {{anything}}
  region: {{region}}
  ami_id: {{ gpu }}
  device_name: /dev/sda1
  ebs_del_on_termination: True
  ebs_VolumeSize: 250
  startup_script: startup.txt
  post_startup_script: post.txt
  fmbench_complete_timeout: 600
instances:
- instance_type: g5.xlarge
  <<: *usual
  fmbench_config:
  - first.yml
  - fmbench:models/second.yml
  upload_files:
  - {local: data/rows.jsonl, remote: read/source_data/}
  post_startup_script_params:
    local_mode: no
    additional_args: -A note="a b"
- instance_type: p5.48xlarge
  deploy: no
- <<: *usual
  instance_type: g5.2xlarge
  region:
  fmbench_config: first.yml
  upload_files:
  ebs_VolumeType: gp2
  ebs_Iops: 16000
`,
	"configs/infra.yml": `aws:
  hf_token_fpath: token.txt
  region: us-west-2
run_steps:
  security_group_creation: yes
  key_pair_generation: yes
  deploy_ec2_instance: yes
  delete_ec2_instance: yes
security_group:
  group_name: ours
  vpc_id:
key_pair_gen:
  key_pair_name: pair
`,
	"configs/ami_mapping.yml": "us-east-1:\n  gpu: ami-067bd563cecc90173\nus-west-2:\n  gpu: ami-0b\n",
	"token.txt":               "hf_notarealtoken\n",
	"startup.txt":             "#!/bin/sh\n: __HF_TOKEN__ __neuron__ __fmbench_latest__\n",
	"post.txt":                "true\n",
	"first.yml":               "pass\n",
	"data/rows.jsonl":         `{"input": "a row"}` + "\n",
}

// command prepares a process in a copy of the project. The changes are pairs of an old text and a new one,
// and apply to every file.
func command(t *testing.T, line string, changes ...string) *clitest.Process {
	p := clitest.Command(t, strings.Fields(line)...)
	for name, text := range project {
		write(t, p, name, strings.NewReplacer(changes...).Replace(text))
	}
	const closedPort = "http://127.0.0.1:1"
	return p.With(
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=fake", "AWS_SECRET_ACCESS_KEY=fake",
		"AWS_ENDPOINT_URL="+closedPort, "INFERBENCH_ADDRESS_URL="+closedPort, "INFERBENCH_FMBENCH_URL="+closedPort,
	)
}

func write(t *testing.T, p *clitest.Process, name, text string) {
	t.Helper()
	path := filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

const dropIn = "as fmbench-orchestrator --yes"

// planYAML prints the native plan of the project, with those changes.
func planYAML(t *testing.T, changes ...string) *clitest.Process {
	return command(t, "plan configs/config.yml --yaml", changes...).Wait()
}

func TestPlanListsEachInstanceAndConfig(t *testing.T) {
	command(t, "plan configs/config.yml", "post.txt", "lost.txt").Wait().Want(0,
		"3 cells", "FMBench-g5.xlarge-1 fmbench:models/second.yml", "FMBench-g5.2xlarge-3 first.yml",
		"Warning: configs/config.yml:10")
	planYAML(t).Want(0,
		"region: us-east-1\n    ami: ami-067bd563cecc90173", "region: us-west-2\n    ami: ami-0b", "keep: false")

	const existing = "  deploy: yes\n  <<: *usual\n  fmbench_config: a\n  instance_id: i-0a\n  private_key_fname: own"
	planYAML(t, "  deploy: no", existing).Want(0, "instance_id: i-0a", "identity_file: own.pem")

	const reservation = "  CapacityReservationPreference: open\n  CapacityReservationId: cr-1\n"
	planYAML(t, "  region:\n", reservation).Want(0, "capacity_reservation_id: cr-1")
}

func TestRunSteps(t *testing.T) {
	planYAML(t, "delete_ec2_instance: yes", "delete_ec2_instance: no").Want(0, "keep: true")
	planYAML(t, "instances:", "run_steps: {delete_ec2_instance: no}\ninstances:").
		Want(0, "keep: true", "and not that of configs/infra.yml")
	planYAML(t, "group_creation: yes", "group_creation: no", "vpc_id:", "vpc_id: vpc-1").
		Want(0, "ours-us-east-1|ours", "vpc_id: vpc-1")
	planYAML(t, "generation: yes", "generation: no").
		Want(0, "key_name: pair_us-west-2", "identity_file: key_pair/pair_us-west-2.pem")
	planYAML(t, "generation: yes", "generation: no", "name: pair", "name: pair\n  key_pair_fpath: my.pem").
		Want(0, "key_name: pair\n", "identity_file: my.pem")
	command(t, dropIn, "deploy_ec2_instance: yes", "deploy_ec2_instance: no").Wait().Want(0, "nothing to run")
}

func TestBadInputIsReportedWithItsLineBeforeAnyLaunch(t *testing.T) {
	const undefinedPayload = `general: {{name: b}}
experiments:
- name: e
  concurrency_levels: [1]
  payload_files: [other.jsonl]
`
	for want, changes := range map[string][]string{
		"config.yml:4: the placeholder {{zone}}":                              {"{{region}}", "{{zone}}"},
		"config.yml:5: ami_id: configs/ami_mapping.yml has no cpu image":      {"{{ gpu }}", "{{cpu}}"},
		"config.yml:5: ami_id: configs/ami_mapping.yml has no region eu-we":   {"{{region}}", "eu-west-1"},
		"config.yml:17: fmbench_config: get http://127.0.0.1:1/models/second": nil,

		"config.yml:8: ebs_VolumeSize":                     {"250", "big"},
		"config.yml:9: startup_script":                     {"startup.txt", "lost.txt"},
		"config.yml:19: local":                             {"data/rows", "data/lost"},
		"config.yml:16: fmbench_config: an entry is empty": {"- first.yml", "- {{config_file}}"},

		"infra.yml:2: hf_token_fpath":        {"fmbench:models/second", "first", "token.txt", "lost.txt"},
		"infra.yml:8: delete_ec2_instance":   {"delete_ec2_instance: yes", "delete_ec2_instance: later"},
		"post.txt:1: the placeholder {HOME}": {"fmbench:models/second", "first", "true\n", "ls ${HOME}\n"},
		"first.yml:5: payload_files":         {"pass\n", undefinedPayload},
	} {
		command(t, dropIn, changes...).Wait().Want(2, want)
	}
}

func TestFMBenchIsNotRunWithoutARole(t *testing.T) {
	const refusal = "config.yml:10: post_startup_script: it runs fmbench"
	run := func(script string, env ...string) *clitest.Process {
		return command(t, dropIn, "fmbench:models/second", "first", "true\n", script).With(env...).Wait()
	}
	const stock = "if true; then\n  nohup fmbench --config-file {config_file} > fmbench.log &\nfi\n"
	run(stock).Want(2, refusal, "FMBENCH_ROLE_ARN")
	for _, p := range []*clitest.Process{
		run(stock, "FMBENCH_ROLE_ARN=role", "AWS_ACCESS_KEY_ID="),
		run("export AWS_PROFILE=own\n"+stock, "AWS_ACCESS_KEY_ID="),
		run("# fmbench --help\ntail fmbench.log\n", "AWS_ACCESS_KEY_ID="),
	} {
		p.Want(2, "no credentials for AWS") // It got as far as the launch.
	}
}

func TestANativeRunSaysWhatItLeavesOut(t *testing.T) {
	const benchmark = `general: {{name: b}}
s3_read_data: {{source_data_files: [rows.jsonl], prompt_template_file: ask.txt}}
datasets:
  filters: [{{max_length_in_tokens: 99, payload_file: all.jsonl}}]
experiments:
- {{name: far, inference_script: eks_predictor.py, payload_files: [all.jsonl], concurrency_levels: [1]}}
- {{name: nova, inference_script: bedrock_predictor.py, ep_name: nova, instance_type: nova,
   payload_files: [all.jsonl], concurrency_levels: [1]}}
`
	const uploads = `remote: /tmp/fmbench-read/source_data/}
  - {local: post.txt, remote: /tmp/fmbench-read/prompt_template/ask.txt}
  - {local: startup.txt, remote: /tmp/other/}`
	native := func(env ...string) *clitest.Process {
		return command(t, dropIn+" --native", "  - fmbench:models/second.yml\n", "", "- <<: *usual", "- deploy: no",
			"pass\n", benchmark, "true\n", "{input}", "remote: read/source_data/}", uploads).With(env...).Wait()
	}
	native().Want(2, "cannot call Bedrock with no role")
	native("FMBENCH_ROLE_ARN=role", "AWS_ACCESS_KEY_ID=").Want(2,
		"far needs EKS", "leaves them out: startup.txt\n", "no credentials for AWS")
}
