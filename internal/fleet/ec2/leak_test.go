package ec2

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
)

func (r *rig) reap() {
	r.Helper()
	everywhere := cloud{connect: r.connect}
	found, listErr := everywhere.List(r.Context())
	endErr := everywhere.End(r.Context(), found)
	if err := errors.Join(listErr, endErr); err != nil || r.left() != nil {
		r.Fatalf("%v, and %q is left", err, r.left())
	}
}

func TestNothingIsLeftUnseen(t *testing.T) {
	onRig(t, "its tags never lead to it", func(r *rig) {
		r.unlisted = true
		r.acquire()
		time.Sleep(time.Hour)
		r.release(1)
	})
	onRig(t, "a stale answer is not its end", func(r *rig) {
		r.acquire()
		until := time.Now().Add(settleTime / 2)
		r.before = func(string, any) error {
			r.stale = time.Now().Before(until)
			return nil
		}
		r.acquire()
		until = time.Now().Add(settleTime / 2)
		r.release(1)
	})
	onRig(t, "no answer shows it any more", func(r *rig) {
		r.acquire()
		r.stale = true
		_ = r.host().Release(r.Context(), r.lease)
		if r.all(kindInstance)[0].ended.IsZero() {
			r.Error("it was not terminated")
		}
	})
	onRig(t, "a lost answer, and a late instance", func(r *rig) {
		r.after = func(string, any) error {
			if len(r.all(kindInstance)) > 0 {
				panic("the process ends here")
			}
			return nil
		}
		untilCrash(func() { r.acquire() })
		r.after = nil
		r.lag = 3 * time.Minute
		r.release(1)
	})
	onRig(t, "another account", func(r *rig) {
		r.acquire()
		first := r.mock
		r.mock = &mock{owner: "222"}
		_, acquireErr := r.host().Acquire(r.Context(), r.lease)
		releaseErr := r.host().Release(r.Context(), r.lease)
		if !errors.Is(acquireErr, errOtherAccount) || !errors.Is(releaseErr, errOtherAccount) || r.resources != nil {
			r.Errorf("%v, and %v, after %q", acquireErr, releaseErr, r.calls)
		}
		r.mock = first
		r.release(1)
	})
	onRig(t, "a kept volume in use", func(r *rig) {
		r.plan.EC2.EBS.DeleteOnTermination = false
		r.acquire()
		instance := r.all(kindInstance)[0]
		volume := r.add(kindVolume, "", instance.launch.TagSpecifications[1:])
		volume.instance = instance
		time.Sleep(r.lag)
		r.reap()
	})
}

func TestReleaseAfterReap(t *testing.T) {
	for _, forgotten := range []bool{false, true} {
		onRig(t, fmt.Sprint("forgotten=", forgotten), func(r *rig) {
			r.acquire()
			r.reap()
			r.stale = forgotten
			r.before = func(action string, _ any) error {
				if slices.Contains([]string{"DeleteKeyPair", "DeleteSecurityGroup", "TerminateInstances"}, action) {
					return refuse("UnauthorizedOperation") // they have no tags for the policy to match
				}
				return nil
			}
			r.release(1)
		})
	}
}

func TestACloneWithoutATokenIsSpared(t *testing.T) {
	onRig(t, "release", func(r *rig) {
		r.acquire()
		clone := r.add(kindInstance, "", r.all(kindInstance)[0].launch.TagSpecifications)
		clone.launch = &sdk.RunInstancesInput{}
		time.Sleep(r.lag)
		r.release(2, clone.id)
	})
}

func TestAccess(t *testing.T) {
	onRig(t, "the operator moves", func(r *rig) {
		want := func(cidr string) {
			r.Helper()
			if got := r.all(kindGroup)[0].ranges; !slices.Equal(got, []string{cidr}) {
				r.Errorf("open to %q, want %s", got, cidr)
			}
		}
		r.plan.EC2.SSHFrom = nil
		r.address = "203.0.113.1"
		h := r.host()
		_, checkErr := h.Check(r.Context())
		r.address = "203.0.113.2"
		m, err := h.Acquire(r.Context(), r.lease)
		if err := errors.Join(checkErr, err); err != nil {
			r.Fatal(err)
		}
		defer m.Close()
		want("203.0.113.1/32")
		r.sshErr = errLost
		_ = m.Exec(r.Context(), nil, nil, nil)
		want("203.0.113.2/32")
		r.sshErr = nil
		r.address = "203.0.113.3"
		r.acquire()
		want("203.0.113.3/32")
	})
	onRig(t, "a kept instance behind a proxy", func(r *rig) {
		r.plan.EC2.Keep = true
		r.plan.SSH.Port = 2222
		r.plan.SSH.ProxyCommand = "tunnel {instance_id} {port}"
		r.acquire()
		r.release(1, r.left()...)
		r.wantError(errors.New(r.notes), "-p 2222 -o 'ProxyCommand tunnel i-2 2222' ubuntu@i-2")
	})
}
