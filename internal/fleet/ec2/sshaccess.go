package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// makeKeyPair gives EC2 the public half of the lease's login key, and returns the key pair's name.
func (h *leasedHost) makeKeyPair(ctx context.Context) (string, error) {
	key, err := loadOrMakeKey(h.lease.Dir, loginKeyFile)
	if err != nil {
		return "", err
	}
	name := resourceName(h.lease.ID)
	_, err = h.makeNamed(ctx, kindKey, func() (string, error) {
		out, err := h.client.importKey.do(ctx, &sdk.ImportKeyPairInput{
			KeyName:           &name,
			PublicKeyMaterial: []byte(key.public),
			TagSpecifications: tagsFor(h.EC2, h.lease, types.ResourceTypeKeyPair),
		})
		if err != nil {
			return "", err
		}
		return aws.ToString(out.KeyPairId), nil
	})
	return name, err
}

// makeGroup makes a security group that opens SSH to those ranges, and returns its id.
func (h *leasedHost) makeGroup(ctx context.Context, vpc string, ranges []netip.Prefix) (string, error) {
	id, err := h.makeNamed(ctx, kindGroup, func() (string, error) {
		out, err := h.client.createGroup.do(ctx, &sdk.CreateSecurityGroupInput{
			GroupName:         new(resourceName(h.lease.ID)),
			Description:       new("SSH for one inferbench run"),
			VpcId:             &vpc,
			TagSpecifications: tagsFor(h.EC2, h.lease, types.ResourceTypeSecurityGroup),
		})
		if err != nil {
			return "", err
		}
		return aws.ToString(out.GroupId), nil
	})
	if err != nil {
		return "", err
	}
	return id, h.setSSHRules(ctx, id, ranges)
}

// makeNamed makes something that is named after the lease, so that EC2 refuses to make a second.
// If it exists already, its id is found by its tags.
func (h *leasedHost) makeNamed(ctx context.Context, kind string, create func() (string, error)) (string, error) {
	return h.journal.create(kind, func() (string, error) {
		id, createErr := create()
		if !strings.HasSuffix(errorCode(createErr), ".Duplicate") {
			return id, createErr
		}
		var delay backoff
		began := time.Now()
		for time.Since(began) < retryWindow {
			if delay.wait(ctx) != nil {
				break
			}
			found, err := h.client.find(ctx, h.lease.ID, kind)
			if err != nil {
				// The thing exists, but from an *apiError the journal would conclude that it does not.
				return "", errors.New(err.Error())
			}
			if len(found) > 0 {
				return found[0].ID, nil
			}
		}
		return "", cmp.Or(ctx.Err(), createErr)
	})
}

// setSSHRules opens SSH to those ranges, and closes it to any others that we opened before.
// Each range has a request of its own, since one that is there already fails a whole request.
func (h *leasedHost) setSSHRules(ctx context.Context, group string, ranges []netip.Prefix) error {
	stillWanted := func(r netip.Prefix) bool { return slices.Contains(ranges, r) }
	old := slices.DeleteFunc(slices.Clone(h.journal.Admitted), stillWanted)
	h.journal.Admitted = slices.Concat(old, ranges)
	if err := h.journal.save(); err != nil {
		return err
	}
	for _, r := range ranges {
		if err := h.authorizeSSH(ctx, group, r); err != nil {
			return err
		}
	}
	for _, r := range old {
		in := &sdk.RevokeSecurityGroupIngressInput{GroupId: &group, IpPermissions: h.sshRule(r)}
		if _, err := h.client.revoke.do(ctx, in); err != nil && !notFound(err) {
			return fmt.Errorf("close SSH to %s: %w", r, err)
		}
	}
	h.journal.Admitted = ranges
	return h.journal.save()
}

// authorizeSSH opens SSH to one range. It tries again while the group is too new to be found,
// or for a policy to see its tags.
func (h *leasedHost) authorizeSSH(ctx context.Context, group string, r netip.Prefix) error {
	var delay backoff
	for {
		in := &sdk.AuthorizeSecurityGroupIngressInput{GroupId: &group, IpPermissions: h.sshRule(r)}
		_, err := h.client.authorize.do(ctx, in)
		if err == nil || hasCode(err, "InvalidPermission.Duplicate") {
			return nil
		}
		age := time.Since(h.journal.Asked[kindGroup].At)
		// A refusal that is meant should not take minutes to show.
		tooNew := notFound(err) && age < retryWindow || mayNotExist(err) && age < time.Minute
		if !tooNew {
			return err
		}
		if delay.wait(ctx) != nil {
			return err
		}
	}
}

func (h *leasedHost) sshRule(r netip.Prefix) []types.IpPermission {
	port := int32(cmp.Or(h.SSH.Port, 22))
	rule := types.IpPermission{IpProtocol: new("tcp"), FromPort: &port, ToPort: &port}
	if r.Addr().Is4() {
		rule.IpRanges = []types.IpRange{{CidrIp: new(r.String())}}
	} else {
		rule.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: new(r.String())}}
	}
	return []types.IpPermission{rule}
}

// refreshInterval limits how often this machine's address is looked up while a connection keeps failing.
const refreshInterval = 30 * time.Second

// refreshSSHRules opens our security group to this machine's present address, if that has changed.
func (h *leasedHost) refreshSSHRules(ctx context.Context) {
	h.refreshMu.Lock()
	defer h.refreshMu.Unlock()
	group := h.journal.Asked[kindGroup]
	if !group.hasID() || h.EC2.SSHFrom != nil || time.Since(h.lastRefresh) < refreshInterval {
		return
	}
	h.lastRefresh = time.Now()
	ranges, err := h.sshRanges(ctx)
	if err == nil && !slices.Equal(ranges, h.journal.Admitted) {
		err = h.setSSHRules(ctx, group.ID, ranges)
		if err == nil {
			h.lease.Note("this machine's address has changed, so SSH is now open only to " + formatRanges(ranges))
		}
	}
	if err != nil && ctx.Err() == nil && !h.refreshWarned {
		h.refreshWarned = true
		h.lease.Note("SSH may still be open to an earlier address of this machine's, and not to its present one: " +
			err.Error())
	}
}

func formatRanges(ranges []netip.Prefix) string { return strings.Trim(fmt.Sprint(ranges), "[]") }
