package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

func hostOf(t *testing.T, keys string, server plan.Values) (*host, error) {
	t.Helper()
	var parsed object
	if err := json.Unmarshal([]byte(keys), &parsed); err != nil {
		t.Fatal(err)
	}
	server["kubernetes"] = parsed
	p, err := plan.Of(server)
	if err != nil {
		return nil, err
	}
	cells, err := p.Cells()
	if err != nil {
		return nil, err
	}
	return New(cells[0].Host, "").(*host), nil
}

func TestPatchChangesAllButWhatEndsThePod(t *testing.T) {
	const keys = `{
		"gpus": 2, "resources": {"limits": {"cpu": 4}}, "node_selector": {"spot": true},
		"volumes": [{"mountPath": "/dev/shm", "hostPath": {"path": "/dev/shm"}}],
		"pod_template": {
			"metadata": {"labels": {"team": "a", "inferbench/lease": null}},
			"spec": {
				"restartPolicy": "OnFailure",
				"initContainers": [{"name": "bootstrap", "securityContext": {"runAsUser": null}}],
				"containers": [{"name": "inferbench", "env": [{"name": "HOME", "value": "/root"}]}, {"name": "more"}]
			}
		}
	}`
	h, err := hostOf(t, keys, plan.Values{"engine": "vllm", "model": "m", "image": "vllm:1"})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(h.job(&fleet.Lease{ID: "r-1", Deadline: time.Now().Add(time.Hour)}))
	for path, want := range map[string]string{
		"metadata.labels.team":             "a",
		"metadata.labels.inferbench/lease": "r-1",
		"spec.restartPolicy":               "Never",
		"spec.containers.#.name":           `["inferbench","more"]`,
		"spec.containers.0.image":          "vllm:1",
		"spec.containers.0.env.#.value":    `["/root","/var/tmp"]`,
		"spec.containers.0.resources":      `{"limits":{"cpu":4,"nvidia.com/gpu":2}}`,
		"spec.initContainers.0.resources":  `{"limits":{"cpu":4}}`,
		"spec.nodeSelector.spot|@tostr":    `"true"`,

		"spec.initContainers.0.securityContext.runAsUser":               "",
		`spec.containers.0.volumeMounts.#(mountPath=="/dev/shm")#.name`: `["volume-1"]`,
	} {
		if got := gjson.GetBytes(text, "spec.template."+path).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestBadKeys(t *testing.T) {
	for _, c := range []struct {
		keys   string
		server plan.Values
		says   string
	}{
		{`{}`, plan.Values{"engine": "vllm", "model": "m"}, "needs an image that has vllm"},
		{`{}`, plan.Values{"image": "x"}, "needs --engine or --command"},
		{`{"gpus": 2}`, plan.Values{"command": "x {port}", "tensor_parallel": 4}, "asks for 2 GPUs"},
		{`{"volumes": [{"emptyDir": {}}]}`, plan.Values{"engine": "sim"}, "needs a mountPath"},
		{`{"namespace": "../x"}`, plan.Values{"engine": "sim"}, "is not a name"},
	} {
		if _, err := hostOf(t, c.keys, c.server); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v, want %q", c.keys, err, c.says)
		}
	}
}

// useKubeconfig makes a context of each server, and the first the current one.
func useKubeconfig(t *testing.T, servers ...*httptest.Server) {
	var contexts, clusters string
	for _, s := range servers {
		contexts += fmt.Sprintf("{name: %q, context: {cluster: %[1]q}},", s.URL)
		clusters += fmt.Sprintf("{name: %q, cluster: {server: %[1]q}},", s.URL)
	}
	path := filepath.Join(t.TempDir(), "config")
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if servers == nil {
		return
	}
	text := fmt.Appendf(nil, "current-context: %q\ncontexts: [%s]\nclusters: [%s]", servers[0].URL, contexts, clusters)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNoCluster(t *testing.T) {
	useKubeconfig(t)
	if _, err := Cloud("", "", "").List(t.Context()); !errors.Is(err, fleet.ErrNoAccess) {
		t.Errorf("with no kubeconfig: %v", err)
	}
	stopped := httptest.NewServer(nil)
	stopped.Close()
	useKubeconfig(t, stopped)
	_, err := new(host).Check(t.Context())
	if err == nil || !strings.Contains(err.Error(), "reach the cluster at "+stopped.URL) {
		t.Errorf("with no server: %v", err)
	}
}

func TestReleaseGoesToTheClusterThatHasTheJob(t *testing.T) {
	deletions := make(chan string, 8)
	cluster := func() *httptest.Server {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodDelete:
				deletions <- "http://" + r.Host
			case r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/jobs/"):
				http.Error(w, `{"kind": "Status", "reason": "NotFound", "code": 404}`, http.StatusNotFound)
			default:
				fmt.Fprint(w, "{}")
			}
		}))
		t.Cleanup(s.Close)
		return s
	}
	first, second := cluster(), cluster()
	useKubeconfig(t, first, second)
	h := new(host)
	l := &fleet.Lease{ID: "r-1", Dir: t.TempDir(), Deadline: time.Now().Add(time.Hour)}
	if _, err := h.Acquire(t.Context(), l); !errors.Is(err, fleet.ErrGone) {
		t.Errorf("a Job that has vanished gives %v", err)
	}
	useKubeconfig(t, second, first)
	if err := h.Release(t.Context(), l); err != nil || len(deletions) != 1 || <-deletions != first.URL {
		t.Errorf("the Job was not deleted where it was made: %v", err)
	}
}
