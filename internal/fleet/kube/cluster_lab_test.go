//go:build lab && linux

package kube_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

const (
	root       = "../../../"
	script     = root + "lab/cluster.sh"
	ourImage   = "lab.invalid/inferbench:1" // as the Dockerfile makes it, with no shell
	shellImage = "lab.invalid/busybox:1"
)

type object = map[string]any

// TestMain starts the tests again on the network of a cluster, which the script takes down however they end.
func TestMain(m *testing.M) {
	if os.Getenv("LAB_CLUSTER") == "" && len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "-test.") {
		log.Fatal(syscall.Exec(script, append([]string{script, "with"}, os.Args...), os.Environ()))
	}
	clitest.Main(m)
}

func run(t *testing.T, stdin string, argv ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

var (
	clusterReady   sync.Once
	namespaceCount atomic.Int32
)

// program is the shipped binary, which is smaller to upload than the test's own.
func program() string { return os.Getenv("LAB_CLUSTER") + "/state/ours/usr/local/bin/inferbench" }

// prepareCluster gives the cluster its images, and GPUs that are only a number.
func prepareCluster(t *testing.T) {
	cluster := os.Getenv("LAB_CLUSTER")
	dir := cluster + "/state"
	run(t, "", "go", "build", "-ldflags=-s -w", "-o", program(), root+"cmd/inferbench")
	const busybox = `mkdir -p "$1/bin" && cd "$1/bin" && cp "$2" . && ` +
		`for name in $(./busybox --list); do [ -e "$name" ] || ln -s busybox "$name"; done`
	run(t, "", "sh", "-c", busybox, "sh", dir+"/shell", labtest.Path(t, "kube", "deb", "bin", "busybox"))
	for _, image := range [][]string{
		{ourImage, dir + "/ours", dir + "/image.tar", "/usr/local/bin/inferbench"},
		{shellImage, dir + "/shell", dir + "/image.tar"},
	} {
		run(t, "", append([]string{script, "pack"}, image...)...)
		run(t, "", script, "import", cluster, image[2])
	}
	const gpus = `{"status":{"capacity":{"nvidia.com/gpu":"8"}}}`
	run(t, "", "kubectl", "patch", "node", "lab", "--subresource=status", "--type=merge", "-p", gpus)
}

// A namespace is a Kubernetes namespace of one test's own, and a user who has only the documented role in it.
type namespace struct {
	*testing.T
	name, kubeconfig, out string

	mu    sync.Mutex
	conns []net.Conn
}

func newNamespace(t *testing.T) *namespace {
	clusterReady.Do(func() { prepareCluster(t) })
	ns := &namespace{T: t, name: fmt.Sprint("test-", namespaceCount.Add(1)), out: filepath.Join(t.TempDir(), "run")}
	ns.kubectl("create", "namespace", ns.name)
	ns.kubectl("apply", "-f", root+"deploy/rbac.yaml")
	address := ns.relay()
	token := ns.kubectl("create", "token", "inferbench")
	ns.kubeconfig = clitest.File(t, "kubeconfig", fmt.Sprintf(`
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: u, namespace: %s}}]
clusters: [{name: lab, cluster: {server: "https://%s", certificate-authority: %s/state/pki/ca.crt}}]
users: [{name: u, user: {token: %s}}]`, ns.name, address, os.Getenv("LAB_CLUSTER"), token))
	t.Cleanup(func() {
		if left := ns.left(); len(left) > 0 {
			t.Errorf("left behind: %q", left)
			ns.kubectl("delete", "jobs", "--all")
		}
	})
	return ns
}

func (ns *namespace) kubectl(args ...string) string {
	ns.Helper()
	return run(ns.T, "", append([]string{"kubectl", "--namespace", ns.name}, args...)...)
}

func (ns *namespace) left() []string {
	return strings.Fields(ns.kubectl("get", "jobs,pods", "-o", "name"))
}

// relay returns an address of the API server whose connections drop can cut.
func (ns *namespace) relay() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		ns.Fatal(err)
	}
	ns.Cleanup(func() {
		listener.Close()
		ns.drop()
	})
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", "127.0.0.1:6443")
			if err != nil {
				near.Close()
				continue
			}
			ns.mu.Lock()
			ns.conns = append(ns.conns, near)
			ns.mu.Unlock()
			go forward(near, far)
			go forward(far, near)
		}
	}()
	return listener.Addr().String()
}

func (ns *namespace) drop() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for _, conn := range ns.conns {
		conn.Close()
	}
}

// serve returns a URL at which pods reach the handler.
func (ns *namespace) serve(handler http.Handler) string {
	listener, err := net.Listen("tcp", "10.244.0.1:0")
	if err != nil {
		ns.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	ns.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// hostKeys returns the plan keys of a kubernetes host that works in the lab.
// The host uploads its binary unless more names an image of ours.
func hostKeys(more object) object {
	all := object{"node_selector": object{"kubernetes.io/arch": runtime.GOARCH}}
	if more["inferbench_image"] == nil {
		all["bootstrap_image"] = shellImage
	}
	maps.Copy(all, more)
	return all
}

func planOf(more object, rest string) string {
	text, _ := json.Marshal(hostKeys(more))
	return fmt.Sprintf("hosts:\n  kubernetes: %s\n%s", text, rest)
}

func (ns *namespace) command(args ...string) *clitest.Process {
	return clitest.Command(ns, args...).With("KUBECONFIG=" + ns.kubeconfig)
}

func (ns *namespace) run(more object, rest string) *clitest.Process {
	planFile := clitest.File(ns, "plan.yaml", planOf(more, rest))
	return ns.command("run", planFile, "--out", ns.out, "--json", "--remote-binary", program())
}
