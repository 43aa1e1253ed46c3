package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
)

// A leasedHost is a host under one lease, in its region.
type leasedHost struct {
	*host
	client  *client
	lease   *fleet.Lease
	journal *journal

	absence        absence // of the instance that the journal names
	accountChecked bool    // a release has found that the credentials are for the journal's account

	refreshMu     sync.Mutex // held while the SSH rules are refreshed
	lastRefresh   time.Time
	refreshWarned bool // the user has been told that a refresh failed
}

func (h *host) Acquire(ctx context.Context, lease *fleet.Lease) (fleet.Machine, error) {
	j, err := readJournal(lease.Dir)
	if err != nil {
		return nil, err
	}
	if j.Released {
		return nil, fleet.ErrGone
	}
	c, err := h.connect.regional(ctx, cmp.Or(j.Region, h.EC2.Region))
	if err != nil {
		return nil, err
	}
	j.Region = c.region
	leased := &leasedHost{host: h, client: c, lease: lease, journal: j}
	if err := leased.checkAccount(ctx); err != nil {
		return nil, err
	}
	if j.Asked[kindInstance] != nil {
		// An earlier process asked for an instance. If that shows up, its id enters the journal.
		if _, err := leased.awaitInstances(ctx); err != nil {
			return nil, err
		}
	}
	if j.Asked[kindInstance].hasID() {
		leased.refreshSSHRules(ctx)
	} else if err := leased.launch(ctx); err != nil {
		return nil, err
	}
	if h.EC2.Keep {
		lease.Note(leased.keptNotice(j.Asked[kindInstance].ID, h.EC2.KeepFor))
	}
	return leased.awaitBoot(ctx)
}

var errOtherAccount = errors.New("these credentials are for another AWS account")

// checkAccount makes sure that the credentials are for the account that the lease began in.
// It goes by the subnets' owner, which takes no permission beyond those of a launch.
func (h *leasedHost) checkAccount(ctx context.Context) error {
	account := h.journal.Account
	if account == "" {
		return nil
	}
	subnets, err := h.client.subnets(ctx, &sdk.DescribeSubnetsInput{})
	if slices.ContainsFunc(subnets, func(s types.Subnet) bool { return aws.ToString(s.OwnerId) == account }) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%w: the run began in a subnet of %s, which has none in %s that they can see. "+
		"Use the AWS_PROFILE that it began with", errOtherAccount, account, h.client.region)
}

// An absence is an unbroken series of answers that lack something. Any one answer may be stale, so one proves nothing.
type absence struct{ since time.Time }

// observe takes the next answer, and reports whether the thing has been missing for all of settleTime.
func (a *absence) observe(missing bool) bool {
	if !missing {
		a.since = time.Time{}
		return false
	}
	if a.since.IsZero() {
		a.since = time.Now()
	}
	return time.Since(a.since) >= settleTime
}

// findInstances returns the lease's instances. If their tags do not lead to the one that the journal names,
// it is asked for by id. Missing says that the journal names an instance that no answer has shown.
func (h *leasedHost) findInstances(ctx context.Context) (found []resource, missing bool, err error) {
	found, err = h.client.find(ctx, h.lease.ID, kindInstance)
	asked := h.journal.Asked[kindInstance]
	if !asked.hasID() {
		return found, false, err
	}
	if err != nil {
		return nil, true, err
	}
	if indexOfID(found, asked.ID) >= 0 {
		return found, false, nil
	}
	instance, err := h.client.instance(ctx, asked.ID)
	if instance == nil {
		return found, true, err
	}
	ours := fleet.Resource{Kind: kindInstance, ID: asked.ID, Kept: h.EC2.KeptForEver()}
	return append(found, resource{ours, *instance, h.EC2.KeepFor}), false, nil
}

// awaitInstances returns the lease's instances, after waiting for one that was asked for to show up.
// The first of them is the one that the journal then names.
func (h *leasedHost) awaitInstances(ctx context.Context) ([]resource, error) {
	var delay backoff
	for {
		lastTry := !h.journal.Asked[kindInstance].mayStillAppear(kindInstance)
		found, missing, err := h.findInstances(ctx)
		if err != nil {
			return nil, err
		}
		gone := h.absence.observe(missing)
		switch {
		case missing && !gone:
			// The answer may be stale, so ask again.
		case len(found) > 0:
			return found, h.adoptInstance(found)
		case lastTry:
			return nil, nil
		}
		if err := delay.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// adoptInstance moves the instance to use to the front of found, and records it in the journal.
// Should an endpoint have launched twice after all, that is the one that the journal already names.
func (h *leasedHost) adoptInstance(found []resource) error {
	known := h.journal.Asked[kindInstance]
	if i := indexOfID(found, known.ID); i > 0 {
		found[0], found[i] = found[i], found[0]
	}
	if known.Seen && known.ID == found[0].ID {
		return nil
	}
	h.journal.markSeen(found[:1])
	return h.journal.save()
}

func indexOfID(resources []resource, id string) int {
	return slices.IndexFunc(resources, func(r resource) bool { return r.ID == id })
}
