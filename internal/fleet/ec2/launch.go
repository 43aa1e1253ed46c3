package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/inferbench/inferbench/internal/fleet"
)

const (
	// maxLaunchTries is how often a launch that gets no clear answer is made.
	maxLaunchTries = 3
	// launchGrace is how long a launch's answer is still waited for after an interrupt.
	launchGrace = 10 * time.Second
)

// launch makes the instance, and first the key pair and security group that it needs.
func (h *leasedHost) launch(ctx context.Context) error {
	if time.Now().After(h.lease.Deadline) {
		return fmt.Errorf("%w: its deadline passed before it was launched", fleet.ErrGone)
	}
	h.lease.Stage("launching")
	spec, err := h.resolveSpec(ctx, h.client)
	if err != nil {
		return err
	}
	h.journal.User = defaultUser(spec.image)
	h.journal.Account = aws.ToString(spec.subnets[0].OwnerId)
	access, err := h.prepareAccess(ctx, spec)
	if err != nil {
		return err
	}
	zones, err := h.launchInAnyZone(ctx, spec, access)
	switch {
	case noCapacity(err):
		return fmt.Errorf("no capacity for %s in %s: %w", h.EC2.InstanceType, strings.Join(zones, ", "), err)
	case hasCode(err, "VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded"):
		return fmt.Errorf("%w; lower parallel_hosts, or raise the account's quota in %s", err, h.client.region)
	}
	return err
}

// prepareAccess makes the host key, and a key pair and a security group unless the plan names the user's own.
func (h *leasedHost) prepareAccess(ctx context.Context, spec *launchSpec) (launchAccess, error) {
	hostKey, err := loadOrMakeKey(h.lease.Dir, hostKeyFile)
	if err != nil {
		return launchAccess{}, err
	}
	userData, err := h.userData(h.lease, hostKey, spec.userPart)
	if err != nil {
		return launchAccess{}, err
	}
	access := launchAccess{keyName: h.EC2.KeyName, groups: spec.groups, userData: userData}
	if access.keyName == "" {
		access.keyName, err = h.makeKeyPair(ctx)
		if err != nil {
			return launchAccess{}, err
		}
	}
	if access.groups == nil {
		group, err := h.makeGroup(ctx, spec.vpc, spec.sshRanges)
		if err != nil {
			return launchAccess{}, err
		}
		access.groups = []string{group}
	}
	return access, nil
}

// launchInAnyZone tries each zone in turn for as long as another may do better. It returns the zones that it tried.
func (h *leasedHost) launchInAnyZone(ctx context.Context, spec *launchSpec, access launchAccess) ([]string, error) {
	var zones []string
	var err error
	for range spec.subnets {
		// A resumed launch begins in the zone where it was, since a client token is good for only one zone.
		subnet := spec.subnets[h.journal.Launches%len(spec.subnets)]
		zones = append(zones, zoneOf(subnet))
		h.lease.Stage("launching in " + zoneOf(subnet))
		in := h.launchRequest(h.lease, spec, subnet, access)
		in.ClientToken = new(fmt.Sprint(resourceName(h.lease.ID), "-", h.journal.Launches))
		err = h.runInstance(ctx, in)
		if !noCapacity(err) && !wrongZone(err, h.EC2.Reservation) {
			break
		}
		h.journal.Launches++
	}
	return zones, err
}

// wrongZone reports whether the reservation may be in another zone.
func wrongZone(err error, reservation string) bool {
	return reservation != "" && strings.HasPrefix(errorCode(err), "InvalidParameter")
}

// runInstance launches at most one instance. A request whose answer was lost is repeated only once
// its instance has failed to show up, and then with the same token.
func (h *leasedHost) runInstance(ctx context.Context, in *sdk.RunInstancesInput) error {
	var delay backoff
	began := time.Now()
	tries := 0
	for {
		_, err := h.journal.create(kindInstance, func() (string, error) { return h.requestInstance(ctx, in) })
		switch {
		case err == nil || ctx.Err() != nil:
			return cmp.Or(ctx.Err(), err)
		case hasCode(err, "IdempotentParameterMismatch"):
			// The token has launched something, though the newest image has changed since. The request
			// is dated ahead, so that the instance is waited for longer than one that may not exist.
			h.journal.Asked[kindInstance] = &request{At: time.Now().Add(retryWindow)}
			found, findErr := h.awaitInstances(ctx)
			if findErr != nil || len(found) > 0 {
				return findErr
			}
			return err
		case mayHaveWorked(err):
			found, findErr := h.awaitInstances(ctx)
			if findErr != nil || len(found) > 0 {
				return findErr
			}
			tries++
			if tries == maxLaunchTries {
				return err
			}
		case accessNotFound(err) && time.Since(began) < retryWindow:
			// Our key pair and group have not reached all of EC2 yet.
			if err := delay.wait(ctx); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

// accessNotFound reports whether a launch was refused for lack of its key pair or security group.
func accessNotFound(err error) bool {
	return hasCode(err, "InvalidGroup.NotFound", "InvalidKeyPair.NotFound", "InvalidSecurityGroupID.NotFound")
}

// requestInstance calls RunInstances, and returns the instance's id.
// An interrupt lets the answer arrive, so that there is an id to terminate.
func (h *leasedHost) requestInstance(ctx context.Context, in *sdk.RunInstancesInput) (string, error) {
	ctx, cancel := withGrace(ctx, launchGrace)
	defer cancel()
	out, err := h.client.run.once(ctx, in)
	if err != nil {
		return "", err
	}
	if len(out.Instances) == 0 {
		return "", errors.New("RunInstances: no instance in the answer")
	}
	return aws.ToString(out.Instances[0].InstanceId), nil
}

// withGrace returns a context that ends that long after its parent.
func withGrace(parent context.Context, grace time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
