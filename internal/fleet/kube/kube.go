// Package kube lends a Job in a Kubernetes cluster as a host. It is the only importer of client-go.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

type host struct {
	plan.Kubernetes
	name string
}

// New is the fleet.Kind of Kubernetes.
func New(h plan.Host, dir string) fleet.Host {
	k := h.Kubernetes
	if k.Kubeconfig != "" {
		k.Kubeconfig = plan.Cell{Dir: dir}.Path(k.Kubeconfig)
		if absolute, err := filepath.Abs(k.Kubeconfig); err == nil {
			k.Kubeconfig = absolute // 'fleet reap' may be run anywhere
		}
	}
	return &host{Kubernetes: k, name: h.Name}
}

// Check asks the cluster for our permissions, and has it judge the Job without making it.
func (h *host) Check(ctx context.Context) (fleet.Offer, error) {
	c, err := connect(h.Kubeconfig, h.scope())
	if err != nil {
		return fleet.Offer{}, err
	}
	defer c.http.CloseIdleConnections()
	if err := c.checkPermissions(ctx); err != nil {
		return fleet.Offer{}, err
	}
	lease := &fleet.Lease{Run: "check", ID: "check", Host: h.name, Deadline: time.Now().Add(time.Hour)}
	dryRun := c.url(url.Values{"dryRun": {"All"}, "fieldValidation": {"Strict"}}, "jobs")
	if err := c.callWithRetry(ctx, http.MethodPost, dryRun, h.job(lease), nil); err != nil {
		return fleet.Offer{}, fmt.Errorf("the cluster refuses its Job: %w", err)
	}
	if !h.uploads() {
		return fleet.Offer{}, nil
	}
	return fleet.Offer{Platform: "linux/" + h.architecture()}, nil
}

func (h *host) scope() scope { return scope{Context: h.Context, Namespace: h.Namespace} }

// ReapFlags point 'fleet reap' at the host's cluster.
func (h *host) ReapFlags() []string {
	var flags []string
	for _, flag := range [][2]string{
		{"--kubeconfig", h.Kubeconfig}, {"--context", h.Context}, {"--namespace", h.Namespace},
	} {
		if flag[1] != "" {
			flags = append(flags, flag[:]...)
		}
	}
	return flags
}

// uploads reports whether the binary comes from this machine.
func (h *host) uploads() bool { return h.InferbenchImage == "" }

// architecture is that of the nodes which an uploaded binary is for. Asking the nodes would need a cluster-wide role.
func (h *host) architecture() string {
	named, _ := h.NodeSelector[labelArchitecture].(string)
	return cmp.Or(named, "amd64")
}

// joinMessage joins those parts of a message that are not empty, with colons.
func joinMessage(parts ...string) string {
	var kept []string
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ": ")
}
