package plan

import (
	"fmt"
	"strings"
	"testing"
)

const withURL = "server: {url: x}\n"

// wantErrors checks that each plan is refused, with a message that has the text given.
func wantErrors(t *testing.T, plans map[string]string) {
	t.Helper()
	for text, say := range plans {
		_, err := cellsOf(text)
		if err == nil || !strings.Contains(err.Error(), say) {
			t.Errorf("%.100s\ngave %v\nwant %s", text, err, say)
		}
	}
}

func TestErrorsNameTheFileLineAndKey(t *testing.T) {
	wantErrors(t, map[string]string{
		withURL + "load:\n  concurency: 4": `dir/p.yaml:3: unknown key "concurency": did you mean concurrency?`,

		withURL + "Workload: {}":                    `p.yaml:2: unknown key "Workload": did you mean workload?`,
		withURL + "max_starts: 3":                   "'inferbench tune' as the flag --max-starts",
		withURL + "zzzzzz: 3":                       `unknown key "zzzzzz": 'inferbench plan --schema' lists`,
		withURL + "duration: 1s":                    `p.yaml:2: unknown key "duration" here: it belongs in load`,
		withURL + "load: {repeat: 1}":               `p.yaml:2: unknown key "repeat" here: it belongs at the top level`,
		withURL + "hosts: {iops: 1}":                `p.yaml:2: unknown key "iops" here: it belongs in hosts.ec2.ebs`,
		withURL + "load:\n  rate:\n  - 1\n  - fast": `p.yaml:5: rate: "fast" is not a rate`,
		withURL + "hosts:\n  ssh:\n    port: 0":     `p.yaml:4: ssh.port: "0" is not a whole number from 1 to 65535`,
		withURL + "hosts: {ssh: box}":               "p.yaml:2: hosts.ssh must be a mapping",
		withURL + "load: {rate: []}":                "p.yaml:2: rate: an empty list",
		withURL + "load: []":                        "p.yaml:2: load is an empty list",
		withURL + "load: 4":                         "p.yaml:2: load must be a mapping",
		withURL + "load: {rate: }":                  "p.yaml:2: rate: has no value",
		withURL + "repeat: [1, 2]":                  "p.yaml:2: repeat: takes one value",
		withURL + "seed: 1\nseed: 2":                "p.yaml:2: seed is given twice",
		withURL + "version: 2":                      "p.yaml:2: version:",
		withURL + "exclude: [{concurency: 1}]":      `p.yaml:2: unknown key "concurency": did you mean concurrency?`,
		withURL + "exclude: [1]":                    "p.yaml:2: exclude lists combinations",
		withURL + "load: [":                         "p.yaml:2:",
		withURL + "---\n- a":                        "p.yaml:3: a plan is a mapping",

		"server:\n  command: x\n  args: {a: 1, a: 2}": "p.yaml:3: args: a is given twice",
		"a: &a [*a]": "p.yaml:1:",
		"":           "is empty",
	})
}

func TestKeysAreCheckedAgainstEachOther(t *testing.T) {
	wantErrors(t, map[string]string{
		withURL + "load: {search: rate}":                    "p.yaml:2: search: needs an SLO",
		withURL + "load:\n  rate: 1\n  ramp: exponential":   "p.yaml:4: ramp: needs ramp_to",
		withURL + "load: {arrival: even}":                   "p.yaml:2: arrival: needs a finite rate",
		withURL + "load: {rate: inf}":                       "p.yaml:2: rate: inf sends all requests at once",
		withURL + "workload: {trace: t}\nload: {rate: 1}":   "p.yaml:3: rate: a trace has its own times",
		withURL + "workload: {dataset: d, input_tokens: 4}": "p.yaml:2: input_tokens: sets the length of synthetic",
		withURL + "load: {shards: 2}":                       "p.yaml:2: shards: needs a kubernetes host",
		withURL + "hosts: {setup: s.sh}":                    "p.yaml:2: setup: is for a remote host",

		withURL + "load: {offline: true}\nslo: {ttft_p50: 1s}": "p.yaml:3: slo: ttft_p50 needs streamed replies; " +
			"limit e2e instead",
		withURL + "hosts: {kubernetes: }\nload: {shards: 2, offline: true, warmup: 1}": "p.yaml:3: shards: " +
			"cannot go with a warm-up before a burst",

		"server: {url: x, engine: sim}":            "p.yaml:1: url: is for a server that already runs",
		"server: {url: 'ftp://x'}":                 "p.yaml:1: url: not an HTTP address",
		"server: {engine: vllm}":                   "p.yaml:1: model: missing",
		"seed: 1\nserver:\n  engine: vllm":         "p.yaml:3: model: missing",
		"server: {command: x, args: {api-key: k}}": "would put a secret on a command line",
		"server: {command: x, env: {HF_TOKEN: k}}": "would put a secret in the results",
		"server: {command: x, tensor_parallel: 0}": "not a number of GPUs",
	})
}

func TestCellsMustBeToldApart(t *testing.T) {
	wantErrors(t, map[string]string{
		withURL + "hosts: [{usd_per_hour: 1}, {}]": "two different hosts are called local",
		"server: [{url: x}, {url: y}]":             "give each a name",
		withURL + "---\n" + withURL + "repeat: 2":  "give each document a title",
		withURL + "exclude: [{concurrency: 1}]":    "no cell",
	})
}

func TestPlansThatAreTooLarge(t *testing.T) {
	billion := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		aliases := strings.Repeat(fmt.Sprintf("*a%d,", i), 10)
		billion += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, aliases)
	}
	var hundred []int
	for i := range 100 {
		hundred = append(hundred, i+1)
	}
	million := fmt.Sprintf("load: {rate: %[1]s, requests: %[1]s, concurrency: %[1]s}", Format(hundred))
	wantErrors(t, map[string]string{
		billion:           "aliases",
		withURL + million: "1000000 cells",
	})
}
