//go:build linux || darwin

package torchbench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat/torchbench"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

const ab = "as benchmark-ab -u http://127.0.0.1:1/m.mar -i in.jpg -td tmp -rl out "

func TestRefusedRequestsAreFailures(t *testing.T) {
	c := newCheckout(t, torchtest.Options{FailEvery: 25, VaryLength: true}, nil)
	p := c.run(ab + "-bb locust -gg True -bs 4 -bd 1").Want(0)
	if !strings.HasSuffix(p.Out, "\nTest suite execution complete.\n") {
		t.Errorf("it printed %q", p.Out)
	}
	lines := strings.Split(c.read("out/benchmark/ab_report.csv"), "\n")
	row := strings.Split(lines[1], ",")
	if row[0] != "Locust" || row[1] != "4" || row[7] != "4.0" {
		t.Errorf("the report is %v", row)
	}
	if failures := gjson.Get(c.read("tmp/benchmark/result.txt"), "0.num_failures").Int(); failures != 4 {
		t.Errorf("result.txt has %d failures", failures)
	}
	if len(c.glob("out/benchmark/*.png")) != 2 {
		t.Errorf("the files are %v", c.glob("*/benchmark/*"))
	}
}

func TestAWorkflowInDocker(t *testing.T) {
	c := newCheckout(t, torchtest.Options{}, map[string]string{"tmp/w.war": ""})
	c.run(ab + "-u file:///tmp/w.war -e docker -w 2 -r 5").Want(0)
	result := c.read("tmp/benchmark/result.txt")
	if !strings.Contains(result, "/wfpredict/benchmark\n\nConcurrency Level:      5\n") {
		t.Error(result)
	}
}

func TestAFailedRunLeavesNoReport(t *testing.T) {
	for _, bad := range []struct {
		server     torchtest.Options
		args, want string
		code       int
	}{
		{torchtest.Options{Refuse: "m.mar"}, "", torchtest.Refusal, 1},
		{torchtest.Options{}, "-bs 2000000000", "--batch_size: ", 2},
		{torchtest.Options{}, "-bd 2000000000", "--batch_delay: ", 2},
		{torchtest.Options{Silent: true}, "--start_timeout 1s", "did not start", 1},
		{torchtest.Options{FailEvery: 1}, "", "503", 1},
		{torchtest.Options{}, "-i none.jpg", "none.jpg", 2},
	} {
		c := newCheckout(t, bad.server, map[string]string{"out/benchmark/ab_report.csv": "old"})
		c.run(ab+bad.args).Want(bad.code, bad.want)
		// Only bad input, which starts nothing, leaves the old report.
		kept := c.glob("out/benchmark/*") != nil
		if kept != (bad.code == 2) {
			t.Errorf("after %q, the old report is kept: %v", bad.want, kept)
		}
	}
}

func TestARegressionSetsTheExitCode(t *testing.T) {
	files := map[string]string{"new/cell/ab_report.csv": torchbench.OldReport(50, 20)}
	for run := range 8 {
		files[fmt.Sprintf("past/%d/cell/ab_report.csv", run)] = torchbench.OldReport(100+float64(run%3), 10)
	}
	c := newCheckout(t, torchtest.Options{}, files)
	c.run("as validate-report --input-report-dir new --input-artifacts-dir past").
		Want(3, "regression in 1 of 1 models")
	c.run("compare past new").Want(3, "cell")
	torchbench.WriteFiles(t, c.dir, map[string]string{"other/another/ab_report.csv": torchbench.OldReport(1, 1)})
	c.run("as validate-report --input-report-dir other --input-artifacts-dir past").
		Want(4, "Model cell is in the latest past run")
	c.run("as validate-report --input-report-dir new --input-artifacts-dir psat").Want(2, "psat")
}

const (
	auto       = "as auto-benchmark --input s.yaml --tmp_dir tmp "
	smallSuite = `
models: [m.yaml]
metrics_cmd: [cmd: echo metrics >> uploaded]
report_cmd: [cmd: echo report >> uploaded]
`
	smallModel = `
net:
  eager:
    url: "http://127.0.0.1:1/m.mar"
    input: in.jpg
    batch_size: [1]
    workers: [1]
    requests: 10
    processors: [cpu]
`
)

