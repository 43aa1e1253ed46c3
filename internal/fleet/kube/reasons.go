package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/inferbench/inferbench/internal/fleet"
)

// A job holds the fields of a Kubernetes Job that we read.
type job struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            struct{ Suspend bool }
	Status          struct {
		Active, Succeeded, Failed int
		Conditions                []struct{ Type, Status, Reason, Message string }
	}
}

// job returns nil for one that does not exist.
func (c *client) job(ctx context.Context, name string) (*job, error) {
	j := new(job)
	err := c.callWithRetry(ctx, http.MethodGet, c.url(nil, "jobs", name), nil, j)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return j, err
}

// endReason says why the Job will never again have all its pods, if that is so.
func (j *job) endReason() string {
	if j == nil || j.DeletionTimestamp != nil {
		return "its Job was deleted"
	}
	for _, c := range j.Status.Conditions {
		failed := (c.Type == "Failed" || c.Type == "FailureTarget") && c.Status == "True"
		// Any other reason says only that pods have failed, which is known already.
		if failed && c.Reason == "DeadlineExceeded" {
			return joinMessage(c.Reason, c.Message)
		}
	}
	if j.Status.Succeeded+j.Status.Failed > 0 {
		return lostPod
	}
	return ""
}

const lostPod = "its Job has lost a pod"

// checkAlive returns ErrGone, with the reason, for a pod that will run nothing more.
// A nil pod is one that no longer exists.
func (c *client) checkAlive(ctx context.Context, jobName, name string, p *core.Pod) error {
	why := podEndReason(p)
	if why == "" {
		return nil
	}
	if why == deleted {
		if j, err := c.job(ctx, jobName); err == nil && j.endReason() != lostPod {
			why = joinMessage(why, j.endReason())
		}
	}
	if p != nil && wasKilledForMemory(p) {
		return fmt.Errorf("%w, as %w: the pod %s %s", fleet.ErrGone, fleet.ErrOutOfMemory, name, why)
	}
	return fmt.Errorf("%w: the pod %s %s", fleet.ErrGone, name, why)
}

// wasKilledForMemory reports the kill that, with cgroup v2, takes every process of the container and not just one.
func wasKilledForMemory(p *core.Pod) bool {
	end := stateOf(p, mainContainer).Terminated
	return end != nil && end.Reason == "OOMKilled"
}

const deleted = "was deleted"

// podEndReason says why a pod will run nothing more, if that is so.
func podEndReason(p *core.Pod) string {
	if p == nil {
		return deleted
	}
	for _, c := range p.Status.Conditions {
		if c.Type == core.DisruptionTarget && c.Status == core.ConditionTrue {
			return joinMessage("was disrupted", c.Reason, c.Message)
		}
	}
	if p.DeletionTimestamp != nil {
		return deleted
	}
	if p.Status.Phase == core.PodFailed && p.Status.Reason != "" {
		return joinMessage("has failed", p.Status.Reason, p.Status.Message)
	}
	over := p.Status.Phase == core.PodFailed || p.Status.Phase == core.PodSucceeded
	for _, s := range containers(p) {
		end := s.State.Terminated
		if end == nil {
			continue
		}
		// Another container's failure counts only if the pod cannot go on without it.
		fatal := end.ExitCode != 0 && (over || s.Name == initContainer)
		if s.Name == mainContainer || fatal {
			what := fmt.Sprintf("has ended, its container %s with exit code %d", s.Name, end.ExitCode)
			return joinMessage(what, end.Reason, end.Message)
		}
	}
	if over {
		return "has ended"
	}
	return ""
}

// stuckReason says what keeps a pod from starting, where its status tells.
func stuckReason(p *core.Pod) string {
	for _, c := range p.Status.Conditions {
		if c.Type == core.PodScheduled && c.Status == core.ConditionFalse {
			return joinMessage("not scheduled", c.Reason, c.Message)
		}
	}
	for _, s := range containers(p) {
		if w := s.State.Waiting; w != nil && w.Reason != "ContainerCreating" && w.Reason != "PodInitializing" {
			return joinMessage(w.Reason, w.Message)
		}
	}
	return ""
}

func containers(p *core.Pod) []core.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func stateOf(p *core.Pod, container string) core.ContainerState {
	for _, s := range containers(p) {
		if s.Name == container {
			return s.State
		}
	}
	return core.ContainerState{}
}

func isRunning(p *core.Pod, container string) bool { return stateOf(p, container).Running != nil }

// lastEvent returns the text of an object's latest event, if one can be read, and whether it is a warning.
func (c *client) lastEvent(ctx context.Context, of types.UID) (text string, warning bool) {
	events := c.events(ctx, of)
	if len(events) == 0 {
		return "", false
	}
	last := events[len(events)-1]
	return joinMessage(last.Reason, last.Message), last.Type == core.EventTypeWarning
}

// events returns those of an object's events that can be read, the latest last.
func (c *client) events(ctx context.Context, of types.UID) []core.Event {
	events, _ := list[core.Event](ctx, c, "events", url.Values{"fieldSelector": {"involvedObject.uid=" + string(of)}})
	// Most events have times in whole seconds. Their names break a tie, as a name ends in
	// the nanosecond at which the event first occurred.
	slices.SortFunc(events, func(a, b core.Event) int {
		return cmp.Or(eventTime(a).Compare(eventTime(b)), cmp.Compare(a.Name, b.Name))
	})
	return events
}

func eventTime(e core.Event) time.Time {
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time).Truncate(time.Second)
}
