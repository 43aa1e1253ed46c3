package kube

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/inferbench/inferbench/internal/fleet"
)

// Release deletes the lease's Job, and waits until its pods have gone and so given up their GPUs.
func (h *host) Release(ctx context.Context, l *fleet.Lease) error {
	j, err := h.readJournal(l)
	if err == nil && j.Server == "" {
		return nil // no Job was ever asked for
	}
	if err != nil {
		j = &journal{scope: h.scope()} // a damaged journal must not spare the Job
	}
	c, err := connect(h.Kubeconfig, j.scope)
	if err != nil {
		return err
	}
	defer c.http.CloseIdleConnections()
	found, err := c.delete(ctx, "jobs", jobName(l.ID))
	if err != nil {
		return err
	}
	server := c.server.Redacted()
	if !found && j.Server != "" && j.Server != server {
		l.Note(fmt.Sprintf("its Job was made at %s, and the kubeconfig now leads to %s\n"+
			"If that is another cluster, end it there with: inferbench fleet reap --run %s", j.Server, server, l.Run))
	}
	return c.awaitEnd(ctx, l.ID)
}

// delete deletes in the foreground: the object stays until all that it owns has gone,
// so that 'fleet ls' shows a Job for as long as it has a pod.
func (c *client) delete(ctx context.Context, resource, name string) (found bool, err error) {
	options := object{"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Foreground"}
	err = c.callWithRetry(ctx, http.MethodDelete, c.url(nil, resource, name), options, nil)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// awaitEnd returns once the lease's Job and all its pods have gone.
func (c *client) awaitEnd(ctx context.Context, lease string) error {
	for interval := firstPoll; ; interval = nextPoll(interval) {
		j, err := c.job(ctx, jobName(lease))
		if err != nil {
			return err
		}
		pods, err := c.pods(ctx, lease)
		if err != nil {
			return err
		}
		if j == nil && len(pods) == 0 {
			return nil
		}
		for _, p := range pods {
			// A pod with no owner is left when somebody deletes the Job and keeps its pods.
			if len(p.OwnerReferences) == 0 && p.DeletionTimestamp == nil {
				if _, err := c.delete(ctx, "pods", p.Name); err != nil {
					return err
				}
			}
		}
		if err := pause(ctx, interval); err != nil {
			return fmt.Errorf("the Job %s is being deleted, and %d of its pods are still there: %w",
				jobName(lease), len(pods), err)
		}
	}
}
