package ec2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// awaitCloudInit is a script that fails if the user data did. Status 2 means only warnings.
// Some versions of cloud-init let only root read their status, hence the second try.
const awaitCloudInit = "command -v cloud-init >/dev/null || exit 0\n" +
	"cloud-init status --wait >/dev/null 2>&1 || [ $? = 2 ] || " +
	"sudo -n cloud-init status --wait >/dev/null 2>&1 || [ $? = 2 ]"

// awaitBoot waits for the instance to run, to answer with the host key that we gave it, and to finish booting.
func (h *leasedHost) awaitBoot(ctx context.Context) (fleet.Machine, error) {
	hostKey, err := loadOrMakeKey(h.lease.Dir, hostKeyFile)
	if err != nil {
		return nil, err
	}
	loginKeyPath, err := filepath.Abs(filepath.Join(h.lease.Dir, loginKeyFile))
	if err != nil {
		return nil, err
	}
	id := h.journal.Asked[kindInstance].ID
	h.lease.Stage("waiting for " + id + " to boot")
	lastErr := errors.New("it is still pending")
	var delay backoff
	began := time.Now()
	for {
		instance, err := h.liveInstance(ctx, id)
		if err != nil {
			return nil, err
		}
		if instance.state() == types.InstanceStateNameRunning {
			m := h.openMachine(instance, hostKey.public, loginKeyPath)
			// Until cloud-init has done its work, even the host key may be wrong, so every error is retried.
			lastErr = m.Machine.Exec(ctx, []string{"true"}, nil, io.Discard)
			if lastErr == nil {
				m.startHeartbeat(ctx, h.lease.Flags().Wanted)
				lastErr = h.awaitUserData(ctx, m.Machine)
				began = time.Now() // the user data may have rebooted it, and then the wait starts afresh
			}
			if lastErr == nil {
				return m, nil
			}
			m.Close()
			if errors.Is(lastErr, errSlowUserData) {
				return nil, lastErr
			}
		}
		if time.Since(began) > h.EC2.BootTimeout {
			return nil, fmt.Errorf("%s did not answer within the boot_timeout of %s: %w",
				id, plan.ShortDuration(h.EC2.BootTimeout), lastErr)
		}
		if err := delay.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// liveInstance returns the lease's instance if it is pending or running, and otherwise ErrGone.
func (h *leasedHost) liveInstance(ctx context.Context, id string) (resource, error) {
	found, err := h.awaitInstances(ctx)
	if err != nil {
		return resource{}, err
	}
	if len(found) == 0 {
		return resource{}, fmt.Errorf("%w: %s", fleet.ErrGone, id)
	}
	return found[0], checkAlive(found[0].instance)
}

func (h *leasedHost) openMachine(r resource, hostKey, loginKeyPath string) *machine {
	target := h.sshTarget(h.client, r.instance, h.journal.User)
	target.HostKey = hostKey
	if h.EC2.KeyName == "" {
		target.IdentityFile = loginKeyPath
	}
	return &machine{Machine: h.openSSH(target), client: h.client, id: r.ID, onUnreachable: h.refreshSSHRules}
}

var errSlowUserData = errors.New("the user data did not finish within its user_data_timeout")

// awaitUserData waits for the user's own user data, if there is any, to finish.
func (h *leasedHost) awaitUserData(ctx context.Context, m fleet.Machine) error {
	if h.EC2.UserData == "" {
		return nil
	}
	h.lease.Stage("waiting for the user data to finish")
	if limit := h.EC2.UserDataTimeout; limit > 0 {
		tooSlow := fmt.Errorf("%w of %s", errSlowUserData, plan.ShortDuration(limit))
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, limit, tooSlow)
		defer cancel()
	}
	defer m.Close() // only a new login has the groups, such as docker, that the user data gave the account
	err := m.Exec(ctx, []string{"sh", "-c", awaitCloudInit}, nil, io.Discard)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, failed := errors.AsType[*fleet.ExitError](err); failed {
		h.lease.Note("cloud-init reports an error, so the user data may not have run to its end")
		return nil
	}
	return err
}