func TestARunThatCannotStartKeepsTheReports(t *testing.T) {
	old := map[string]string{
		"out/benchmark/ab_report.csv":                    "old",
		"tmp/benchmark/result.txt":                       "old",
		"tmp/ts_benchmark/report.md":                     "old",
		"tmp/ts_benchmark/eager_net_w1_b1/ab_report.csv": "old",
	}
	c := newCheckout(t, torchtest.Options{}, old)
	torchbench.WriteFiles(t, c.dir, map[string]string{"s.yaml": smallSuite, "m.yaml": smallModel})
	for _, args := range []string{ab, auto} {
		p := clitest.Command(t, strings.Fields(args)...).With("PATH=" + t.TempDir())
		p.Dir = c.dir
		p.Wait().Want(2, "torchserve")
	}
	for name, text := range old {
		c.want(name, text)
	}
}

func TestASecondRunLeavesTheUsersFilesAndUploadsNothing(t *testing.T) {
	const reports = "tmp/ts_benchmark/"
	const stale = "TS throughput,Workers,Batch size\n1,2,4\n"
	c := newCheckout(t, torchtest.Options{}, map[string]string{
		"s.yaml":             smallSuite,
		"m.yaml":             smallModel,
		"kept/ab_report.csv": stale,

		reports + "report.md":                         "\n## eager_old\n",
		reports + "eager_old_w2_b4/ab_report.csv":     stale,
		reports + "eager_old_w2_b4.bak/ab_report.csv": stale,
		reports + "my_eager_old_w2_b4/ab_report.csv":  stale,
	})
	link := filepath.Join(c.dir, reports, "eager_net_w1_b1")
	if err := os.Symlink("../../kept", link); err != nil {
		t.Fatal(err)
	}
	c.run(auto).Want(2, "is a link")
	if err := os.Rename(link, filepath.Join(c.dir, reports, "link")); err != nil {
		t.Fatal(err)
	}
	c.run(auto + "--out r1").Want(0)
	c.run(auto+"--out r1").Want(0, "nothing is uploaded")
	c.want("uploaded", "metrics\nreport\n")
	const want = "eager_net_w1_b1 eager_old_w2_b4.bak link my_eager_old_w2_b4"
	paths := strings.Join(c.glob(reports+"*/ab_report.csv"), " ")
	got := strings.NewReplacer(reports, "", "/ab_report.csv", "").Replace(paths)
	if got != want {
		t.Errorf("the reports are %s", got)
	}
}

func TestTheStoreRemovesNoLink(t *testing.T) {
	files := map[string]string{"new/cell/ab_report.csv": torchbench.OldReport(1, 1)}
	for run := range 29 {
		files[fmt.Sprintf("past/%d/cell/ab_report.csv", run)] = torchbench.OldReport(1, 1)
	}
	c := newCheckout(t, torchtest.Options{}, files)
	if err := os.Symlink("../../new/cell", filepath.Join(c.dir, "past/0/mine")); err != nil {
		t.Fatal(err)
	}
	c.run("as update-artifacts --input_dir new --output_dir past").Want(2, "by a link")
	c.want("past/0/mine/ab_report.csv", torchbench.OldReport(1, 1))
}

func TestNamesInHelpAndErrors(t *testing.T) {
	c := newCheckout(t, torchtest.Options{}, map[string]string{"m.yaml": smallModel})
	c.run("plan m.yaml").Want(2, "name the suite file")
	help := c.run("as benchmark-ab --help").Want(0).Out
	unwrapped := strings.Join(strings.Fields(help), " ")
	if strings.Count(unwrapped, "the OS temp folder") != 2 {
		t.Error(help)
	}
	const native = "plan --engine torchserve --model http://127.0.0.1:1/m.mar --body in.jpg " +
		"--torchserve-workers 2 --torchserve-batch-delay "
	c.run(native+"0s,50ms").Want(0, "50ms")
	c.run(native+"50").Want(2, "--torchserve-batch-delay: ", "with its unit")
	c.run(native+"1500us").Want(2, "--torchserve-batch-delay: ", "whole milliseconds")
}
