package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/inferbench/inferbench/internal/fleet"
)

// scaleUpTime is how long a node that was ordered for a pod may take. The cluster autoscaler allows as much.
const scaleUpTime = 15 * time.Minute

// waitReason says what the pods are waiting for, and whether that is trouble.
func (c *client) waitReason(
	ctx context.Context, jobName string, waiting []*core.Pod, tooFewPods bool,
) (reason string, trouble bool, err error) {
	if tooFewPods {
		return c.missingPodReason(ctx, jobName)
	}
	for _, p := range waiting {
		why := stuckReason(p)
		if why == "" {
			continue
		}
		cause := c.awaitedRoom(ctx, p)
		if cause == "" {
			return joinMessage("the pod "+p.Name, why), true, nil
		}
		reason = joinMessage("the pod "+p.Name, cause)
	}
	if reason != "" || len(waiting) == 0 {
		return reason, false, nil
	}
	// Only the events tell of a volume that cannot be mounted, or a network that cannot be set up.
	event, warning := c.lastEvent(ctx, waiting[0].UID)
	return joinMessage("the pod "+waiting[0].Name, event), warning, nil
}

func (c *client) missingPodReason(ctx context.Context, jobName string) (reason string, trouble bool, err error) {
	j, err := c.job(ctx, jobName)
	if err != nil {
		return "", false, err
	}
	if why := j.endReason(); why != "" {
		return "", false, fmt.Errorf("%w: %s", fleet.ErrGone, why)
	}
	if j.Spec.Suspend {
		return "the Job " + jobName + " is suspended, as it is in a queue", false, nil
	}
	event, _ := c.lastEvent(ctx, j.UID)
	return joinMessage("the Job "+jobName+" lacks a pod", event), true, nil
}

// awaitedRoom says what is making room for a pod that is not scheduled yet, if anything is.
func (c *client) awaitedRoom(ctx context.Context, p *core.Pod) string {
	if p.Spec.NodeName != "" {
		return ""
	}
	if len(p.Spec.SchedulingGates) > 0 {
		return "held by " + p.Spec.SchedulingGates[0].Name
	}
	// The scheduler goes on warning while a node boots, so only the autoscalers' own last word counts.
	for _, e := range slices.Backward(c.events(ctx, p.UID)) {
		switch e.Reason {
		case "NotTriggerScaleUp", "FailedScaleUp":
			return ""
		case "TriggeredScaleUp", "Nominated": // the cluster autoscaler's, and Karpenter's
			if time.Since(eventTime(e)) > scaleUpTime {
				return ""
			}
			return joinMessage("waiting for a new node", e.Message)
		}
	}
	return ""
}
