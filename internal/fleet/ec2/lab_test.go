//go:build lab

package ec2_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet/fleettest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const oneCell = "server: {engine: sim}\nworkload: {output_tokens: 2}\nload: {requests: 2}\ntelemetry: false\n"

type object = map[string]any

// A labRun is one run folder, in an account of its own.
type labRun struct {
	*testing.T
	*labtest.Account
	plan, out string
}

func newLabRun(t *testing.T, moto *labtest.Moto) *labRun {
	return &labRun{T: t, Account: moto.Account(t), out: filepath.Join(t.TempDir(), "run")}
}

func (lr *labRun) host(ec2 object) object {
	keys := object{"instance_type": "m5.large"}
	maps.Copy(keys, ec2)
	return object{"ec2": keys, "ssh": lr.SSH()}
}

func (lr *labRun) writePlan(hosts any, rest string) {
	text, _ := json.Marshal(hosts)
	lr.plan = clitest.File(lr.T, "plan.yaml", fmt.Sprintf("hosts: %s\n%s", text, rest))
}

func (lr *labRun) run() *clitest.Process {
	return clitest.Command(lr.T, "run", lr.plan, "--out", lr.out, "--yes", "--json").With(lr.Env()...)
}

func (lr *labRun) fleet(args ...string) *clitest.Process {
	args = slices.Concat([]string{"fleet"}, args, []string{"--region", labtest.Region})
	return clitest.Command(lr.T, args...).With(lr.Env()...).Wait()
}

func (lr *labRun) wantLeft(want ...string) {
	lr.Helper()
	if left := lr.Left(); !slices.Equal(left, want) {
		lr.Errorf("left behind: %q, want %q", left, want)
	}
}

// TestLabEC2 is one test, so that moto starts once.
func TestLabEC2(t *testing.T) {
	moto := labtest.StartMoto(t)
	t.Run("Suite", func(t *testing.T) {
		t.Parallel()
		fleettest.Suite(t, func(t *testing.T) fleettest.Subject {
			lr := newLabRun(t, moto)
			return fleettest.Subject{
				Host: func(string) object { return lr.host(nil) },
				Env:  lr.Env(),
				Left: lr.Left,
				Drop: lr.Drop,

				KillWorker: func() { labtest.KillWorkers(lr.Processes()) },
			}
		})
	})
	for name, test := range map[string]func(*labRun){
		"TwoTypesRankedByCost":    twoTypes,
		"KeptUntilReaped":         kept,
		"NoGPUAndSoNotKept":       noGPU,
		"SecondCtrlC":             secondCtrlC,
		"TheUsersOwnAreLeft":      usersOwn,
		"BadInputLaunchesNothing": badInput,
		"TakenAwayThenResumed":    takenAway,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newLabRun(t, moto))
		})
	}
	t.Run("Faults", func(t *testing.T) { faults(t, moto) })
}

func twoTypes(lr *labRun) {
	prices := clitest.File(lr.T, "prices.yaml", "g5.xlarge: 1000\nm5.large: 0.1\n")
	lr.writePlan(lr.host(object{"instance_type": []string{"g5.xlarge", "m5.large"}}), fmt.Sprintf(`pricing: %q
server: {engine: llama.cpp, model: %q, args: {threads: 1, parallel: 2, ctx-size: 1024}}
workload: {input_tokens: 16, output_tokens: 8}
load: {concurrency: [1, 2], requests: 4}
`, prices, labtest.Path(lr.T, "model", "tiny.gguf")))
	p := lr.run().Wait()
	p.Want(0, "g5.xlarge in us-east-1, "+labtest.AMI, "SSH from "+labtest.OperatorAddress+"/32")
	r := p.Results()
	for _, c := range r.Cells {
		if c.Requests.OK != 4 || c.Cost.Thousand == nil {
			lr.Errorf("%+v", c)
		}
	}
	report, _ := os.ReadFile(filepath.Join(lr.out, "report.html"))
	namesCheapest := strings.Contains(string(report), "The cheapest cell is host=m5.large")
	if len(r.Cells) != 4 || len(lr.Instances()) != 2 || !namesCheapest {
		lr.Errorf("%d cells on %d instances, or the report does not name the cheapest",
			len(r.Cells), len(lr.Instances()))
	}
	lr.wantLeft()
}

