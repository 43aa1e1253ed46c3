package kube

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// clusterOf returns a client of a cluster that has that Job, those pods and those events.
func clusterOf(t *testing.T, job, pods string, events ...string) *client {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "pods":
			fmt.Fprintf(w, `{"items": [%s]}`, pods)
		case "events":
			fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(events, ","))
		default:
			fmt.Fprint(w, job)
		}
	}))
	t.Cleanup(s.Close)
	useKubeconfig(t, s)
	c, err := connect("", scope{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWaitingForRoomIsNoTrouble(t *testing.T) {
	const status = `"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}`
	const pending = `{` + status + `}`
	const gated = `{"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/topology"}]}, ` + status + `}`
	event := func(reason string, minutesAgo time.Duration) string {
		at := time.Now().Add(-minutesAgo * time.Minute).Format(time.RFC3339)
		return fmt.Sprintf(`{"reason": %q, "lastTimestamp": %q}`, reason, at)
	}
	for _, test := range []struct {
		job, pod string
		events   []string
		trouble  bool
	}{
		{`{"spec": {"suspend": true}}`, "", nil, false},
		{`{}`, "", nil, true},
		{`{}`, gated, nil, false},
		{`{}`, pending, []string{event("FailedScheduling", 0)}, true},
		{`{}`, pending, []string{event("FailedScheduling", 0), event("TriggeredScaleUp", 3)}, false},
		{`{}`, pending, []string{event("Nominated", 1)}, false},
		{`{}`, pending, []string{event("NotTriggerScaleUp", 1), event("TriggeredScaleUp", 3)}, true},
		{`{}`, pending, []string{event("TriggeredScaleUp", 20)}, true},
	} {
		c := clusterOf(t, test.job, test.pod, test.events...)
		pods, _ := c.pods(t.Context(), "r-1")
		reason, trouble, err := c.waitReason(t.Context(), "job", pointersTo(pods), len(pods) == 0)
		if err != nil || trouble != test.trouble {
			t.Errorf("%+v: %q, %v", test, reason, err)
		}
	}
}

func pointersTo[T any](items []T) []*T {
	var pointers []*T
	for i := range items {
		pointers = append(pointers, &items[i])
	}
	return pointers
}

func TestAMemoryKillIsToldFromOtherEnds(t *testing.T) {
	for reason, want := range map[string]bool{"OOMKilled": true, "Error": false} {
		c := clusterOf(t, "{}", `{"metadata": {"name": "p"}, "status": {"containerStatuses": [
			{"name": "inferbench", "state": {"terminated": {"exitCode": 137, "reason": "`+reason+`"}}}]}}`)
		err := c.checkPodsAlive(t.Context(), &fleet.Lease{ID: "r-1"}, []string{"p"})
		if !errors.Is(err, fleet.ErrGone) || errors.Is(err, fleet.ErrOutOfMemory) != want {
			t.Errorf("%s: %v", reason, err)
		}
	}
}

func TestLabelsAndShardPlacement(t *testing.T) {
	const pod = "spec.template.spec."
	const cpu = pod + "containers.0.resources.requests.cpu"
	const labels = `{"labels": {"queue": 7, "inferbench/run": "mine"}}`
	for _, c := range []struct{ keys, path, want string }{
		{labels, "metadata.labels.queue|@tostr", `"7"`},
		{labels, "spec.template.metadata.labels.queue", "7"},
		{labels, "metadata.labels.inferbench/run", "r"},
		{`{}`, pod + "topologySpreadConstraints.0.labelSelector.matchLabels.inferbench/lease", "r-1"},
		{`{"resources": {"limits": {"memory": "1Gi"}}}`, cpu, shardCPU},
		{`{"resources": {"requests": {"cpu": 2}}}`, cpu, "2"},
		{`{"resources": {"limits": {"cpu": "100m"}}}`, cpu, ""},
	} {
		h, err := hostOf(t, c.keys, plan.Values{"url": "http://llm"})
		if err != nil {
			t.Fatal(err)
		}
		text, _ := json.Marshal(h.job(&fleet.Lease{Run: "r", ID: "r-1", Shards: 4}))
		if got := gjson.GetBytes(text, c.path).String(); got != c.want {
			t.Errorf("%s: %s is %q, want %q", c.keys, c.path, got, c.want)
		}
	}
}

// The lease's own kubeconfig is not the usual one, and its user logs in by OIDC.
func TestReapUsesTheHostsOwnKubeconfig(t *testing.T) {
	claims := fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())
	token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, `{"kind": "Status", "code": 401, "message": "Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"items": [{"metadata": {"name": "inferbench-r-1", "labels": {"inferbench/lease": "r-1"}}}]}`)
	}))
	defer s.Close()
	useKubeconfig(t)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	dir := t.TempDir()
	text := fmt.Appendf(nil, `current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, client-id: i, id-token: %[3]s}}}}]
`, s.URL, base64.StdEncoding.EncodeToString(authority), token)
	if err := os.WriteFile(filepath.Join(dir, "own"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	h := New(plan.Host{Kubernetes: plan.Kubernetes{Kubeconfig: "own"}}, dir).(*host)
	l := &fleet.Lease{ID: "r-1", Dir: t.TempDir(), Deadline: time.Now().Add(time.Hour)}
	c, err := connect(h.Kubeconfig, h.scope())
	if err != nil {
		t.Fatal(err)
	}
	j, _ := h.readJournal(l)
	if err := h.createJob(t.Context(), c, l, j); err != nil {
		t.Fatal(err)
	}
	for _, cluster := range []fleet.Cloud{CloudOf(l.Dir), Cloud(h.ReapFlags()[1], "", "")} {
		if found, err := cluster.List(t.Context()); err != nil || len(found) != 1 {
			t.Errorf("%+v: %v, %v", cluster, found, err)
		}
	}
}
