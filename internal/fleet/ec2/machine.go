package ec2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
)

// A machine is an instance that is reached over SSH. When a connection fails, it asks EC2
// whether the instance has ended, as a spot one may at any time.
type machine struct {
	fleet.Machine
	client *client
	id     string
	// onUnreachable is called when the instance runs but the connection has failed.
	onUnreachable func(context.Context)
	stopHeartbeat func()
}

// startHeartbeat tells the instance's watchdog every minute that it is still wanted, until the machine is closed.
// Its user data or an upload may take longer than the watchdog would otherwise wait for work.
func (m *machine) startHeartbeat(ctx context.Context, flag string) {
	ctx, m.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Minute):
				_ = m.Machine.Exec(ctx, []string{"touch", flag}, nil, io.Discard) // the work notices a lost machine
			}
		}
	}()
}

func (m *machine) Close() {
	if m.stopHeartbeat != nil {
		m.stopHeartbeat()
	}
	m.Machine.Close()
}

func (m *machine) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	err := m.Machine.Exec(ctx, argv, stdin, stdout)
	_, ran := errors.AsType[*fleet.ExitError](err)
	if err == nil || ran || ctx.Err() != nil {
		return err
	}
	out, describeErr := m.client.describeInstances.once(ctx, &sdk.DescribeInstancesInput{InstanceIds: []string{m.id}})
	if describeErr == nil && len(out.Reservations) > 0 && len(out.Reservations[0].Instances) > 0 {
		if gone := checkAlive(out.Reservations[0].Instances[0]); gone != nil {
			return gone
		}
		m.onUnreachable(ctx)
	}
	return err
}

// checkAlive returns ErrGone for an instance that will not run again by itself.
func checkAlive(i types.Instance) error {
	state := resource{instance: i}.state()
	if state == types.InstanceStateNamePending || state == types.InstanceStateNameRunning {
		return nil
	}
	err := fmt.Errorf("%w: %s is %s", fleet.ErrGone, aws.ToString(i.InstanceId), state)
	if i.StateReason != nil && aws.ToString(i.StateReason.Message) != "" {
		return fmt.Errorf("%w (%s)", err, *i.StateReason.Message)
	}
	return err
}

func (h *host) sshTarget(c *client, i types.Instance, user string) ssh.Target {
	instance := &ssh.Instance{
		ID:       aws.ToString(i.InstanceId),
		Region:   c.region,
		User:     user,
		Launched: h.EC2.InstanceID == "",
	}
	if c.overridden {
		instance.NoAddress = "the EC2 endpoint is overridden, so its addresses are not dialled: " +
			"set ssh.proxy_command, with {instance_id}"
	} else {
		instance.Public = aws.ToString(i.PublicIpAddress)
		instance.Private = aws.ToString(i.PrivateIpAddress)
	}
	return ssh.Target{SSH: h.SSH, Dir: h.dir, Instance: instance}
}
