package ec2

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
)

// An existing host is the user's own instance. EC2 is only asked where it is.
type existing struct{ host *host }

func (e existing) machine(ctx context.Context) (fleet.Machine, error) {
	h := e.host
	id := h.EC2.InstanceID
	c, err := h.connect.regional(ctx, h.EC2.Region)
	if err != nil {
		return nil, err
	}
	found, err := c.instances(ctx, &sdk.DescribeInstancesInput{InstanceIds: []string{id}})
	if notFound(err) || err == nil && len(found) == 0 {
		return nil, fmt.Errorf("%s has no instance %s", c.region, id)
	}
	if err != nil {
		return nil, err
	}
	instance := found[0]
	if err := checkAlive(instance); err != nil {
		return nil, err
	}
	var image types.Image
	if h.SSH.User == "" {
		// The image may have been withdrawn since. Then the commonest user is tried.
		in := &sdk.DescribeImagesInput{ImageIds: []string{aws.ToString(instance.ImageId)}}
		out, err := c.describeImages.do(ctx, in)
		if err == nil && len(out.Images) > 0 {
			image = out.Images[0]
		}
	}
	target := h.sshTarget(c, instance, cmp.Or(h.SSH.User, defaultUser(image)))
	return &machine{Machine: h.openSSH(target), client: c, id: id, onUnreachable: func(context.Context) {}}, nil
}

func (e existing) Check(ctx context.Context) (fleet.Offer, error) {
	m, err := e.machine(ctx)
	if err != nil {
		return fleet.Offer{}, err
	}
	defer m.Close()
	platform, err := ssh.Platform(ctx, m)
	return fleet.Offer{Platform: platform}, err
}

func (e existing) Acquire(ctx context.Context, _ *fleet.Lease) (fleet.Machine, error) {
	m, err := e.machine(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.Exec(ctx, []string{"true"}, nil, io.Discard); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Release has nothing to do: we did not launch it.
func (existing) Release(context.Context, *fleet.Lease) error { return nil }
