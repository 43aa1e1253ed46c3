package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

const maxParallelUploads = 8

// firstPoll and nextPoll give the intervals at which the cluster is polled, which grow slowly.
const firstPoll = 200 * time.Millisecond

func nextPoll(last time.Duration) time.Duration { return min(last*11/10, 2*time.Second) }

// awaitPods returns the names of the lease's pods, by index, once all run. A pod may take as long as it
// likes to pull an image of many gigabytes, but may be in trouble only for the pending timeout.
func (h *host) awaitPods(ctx context.Context, c *client, l *fleet.Lease) ([]string, error) {
	names := make([]string, max(1, l.Shards))
	uploaded := map[string]bool{}
	lastProgress := time.Now() // or the last time that nothing was wrong
	mostReady := 0
	for interval := firstPoll; ; interval = nextPoll(interval) {
		pods, err := c.pods(ctx, l.ID)
		if err != nil {
			return nil, err
		}
		var waiting []*core.Pod
		var needBinary []string
		for i := range pods {
			p := &pods[i]
			if err := c.checkAlive(ctx, jobName(l.ID), p.Name, p); err != nil {
				return nil, err
			}
			index, _ := strconv.Atoi(p.Annotations[annotationIndex])
			switch {
			case isRunning(p, mainContainer) && index >= 0 && index < len(names):
				names[index] = p.Name
			case h.uploads() && isRunning(p, initContainer) && !uploaded[p.Name]:
				needBinary = append(needBinary, p.Name)
				uploaded[p.Name] = true
			default:
				waiting = append(waiting, p)
			}
		}
		ready := len(pods) - len(waiting) - len(needBinary)
		if ready >= len(names) && !slices.Contains(names, "") {
			return names, nil
		}
		if needBinary != nil {
			l.Stage("uploading inferbench")
			if err := c.upload(ctx, l, needBinary); err != nil {
				return nil, err
			}
			lastProgress = time.Now()
			continue
		}
		reason, trouble, err := c.waitReason(ctx, jobName(l.ID), waiting, len(pods) < len(names))
		if err != nil {
			return nil, err
		}
		if !trouble || ready > mostReady {
			lastProgress = time.Now()
			mostReady = max(mostReady, ready)
		} else if time.Since(lastProgress) > h.PendingTimeout {
			return nil, fmt.Errorf("%s\nIt was given %s to get over that: see kubernetes.pending_timeout",
				reason, plan.ShortDuration(h.PendingTimeout))
		}
		l.Stage(joinMessage(fmt.Sprintf("%d of %d pods ready", ready, len(names)), reason))
		if err := pause(ctx, interval); err != nil {
			return nil, fmt.Errorf("%s: %w", joinMessage("wait for its pods", reason), err)
		}
	}
}

// upload copies our binary into the pods' bootstrap containers, which then end.
func (c *client) upload(ctx context.Context, l *fleet.Lease, names []string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var group sync.WaitGroup
	slots := make(chan struct{}, maxParallelUploads)
	for _, name := range names {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			p := &pod{client: c, job: jobName(l.ID), name: name, container: initContainer}
			if err := retryExec(ctx, func() error { return p.putBinary(ctx, l.Binary) }); err != nil {
				fail(fmt.Errorf("upload inferbench to the pod %s: %w", name, err))
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

func (p *pod) putBinary(ctx context.Context, local string) error {
	err := fleet.PutBinary(ctx, p, local, binary)
	if err == nil {
		// The engine's image may run as another user, who must be able to run the binary too.
		const publish = `chmod 755 "$1" && : > "$2"`
		err = p.Exec(ctx, []string{"sh", "-c", publish, "sh", binary, arrivedFlag}, nil, io.Discard)
	}
	if err == nil || errors.Is(err, fleet.ErrGone) {
		return err
	}
	// The container ends as soon as it has the binary, and can take the command with it.
	current, readErr := p.read(ctx)
	if readErr == nil && current != nil && stateOf(current, initContainer).Terminated != nil {
		return nil
	}
	return cmp.Or(ctx.Err(), err)
}
