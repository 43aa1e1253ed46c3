// Package ec2 lends EC2 instances. It alone imports the AWS SDK.
//
// Three things keep an instance from leaking: a journal that is written before each request,
// tags that lead to everything without the journal, and a watchdog on the instance itself.
package ec2

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/plan"
)

// New opens a host that has an ec2 mapping.
func New(h plan.Host, dir string) fleet.Host {
	opened := &host{
		Host:       h,
		dir:        dir,
		connect:    connect,
		ownAddress: ownAddress,
		openSSH:    func(t ssh.Target) fleet.Machine { return ssh.Open(t) },
	}
	if h.EC2.InstanceID != "" {
		return existing{opened}
	}
	return opened
}

// A host is an instance that we launch.
type host struct {
	plan.Host
	dir        string
	connect    connector
	ownAddress func(context.Context) (netip.Addr, error) // finds this machine's public address
	openSSH    func(ssh.Target) fleet.Machine

	checked *launchSpec // set once Check has succeeded
}

func (h *host) Check(ctx context.Context) (fleet.Offer, error) {
	c, err := h.connect.regional(ctx, h.EC2.Region)
	if err != nil {
		return fleet.Offer{}, err
	}
	spec, err := h.resolveSpec(ctx, c)
	if err != nil {
		return fleet.Offer{}, err
	}
	if err := h.checkSSH(ctx, c, spec); err != nil {
		return fleet.Offer{}, err
	}
	if err := h.dryRun(ctx, c, spec); err != nil {
		return fleet.Offer{}, err
	}
	h.checked = spec
	platform := platforms[string(spec.image.Architecture)]
	return fleet.Offer{Platform: platform, Launches: h.describe(spec), GPUs: spec.gpus}, nil
}

// checkSSH finds what would keep us from logging in to the instance once it runs.
func (h *host) checkSSH(ctx context.Context, c *client, spec *launchSpec) error {
	// This id and address stand for the real ones, and are never dialled.
	placeholder := types.Instance{InstanceId: new("i-0"), PrivateIpAddress: new("192.0.2.1")}
	target := h.sshTarget(c, placeholder, defaultUser(spec.image))
	keyName := h.EC2.KeyName
	if err := target.Check(keyName != ""); err != nil {
		return err
	}
	if err := target.CheckJump(ctx); err != nil {
		return err
	}
	if keyName == "" {
		return nil
	}
	out, err := c.describeKeys.do(ctx, &sdk.DescribeKeyPairsInput{
		KeyNames:         []string{keyName},
		IncludePublicKey: new(true),
	})
	if err != nil {
		return err
	}
	if len(out.KeyPairs) > 0 && target.Lacks(aws.ToString(out.KeyPairs[0].PublicKey)) {
		return fmt.Errorf("none of your keys is that of the key pair %s in %s: "+
			"set ssh.identity_file to its private half", keyName, c.region)
	}
	return nil
}

// dryRun asks EC2 whether it would make the launch, which tests the user's permissions.
// The lease's id is as long as one can be, so that the user data is too.
func (h *host) dryRun(ctx context.Context, c *client, spec *launchSpec) error {
	lease := &fleet.Lease{
		Run:           "check",
		ID:            strings.Repeat("0", 40),
		Host:          h.Name,
		Deadline:      time.Now().Add(h.Deadline),
		CollectWithin: h.CollectWithin,
	}
	hostKey, err := newKeyPair()
	if err != nil {
		return err
	}
	userData, err := h.userData(lease, hostKey, spec.userPart)
	if err != nil {
		return err
	}
	access := launchAccess{keyName: h.EC2.KeyName, groups: spec.groups, userData: userData}
	in := h.launchRequest(lease, spec, spec.subnets[0], access)
	in.DryRun = new(true)
	_, err = c.run.do(ctx, in)
	if hasCode(err, "DryRunOperation") || noCapacity(err) {
		return nil
	}
	return err
}

// describe says what would be launched, for the user to approve.
func (h *host) describe(spec *launchSpec) string {
	instance := h.EC2.InstanceType + " in " + spec.region
	if h.EC2.Spot {
		instance = "spot " + instance
	}
	parts := []string{instance, aws.ToString(spec.image.ImageId)}
	if size := h.EC2.EBS.SizeGiB; size > 0 {
		parts = append(parts, fmt.Sprint(size, " GiB"))
	}
	if len(spec.sshRanges) > 0 {
		parts = append(parts, "SSH from "+formatRanges(spec.sshRanges))
	}
	return strings.Join(parts, ", ")
}
