//go:build lab && linux

package kube_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet/fleettest"
	"github.com/inferbench/inferbench/internal/store"
)

const smallPlan = "server: {engine: sim, args: {step: 1ms}}\nworkload: {output_tokens: 4}\nload: {requests: 2}"

func TestLabSuite(t *testing.T) {
	t.Parallel()
	fleettest.Suite(t, func(t *testing.T) fleettest.Subject {
		ns := newNamespace(t)
		return fleettest.Subject{
			Host: func(string) object { return object{"kubernetes": hostKeys(nil)} },
			Env:  []string{"KUBECONFIG=" + ns.kubeconfig},
			Left: ns.left,
			Drop: ns.drop,

			KillWorker: func() {
				const kill = `for p in /proc/[0-9]*; do
case $(tr '\0' : <$p/cmdline) in /inferbench/bin/inferbench:__agent:work:*) kill -9 ${p#/proc/};; esac; done`
				ns.kubectl("exec", ns.kubectl("get", "pods", "-o", "name"), "--", "sh", "-c", kill)
			},
		}
	})
}

func (ns *namespace) awaitPods(count int) {
	ns.Helper()
	clitest.Await(ns, "the pods", func() bool {
		running := ns.kubectl("get", "pods", "--field-selector=status.phase=Running", "-o", "name")
		return len(strings.Fields(running)) == count
	})
}

func (ns *namespace) fetched() int {
	files, _ := filepath.Glob(filepath.Join(ns.out, store.CellsDir, "*", store.CellFile))
	return len(files)
}

func (ns *namespace) kill(p *clitest.Process) {
	if err := p.Process.Kill(); err != nil {
		ns.Fatal(err)
	}
	p.Wait()
}

func TestLabSweepOnTwoGPUs(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	p := ns.run(object{"gpus": 2}, `
server: {engine: sim, image: "`+ourImage+`", args: {step: 1ms, max-batch: [2, 8]}}
workload: {output_tokens: 4}
load: {concurrency: [1, 4], requests: 8}`).Start()
	ns.awaitPods(1)
	const imageAndLimits = "jsonpath={..spec.containers[0].image} {..spec.containers[0].resources.limits}"
	asked := ns.kubectl("get", "pods", "-o", imageAndLimits)
	if asked != ourImage+` {"nvidia.com/gpu":"2"}` {
		t.Errorf("the pod has %s", asked)
	}
	r := p.Wait().Want(0).Results()
	for _, c := range r.Cells {
		if c.Requests.OK != 8 || c.Params["image"] != ourImage {
			t.Errorf("%+v", c)
		}
	}
	if _, err := os.Stat(filepath.Join(ns.out, store.ReportFile)); err != nil || len(r.Cells) != 4 {
		t.Errorf("%d cells; %v", len(r.Cells), err)
	}
}

func TestLabPodGetsWhatThePlanGives(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("create", "secret", "generic", "words", "--from-literal=FIRST=a")
	ns.kubectl("create", "configmap", "files", "--from-literal=second=b")
	container := object{
		"name":            "inferbench",
		"securityContext": object{"runAsUser": 1234},
		"env":             []any{object{"name": "THIRD", "value": "c"}},
	}
	const command = "touch $HOME/x $TMPDIR/x && " +
		"echo $FIRST$(cat /files/second)$THIRD-$(id -u)-{tensor_parallel} && " +
		"/inferbench/bin/inferbench sim --port {port}"
	r := ns.run(object{
		"inferbench_image": ourImage,
		"image":            shellImage,
		"gpus":             2,
		"secrets":          "words",
		"volumes":          object{"mountPath": "/files", "configMap": object{"name": "files"}},
		"resources":        object{"requests": object{"cpu": "10m"}},
		"tolerations":      object{"key": "spot", "operator": "Exists"},
		"pod_template":     object{"spec": object{"containers": []any{container}}},
	}, `
server:
  command: `+command+`
  tensor_parallel: all
workload: {output_tokens: 4}
load: {requests: 2}`).Wait().Want(0).Results()
	log, _ := os.ReadFile(filepath.Join(ns.out, r.Cells[0].Dir, store.ServerLog))
	c := r.Cells[0]
	gotEverything := strings.Contains(string(log), "abc-1234-2")
	if c.Params.Text("tensor_parallel") != "2" || c.Requests.OK != 2 || !gotEverything {
		t.Errorf("%s\n%+v", log, c)
	}
}

func TestLabBadInputGivesTheReasonAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keys    object
		plan    string
		prepare []string
		code    int
		says    string
	}{
		"Permission": {
			prepare: []string{
				"patch", "role", "inferbench", "--type=json", "-p", `[{"op":"remove","path":"/rules/2"}]`,
			},
			code: 2, says: "may not create pods/exec",
		},
		"Misspelt": {
			keys: object{"pod_template": object{"spec": object{"nodeNme": "x"}}},
			code: 2, says: `unknown field "spec.template.spec.nodeNme"`,
		},
		"ImagePull": {
			keys: object{"bootstrap_image": "lab.invalid/none:1", "pending_timeout": "10s"},
			code: 1, says: "ImagePull",
		},
		"Unschedulable": {
			keys: object{"gpus": 64, "pending_timeout": "5s"},
			code: 1, says: "Insufficient nvidia.com/gpu",
		},
		"NoAccount": {
			keys: object{"service_account": "none", "pending_timeout": "5s"},
			code: 1, says: `serviceaccount "none" not found`,
		},
		"NoVolume": {
			keys: object{
				"volumes":         object{"mountPath": "/x", "secret": object{"secretName": "none"}},
				"pending_timeout": "5s",
			},
			code: 1, says: `secret "none" not found`,
		},
		"NoShell": {
			keys: object{"bootstrap_image": ourImage},
			code: 1, says: `"sh": executable file not found`,
		},
		"Crash": {
			plan: "server: {command: 'echo out of $(echo memory); exit 3 # {port}'}",
			code: 1, says: "out of memory",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(t)
			if c.prepare != nil {
				ns.kubectl(c.prepare...)
			}
			if c.plan == "" {
				c.plan = smallPlan
			}
			ns.run(c.keys, c.plan).Wait().Want(c.code, c.says)
		})
	}
}

func TestLabAbandonedPodEndsItselfAndIsReaped(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
	p := ns.run(object{"inferbench_image": ourImage}, `  collect_within: 3s
server: {engine: sim}
workload: {output_tokens: 4}
load: [{requests: 1}, {duration: 5s}]`).Start()
	clitest.Await(t, "the first cell", func() bool { return ns.fetched() > 0 })
	ns.kill(p)
	clitest.Await(t, "the pod's end", func() bool {
		return strings.Contains(ns.kubectl("get", "pods", "-o", "jsonpath={..terminated.message}"), "collect_within")
	})
	r, err := store.ReadResults(ns.out)
	if err != nil {
		t.Fatal(err)
	}
	ns.command("fleet", "reap").Wait().Want(0, r.Run.ID, ns.name, "within its deadline")
	ns.command("fleet", "reap", "--run", r.Run.ID).Wait().Want(0, "ended")
	ns.command("fleet", "ls", "--context", "lab", "--namespace", ns.name).Wait().Want(0, "Nothing")
}

func TestLabCronJobRunsWithThePodsOwnCredentials(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	text, err := os.ReadFile(root + "deploy/cronjob.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// The lab has no storage to claim.
	forLab := strings.NewReplacer(
		"registry.example.com/inferbench:1", ourImage,
		"persistentVolumeClaim: {claimName: inferbench-results}", "emptyDir: {}",
	)
	run(t, forLab.Replace(string(text)), "kubectl", "--namespace", ns.name, "apply", "-f", "-")
	ns.kubectl("patch", "cronjob", "inferbench-nightly", "-p", `{"spec":{"suspend":true}}`)
	ns.kubectl("create", "configmap", "inferbench-plan", "--from-literal=plan.yaml="+planOf(nil, smallPlan))
	ns.kubectl("create", "job", "tonight", "--from=cronjob/inferbench-nightly")
	defer ns.kubectl("delete", "job", "tonight", "--cascade=foreground")
	ns.kubectl("wait", "job/tonight", "--for=jsonpath={.status.conditions[0].type}", "--timeout=2m")
	if ns.kubectl("get", "job/tonight", "-o", "jsonpath={.status.succeeded}") != "1" {
		t.Error(ns.kubectl("logs", "job/tonight"))
	}
}

func TestLabAQueuedJobWaitsItsTurn(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	gate := object{"spec": object{"schedulingGates": []any{object{"name": "lab.invalid/queue"}}}}
	keys := object{"labels": object{"queue": "a"}, "pod_template": gate, "pending_timeout": "10s"}
	p := ns.run(keys, smallPlan).Start()
	var pod string
	clitest.Await(t, "the pod", func() bool {
		pod = ns.kubectl("get", "pods", "-l", "queue=a", "-o", "name")
		return pod != ""
	})
	time.Sleep(13 * time.Second)
	if ns.kubectl("get", "jobs", "-l", "queue=a", "-o", "name") == "" {
		t.Error("the Job was given up, or lacks its label")
	}
	ns.kubectl("patch", pod, "--type=json", "-p", `[{"op":"remove","path":"/spec/schedulingGates"}]`)
	p.Wait().Want(0, "held by lab.invalid/queue")
}
