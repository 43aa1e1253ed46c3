package ec2

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
)

// endTimeout is how long an instance may take to terminate. Those with GPUs take many minutes.
const endTimeout = 20 * time.Minute

// end returns once the resources are gone. If one cannot be ended, the others still are.
func (c *client) end(ctx context.Context, resources []resource) error {
	ctx, cancel := context.WithTimeoutCause(ctx, endTimeout, fmt.Errorf("not gone after %v", endTimeout))
	defer cancel()
	var errs []error
	var terminating []resource
	for _, r := range resources {
		if r.Kind != kindInstance || r.terminated() {
			continue
		}
		if err := c.remove(ctx, r); err != nil {
			errs = append(errs, err)
			continue
		}
		terminating = append(terminating, r)
	}
	instanceLivesOn := len(errs) > 0
	for _, r := range terminating {
		errs = append(errs, c.awaitTermination(ctx, r.ID))
	}
	for _, r := range resources {
		// The group or volume of an instance that lives on would only be waited for in vain.
		mayBeHeld := instanceLivesOn && r.Kind != kindKey
		if r.Kind != kindInstance && !mayBeHeld {
			errs = append(errs, c.remove(ctx, r))
		}
	}
	return errors.Join(errs...)
}

// remove asks EC2 to end a resource, and asks again while that is too new or still in use.
func (c *client) remove(ctx context.Context, r resource) error {
	var delay backoff
	began := time.Now()
	for {
		err := c.requestRemoval(ctx, r)
		// An instance stays visible for an hour after its end, so one that is not found is too new, not gone.
		alreadyGone := notFound(err) && r.Kind != kindInstance
		if err == nil || alreadyGone {
			return nil
		}
		failure := fmt.Errorf("end the %s %s: %w", r.Kind, r.ID, err)
		temporary := notFound(err) || hasCode(err, "DependencyViolation", "VolumeInUse")
		if !temporary || time.Since(began) > retryWindow {
			return failure
		}
		if delay.wait(ctx) != nil {
			return failure
		}
	}
}

func (c *client) requestRemoval(ctx context.Context, r resource) error {
	var err error
	switch r.Kind {
	case kindInstance:
		_, err = c.terminate.do(ctx, &sdk.TerminateInstancesInput{InstanceIds: []string{r.ID}})
	case kindKey:
		_, err = c.deleteKey.do(ctx, &sdk.DeleteKeyPairInput{KeyName: &r.About})
	case kindGroup:
		_, err = c.deleteGroup.do(ctx, &sdk.DeleteSecurityGroupInput{GroupId: &r.ID})
	case kindVolume:
		_, err = c.deleteVolume.do(ctx, &sdk.DeleteVolumeInput{VolumeId: &r.ID})
	}
	return err
}

func (c *client) awaitTermination(ctx context.Context, id string) error {
	var delay backoff
	var absent absence
	for {
		instance, err := c.instance(ctx, id)
		if err != nil {
			return fmt.Errorf("wait for %s to terminate: %w", id, err)
		}
		gone := absent.observe(instance == nil)
		terminated := instance != nil && resource{instance: *instance}.terminated()
		if gone || terminated {
			return nil
		}
		if err := delay.wait(ctx); err != nil {
			return fmt.Errorf("wait for %s to terminate: %w", id, err)
		}
	}
}
