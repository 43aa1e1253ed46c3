package ec2

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/inferbench/inferbench/internal/fleet"
)

func (h *host) Release(ctx context.Context, lease *fleet.Lease) error {
	// A journal that cannot be read does not stop a release, as the tags still lead to everything.
	j, readErr := readJournal(lease.Dir)
	if readErr == nil && (j.Region == "" || j.Released) {
		return nil
	}
	c, err := h.connect.regional(ctx, cmp.Or(j.Region, h.EC2.Region))
	if err != nil {
		return err
	}
	leased := &leasedHost{host: h, client: c, lease: lease, journal: j}
	var delay backoff
	for {
		done, err := leased.sweep(ctx)
		if err != nil {
			return err
		}
		if done {
			break
		}
		if err := delay.wait(ctx); err != nil {
			return err
		}
	}
	j.Region = c.region
	j.Released = true
	_ = j.save() // it only spares the next call a search
	return nil
}

// sweep ends what can be found of the lease, and reports whether nothing more can show up.
func (h *leasedHost) sweep(ctx context.Context) (bool, error) {
	asked := h.journal.Asked[kindInstance]
	// A release waits longer than a launch does, since after it nobody looks for an instance whose answer was lost.
	mayAppear := asked != nil && !asked.Seen && time.Since(asked.At) < retryWindow
	instances, missing, err := h.findInstancesToEnd(ctx)
	if err != nil {
		return false, err
	}
	gone := h.absence.observe(missing)
	mayBeStale := missing && !gone
	mayBeTooNew := mayAppear && (missing || len(instances) == 0)
	if mayBeStale || mayBeTooNew {
		h.lease.Stage("making sure that no instance is left")
		return false, nil
	}
	h.journal.markSeen(instances)
	kept := slices.IndexFunc(instances, func(r resource) bool { return (r.Kept || r.keptFor > 0) && !r.ending() })
	if kept >= 0 && !h.lease.Unused {
		r := instances[kept]
		h.lease.Note(h.keptNotice(r.ID, r.keptFor) + h.saveKeptKeys(r))
		return true, nil
	}
	if kept >= 0 {
		h.lease.Note(instances[kept].ID + " is not kept, since it never began its work")
	}
	hadInstance := len(instances) > 0
	if hadInstance {
		h.lease.Stage("waiting for " + instances[0].ID + " to terminate")
	}
	if err := h.client.end(ctx, instances); err != nil {
		return false, err
	}

	keyDone, keyErr := h.sweepAccess(ctx, kindKey, hadInstance)
	groupDone, groupErr := h.sweepAccess(ctx, kindGroup, hadInstance)
	if err := errors.Join(keyErr, groupErr); err != nil {
		return false, err
	}
	if !keyDone || !groupDone {
		return false, nil
	}
	if hadInstance && !h.EC2.EBS.DeleteOnTermination {
		h.lease.Note("its volume is kept, and paid for by the month. Delete it with: " + h.reapCommand())
	}
	if !hadInstance && asked != nil && asked.ID == "" {
		h.lease.Note("a launch got no answer, and no instance has shown up. Should one yet, end it with: " +
			h.reapCommand())
	}
	return true, nil
}

// findInstancesToEnd is findInstances with two guards against a leak. If it finds nothing, it makes sure
// that it has looked in the right account. If the journal's instance is missing, it terminates that by id.
func (h *leasedHost) findInstancesToEnd(ctx context.Context) (found []resource, missing bool, err error) {
	found, missing, err = h.findInstances(ctx)
	if err == nil && len(found) == 0 && !h.accountChecked {
		err = h.checkAccount(ctx)
		if errors.Is(err, errOtherAccount) {
			return nil, false, err
		}
		h.accountChecked = err == nil
	}
	if missing && (!h.EC2.Keep || h.lease.Unused) {
		// It is paid for whether or not EC2 shows it. NotFound does not mean gone, so each sweep repeats this.
		id := h.journal.Asked[kindInstance].ID
		_, terminateErr := h.client.terminate.do(ctx, &sdk.TerminateInstancesInput{InstanceIds: []string{id}})
		if !mayNotExist(terminateErr) {
			err = cmp.Or(err, terminateErr)
		}
	}
	return found, missing, err
}

// sweepAccess ends the lease's key pair or its security group, and reports whether none can show up any more.
func (h *leasedHost) sweepAccess(ctx context.Context, kind string, hadInstance bool) (bool, error) {
	asked := h.journal.Asked[kind]
	if asked == nil && h.usesUsersOwn(kind) {
		return true, nil // so the user needs no permission to search for that kind
	}
	// If an instance was launched with it, it has reached all of EC2.
	mayAppear := asked.mayStillAppear(kind) && !hadInstance
	found, findErr := h.client.find(ctx, h.lease.ID, kind)
	var removeErr error
	if len(found) == 0 && asked.mayStillAppear(kind) && asked.hasID() {
		// It may be too new for a search to show it, so remove it by what the journal knows.
		unseen := fleet.Resource{Kind: kind, ID: asked.ID, About: resourceName(h.lease.ID)}
		if err := h.client.remove(ctx, resource{Resource: unseen}); !mayNotExist(err) {
			removeErr = err
		}
	}
	h.journal.markSeen(found)
	endErr := h.client.end(ctx, found)
	done := len(found) > 0 || !mayAppear
	return done, errors.Join(removeErr, findErr, endErr)
}

// usesUsersOwn reports whether the plan names a key pair or security groups, so that we make none of that kind.
func (h *host) usesUsersOwn(kind string) bool {
	if kind == kindKey {
		return h.EC2.KeyName != ""
	}
	return h.EC2.SecurityGroups != nil
}

func (h *leasedHost) reapCommand() string { return "inferbench fleet reap --run " + h.lease.Run }

// mayNotExist reports whether a call may have failed because EC2 knows of no such resource.
// A policy that goes by tags denies access to what does not exist, since that has no tags.
func mayNotExist(err error) bool { return notFound(err) || hasCode(err, "UnauthorizedOperation") }