func kept(lr *labRun) {
	host := lr.host(object{
		"keep":      true,
		"spot":      true,
		"public_ip": true,
		"tags":      object{"team": "ml"},
		"ebs":       object{"size_gib": 50, "type": "gp3"},
	})
	host["usd_per_hour"] = 2
	lr.writePlan(host, oneCell)
	p := lr.run().Wait().Want(0, "$2.00 an hour", "Log in with: ssh")
	instance := lr.Instances()[0]
	run := instance.Tag("inferbench:run")
	p.Want(0, "inferbench fleet reap --run "+run)
	identityFile := regexp.MustCompile(` -i (\S+)`).FindStringSubmatch(p.Log)[1]
	if _, err := os.Stat(identityFile); err != nil || instance.Tag("team") != "ml" {
		lr.Errorf("%v, %+v", err, instance)
	}
	lr.fleet("ls").Want(0, instance.ID, "security group", "key pair", "kept")
	lr.fleet("reap").Want(0)
	if len(lr.Left()) != 3 {
		lr.Errorf("reap did not spare it: %q", lr.Left())
	}
	lr.fleet("reap", "--run", run).Want(0, "ended")
	lr.wantLeft()
}

func noGPU(lr *labRun) {
	noDriver := object{labtest.NoDriverTag: "yes"}
	lr.writePlan(lr.host(object{"instance_type": "g5.xlarge", "keep": true, "tags": noDriver}), oneCell)
	lr.run().Wait().Want(1, "shows no GPU, and its type has 1", "is not kept")
	lr.wantLeft()
}

// secondCtrlC presses it for as long as the clean-up is held up, and then reaps as it is told to.
func secondCtrlC(lr *labRun) {
	lr.writePlan(lr.host(nil), oneCell)
	started := make(chan *os.Process, 1)
	lr.OnStep(func(step string, done bool) labtest.Fault {
		if stepName(step) != "TerminateInstances" || done {
			return labtest.None
		}
		for process := <-started; process.Signal(os.Interrupt) == nil; {
			time.Sleep(300 * time.Millisecond)
		}
		return labtest.Cut
	})
	p := lr.run().Start()
	started <- p.Process
	p.Wait()
	lr.OnStep(nil)
	run := lr.Instances()[0].Tag("inferbench:run")
	p.Want(130, "may still be running. End it with: inferbench fleet reap --run "+run)
	lr.fleet("reap", "--run", lr.out).Want(0, "ended")
	lr.wantLeft()
}

func takenAway(lr *labRun) {
	lr.writePlan(lr.host(nil), oneCell)
	lr.OnStep(func(step string, done bool) labtest.Fault {
		if strings.Contains(step, " status ") && !done {
			lr.Terminate(lr.Instances()[0].ID)
		}
		return labtest.None
	})
	lr.run().Wait().Want(1, "the machine is gone")
	lr.wantLeft()
	lr.OnStep(nil)
	lr.run().Wait().Want(0)
	lr.wantLeft()
}

func usersOwn(lr *labRun) {
	id, sshKeys := lr.Existing()
	var pair struct {
		Private string `xml:"keyMaterial"`
	}
	lr.Call(&pair, "CreateKeyPair", "KeyName", "mine", "KeyType", "ed25519")
	lr.Call(nil, "CreateSecurityGroup", "GroupName", "mine", "GroupDescription", "mine")
	userData := clitest.File(lr.T, "boot.sh", "#!/bin/sh\necho hello\n")
	launched := lr.host(object{"key_name": "mine", "security_groups": "mine", "user_data": userData})
	launched["ssh"].(object)["identity_file"] = clitest.File(lr.T, "mine.pem", pair.Private)
	lr.writePlan([]object{{"ec2": object{"instance_id": id}, "ssh": sshKeys}, launched}, oneCell)
	r := lr.run().Wait().Want(0).Results()
	if r.Cells[0].Host != id || !strings.Contains(string(lr.UserData(lr.Instances()[1].ID)), "echo hello") {
		lr.Errorf("%+v", r.Cells)
	}
	lr.wantLeft(id, "group mine", "key mine")
}

func badInput(lr *labRun) {
	lostKey := object{"instance_type": "m5.large", "key_name": "lost"}
	for problem, host := range map[string]object{
		"has no image ami-0123":          lr.host(object{"ami": "ami-0123"}),
		"has no instance type":           lr.host(object{"instance_type": "z9.huge"}),
		"has no subnet subnet-0123":      lr.host(object{"subnet_id": "subnet-0123"}),
		"InvalidKeyPair.NotFound":        {"ec2": lostKey, "ssh": withKey(lr)},
		"its addresses are not dialled":  {"ec2": object{"instance_type": "m5.large"}},
		"us-east-1 has no instance i-01": {"ec2": object{"instance_id": "i-01"}, "ssh": lr.SSH()},
	} {
		lr.writePlan(host, oneCell)
		lr.run().Wait().Want(2, problem)
	}
	lr.run().With("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=").Wait().Want(2, "no credentials")
	lr.wantLeft()
	if len(lr.Instances()) > 0 {
		lr.Error("something was launched")
	}
}

func withKey(lr *labRun) object {
	keys := lr.SSH()
	keys["identity_file"] = labtest.SSHD(lr.T).KeyFile
	return keys
}
