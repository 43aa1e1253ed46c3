package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/agent"
)

// Acquire makes the lease's Job, or finds it, and waits until each of its pods runs our binary.
func (h *host) Acquire(ctx context.Context, l *fleet.Lease) (fleet.Machine, error) {
	j, err := h.readJournal(l)
	if err != nil {
		return nil, err
	}
	c, err := connect(h.Kubeconfig, j.scope)
	if err != nil {
		return nil, err
	}
	if !j.Made {
		if err := h.createJob(ctx, c, l, j); err != nil {
			return nil, err
		}
	}
	if err := h.readyPods(ctx, c, l, j); err != nil {
		return nil, err
	}
	var members []fleet.Machine
	for _, name := range j.Pods {
		members = append(members, &pod{client: c, job: jobName(l.ID), name: name, container: mainContainer})
	}
	first := members[0].(*pod)
	if err := h.checkExec(ctx, first, l); err != nil {
		return nil, err
	}
	if l.Shards == 0 {
		return first, nil
	}
	return shardPods{pod: first, members: members}, nil
}

func (h *host) createJob(ctx context.Context, c *client, l *fleet.Lease, j *journal) error {
	if time.Now().After(l.Deadline) {
		return fmt.Errorf("%w: its deadline has passed", fleet.ErrGone)
	}
	j.scope = c.scope
	j.Kubeconfig = h.Kubeconfig
	j.Server = c.server.Redacted()
	interrupted := ctx.Err()
	saveErr := j.save()
	if err := cmp.Or(interrupted, saveErr); err != nil {
		return err
	}
	// An interrupt must not cut this request off, or it could still make the Job after Release had found none.
	jobs := c.url(url.Values{"fieldValidation": {"Strict"}}, "jobs")
	err := c.callWithRetry(context.WithoutCancel(ctx), http.MethodPost, jobs, h.job(l), nil)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("make its Job: %w", err)
	}
	j.Made = true
	return j.save()
}

// readyPods waits for the Job's pods and records them in the journal.
// If the journal has them already, it only makes sure that none has gone.
func (h *host) readyPods(ctx context.Context, c *client, l *fleet.Lease, j *journal) error {
	if j.Pods != nil {
		return c.checkPodsAlive(ctx, l, j.Pods)
	}
	names, err := h.awaitPods(ctx, c, l)
	if err != nil {
		return err
	}
	j.Pods = names
	return j.save()
}

func (c *client) pods(ctx context.Context, lease string) ([]core.Pod, error) {
	return list[core.Pod](ctx, c, "pods", url.Values{"labelSelector": {labelLease + "=" + lease}})
}

// checkPodsAlive returns ErrGone if any of those pods has gone.
func (c *client) checkPodsAlive(ctx context.Context, l *fleet.Lease, names []string) error {
	pods, err := c.pods(ctx, l.ID)
	if err != nil {
		return err
	}
	for _, name := range names {
		var found *core.Pod
		if i := slices.IndexFunc(pods, func(p core.Pod) bool { return p.Name == name }); i >= 0 {
			found = &pods[i]
		}
		if err := c.checkAlive(ctx, jobName(l.ID), name, found); err != nil {
			return err
		}
	}
	return nil
}

// checkExec runs a first command, so that a cluster which bars exec says so at once, and not after
// minutes of reconnecting. If the binary comes from an image, it also warns of another version.
func (h *host) checkExec(ctx context.Context, p *pod, l *fleet.Lease) error {
	argv := []string{binary, agent.Word, "status", workDir}
	if !h.uploads() {
		argv = []string{binary, "--version"}
	}
	var stdout bytes.Buffer
	err := retryExec(ctx, func() error {
		stdout.Reset()
		return p.Exec(ctx, argv, nil, &stdout)
	})
	if err != nil {
		return fmt.Errorf("run a command in the pod %s: %w", p.name, err)
	}
	theirs := strings.TrimSpace(stdout.String())
	ours, ok := debug.ReadBuildInfo()
	if ok && !h.uploads() && !strings.HasSuffix(theirs, ours.Main.Version) {
		l.Note(fmt.Sprintf("%s has %s, and this is %s: a key that only one of them knows is ignored",
			h.InferbenchImage, theirs, ours.Main.Version))
	}
	return nil
}

// retryExec tries a command up to three times, unless its pod has gone.
func retryExec(ctx context.Context, exec func() error) error {
	for try := 1; ; try++ {
		err := exec()
		if err == nil || try == 3 || errors.Is(err, fleet.ErrGone) {
			return err
		}
		if pause(ctx, time.Second) != nil {
			return err
		}
	}
}
