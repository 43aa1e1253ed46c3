package ec2

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/inferbench/inferbench/internal/clocktest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/plan"
)

// A rig is a lease of a host in the mock, on a fake clock.
type rig struct {
	*testing.T
	*mock
	plan    plan.Host
	lease   *fleet.Lease
	notes   string
	target  ssh.Target
	sshErr  error
	touches atomic.Int32
	address string // the public address of the operator's machine
}

func onRig(t *testing.T, name string, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		t.Setenv("HOME", t.TempDir())
		t.Setenv("SSH_AUTH_SOCK", "")
		t.Setenv("USERPROFILE", os.Getenv("HOME"))
		clocktest.Run(t, func(t *testing.T) {
			r := &rig{T: t, mock: &mock{lag: 5 * time.Second, owner: "111"}, plan: plan.Default().Host}
			r.plan.EC2.InstanceType = "g5.xlarge"
			r.plan.EC2.Region = "eu-west-1"
			r.plan.EC2.SSHFrom = plan.List{"203.0.113.7"}
			r.lease = &fleet.Lease{
				Run:           "run",
				ID:            "run-1-1",
				Host:          "box",
				Deadline:      time.Now().Add(time.Hour),
				CollectWithin: time.Minute,
				Dir:           t.TempDir(),
				Stage:         func(string) {},
				Note:          func(text string) { r.notes += text },
			}
			test(r)
		})
	})
}

// host returns a new host each time, as a new process would have.
func (r *rig) host() *host {
	address := func(context.Context) (netip.Addr, error) { return netip.ParseAddr(r.address) }
	return &host{Host: r.plan, connect: r.connect, ownAddress: address, openSSH: func(t ssh.Target) fleet.Machine {
		r.target = t
		return mockMachine{&r.sshErr, &r.touches}
	}}
}

func (r *rig) acquire() fleet.Machine {
	r.Helper()
	m, err := r.host().Acquire(r.Context(), r.lease)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(m.Close)
	return m
}

// release checks that at most maxLaunched instances were ever launched, and that exactly those ids are left.
func (r *rig) release(maxLaunched int, left ...string) {
	r.Helper()
	if err := r.host().Release(r.Context(), r.lease); err != nil {
		r.Fatal(err)
	}
	if n := len(r.all(kindInstance)); n > maxLaunched || !slices.Equal(r.left(), left) {
		r.Fatalf("%d instances were launched, and %q is left after %q", n, r.left(), r.calls)
	}
}

func (r *rig) wantError(err error, phrase string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		r.Errorf("got %v, want %q", err, phrase)
	}
}

func (r *rig) file(text string) string {
	path := filepath.Join(r.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
	return path
}

// steps returns the calls so far, with each series of like ones as one.
func (r *rig) steps() []string { return slices.Compact(slices.Clone(r.calls)) }

// failFrom returns a hook that fails that many calls, from the start of the nth step.
func (r *rig) failFrom(n, times int, err error) hook {
	return func(string, any) error {
		if len(r.steps()) > n && times != 0 {
			times--
			return err
		}
		return nil
	}
}

// untilCrash runs f, which a hook may end with a panic, as a kill would end the process.
func untilCrash(f func()) {
	defer func() { _ = recover() }()
	f()
}

func TestEachCallFailsInTurn(t *testing.T) {
	var steps []string
	onRig(t, "clean", func(r *rig) {
		r.acquire()
		r.release(1)
		steps = r.steps()
	})
	for n, action := range steps {
		name := fmt.Sprint(n, action)
		onRig(t, name+"/throttled", func(r *rig) {
			r.before = r.failFrom(n, 20, refuse("RequestLimitExceeded"))
			r.acquire()
			r.release(1)
		})
		onRig(t, name+"/unanswered", func(r *rig) {
			r.after = r.failFrom(n, 1, errLost)
			r.acquire()
			r.release(1)
		})
		onRig(t, name+"/refused", func(r *rig) {
			r.before = r.failFrom(n, 1, refuse("UnauthorizedOperation"))
			if m, err := r.host().Acquire(r.Context(), r.lease); err == nil {
				m.Close()
			}
			_ = r.host().Release(r.Context(), r.lease)
			r.release(1)
		})
		for _, resume := range []bool{false, true} {
			onRig(t, fmt.Sprint(name, "/crash/resume=", resume), func(r *rig) {
				r.after = func(string, any) error {
					if len(r.steps()) > n {
						panic("the process ends here")
					}
					return nil
				}
				acquired := false
				untilCrash(func() {
					acquired = r.acquire() != nil
					r.release(1)
				})
				r.after = nil
				if resume && !acquired {
					r.acquire()
				}
				r.release(1)
			})
		}
	}
}

func TestLaunch(t *testing.T) {
	onRig(t, "request", func(r *rig) {
		e := &r.plan.EC2
		e.Tags = plan.Object{"team": 7}
		e.InstanceProfile = "arn:p"
		e.Reservation = "cr-1"
		e.EBS.SizeGiB = 250
		e.EBS.IOPS = 16000
		r.acquire()
		in := r.all(kindInstance)[0].launch
		root := in.BlockDeviceMappings[0].Ebs
		other := in.BlockDeviceMappings[1].Ebs
		got := fmt.Sprintln(
			*in.ImageId, in.InstanceInitiatedShutdownBehavior, in.MetadataOptions.HttpTokens,
			*in.IamInstanceProfile.Arn,
			*in.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId,
			*root.VolumeSize, *root.Iops, *root.DeleteOnTermination, *other.DeleteOnTermination,
			r.all(kindGroup)[0].ranges, r.target.Instance.User,
		)
		if want := "ami-0e3 terminate required arn:p cr-1 250 16000 true true [203.0.113.7/32] ubuntu\n"; got != want {
			r.Errorf("got %s want %s", got, want)
		}
		const wantTags = "[Name=inferbench-box expires=2000-01-01T01:00:00Z host=box lease=run-1-1 run=run team=7]"
		for _, made := range r.resources {
			var tags []string
			for _, tag := range made.tags {
				tags = append(tags, strings.TrimPrefix(*tag.Key, plan.TagPrefix)+"="+*tag.Value)
			}
			if fmt.Sprint(tags) != wantTags {
				r.Errorf("the %s has %v", made.kind, tags)
			}
		}
	})
	// full returns a hook under which those zones, each a letter, have no capacity.
	full := func(zones string) hook {
		return func(_ string, in any) error {
			launch, ok := in.(*sdk.RunInstancesInput)
			if ok && strings.Contains(zones, strings.TrimPrefix(*launch.SubnetId, "subnet-")) {
				return refuse("InsufficientInstanceCapacity")
			}
			return nil
		}
	}
	onRig(t, "another zone", func(r *rig) {
		r.before = full("ab")
		r.acquire()
		in := r.all(kindInstance)[0].launch
		if *in.SubnetId != "subnet-c" || *in.ClientToken != "inferbench-run-1-1-2" {
			r.Errorf("in %s with %s", *in.SubnetId, *in.ClientToken)
		}
		r.release(1)
	})
	onRig(t, "a fixed subnet", func(r *rig) {
		r.before = full("a")
		r.plan.EC2.Subnet = "subnet-a"
		_, err := r.host().Acquire(r.Context(), r.lease)
		r.wantError(err, "no capacity for g5.xlarge in a:")
		r.release(0)
	})
	onRig(t, "an interrupt, and an instance that is slow to show", func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		r.after = func(string, any) error {
			if len(r.all(kindInstance)) > 0 {
				r.lag = 3 * time.Minute
				cancel()
			}
			return nil
		}
		_, err := r.host().Acquire(ctx, r.lease)
		r.wantError(err, "canceled")
		r.release(1)
	})
	onRig(t, "it never answers", func(r *rig) {
		r.sshErr = errors.New("no route")
		_, err := r.host().Acquire(r.Context(), r.lease)
		r.wantError(err, "boot_timeout of 15m: no route")
		r.release(1)
	})
	onRig(t, "it is taken away", func(r *rig) {
		m := r.acquire()
		r.sshErr = errLost
		r.all(kindInstance)[0].ended = time.Now()
		_, acquireErr := r.host().Acquire(r.Context(), r.lease)
		execErr := m.Exec(r.Context(), nil, nil, nil)
		if !errors.Is(execErr, fleet.ErrGone) || !errors.Is(acquireErr, fleet.ErrGone) {
			r.Errorf("%v, and %v", execErr, acquireErr)
		}
		r.release(1)
	})
}

func TestRelease(t *testing.T) {
	onRig(t, "a damaged journal", func(r *rig) {
		r.acquire()
		if err := os.WriteFile(filepath.Join(r.lease.Dir, "ec2.json"), []byte("{"), 0o600); err != nil {
			r.Fatal(err)
		}
		r.release(1)
	})
	onRig(t, "only ours", func(r *rig) {
		r.acquire()
		ours := r.all(kindInstance)[0]
		stranger := r.add(kindInstance, "", nil)
		stranger.launch = &sdk.RunInstancesInput{}
		clone := r.add(kindInstance, "", ours.launch.TagSpecifications)
		clone.launch = &sdk.RunInstancesInput{ClientToken: new("the-console's")}
		time.Sleep(r.lag)
		r.release(3, stranger.id, clone.id)
		named := []fleet.Resource{
			{Kind: kindInstance, ID: stranger.id, Where: "eu-west-1"},
			{Kind: kindInstance, ID: clone.id, Where: "eu-west-1"},
		}
		err := cloud{connect: r.connect}.End(r.Context(), named)
		if err != nil || !stranger.ended.IsZero() || !clone.ended.IsZero() {
			r.Errorf("%v, %+v", err, r.resources)
		}
	})
	onRig(t, "kept, then found by its tags", func(r *rig) {
		r.plan.EC2.Keep = true
		r.plan.USDPerHour = 1.5
		r.acquire()
		r.release(1, r.left()...)
		r.wantError(errors.New(r.notes), "$36.00 a day, until you end it with: inferbench fleet reap --run run")
		everywhere := cloud{connect: r.connect}
		found, err := everywhere.List(r.Context())
		wrongTags := func(f fleet.Resource) bool { return !f.Kept || !f.Expires.Equal(r.lease.Deadline) }
		if err != nil || len(found) != 3 || slices.ContainsFunc(found, wrongTags) {
			r.Fatalf("%v, %+v", err, found)
		}
		if err := everywhere.End(r.Context(), found); err != nil || r.left() != nil {
			r.Errorf("%v, %q", err, r.left())
		}
	})
}

func TestCheck(t *testing.T) {
	t.Setenv("HF_TOKEN", "hf_not_a_real_token")
	spoilers := map[string]func(*rig, *plan.EC2){
		"has no image ami-bad":         func(_ *rig, e *plan.EC2) { e.AMI = "ami-bad" },
		"below the image's own 75":     func(_ *rig, e *plan.EC2) { e.EBS.SizeGiB = 8 },
		"cloud-init would ignore it":   func(r *rig, e *plan.EC2) { e.UserData = r.file("echo: hello") },
		"has no security group theirs": func(_ *rig, e *plan.EC2) { e.SecurityGroups = plan.List{"theirs"} },
		"is for arm64": func(r *rig, e *plan.EC2) {
			e.AMIMapping = r.file("eu-west-1: {gpu: ami-a64}")
		},
		"has no gpu image for eu-west-1": func(r *rig, e *plan.EC2) {
			e.AMIMapping = r.file("us-east-1: {gpu: ami-01d}")
		},
		"bytes too long": func(r *rig, e *plan.EC2) {
			e.UserData = r.file("#!/bin/sh\n" + strings.Repeat("x", 15<<10))
		},
		"your Hugging Face token": func(r *rig, e *plan.EC2) {
			e.UserData = r.file("#!/bin/sh\necho hf_not_a_real_token")
		},
		"cannot be a root volume": func(_ *rig, e *plan.EC2) {
			e.EBS.Type = "st1"
			e.EBS.Device = "/dev/sda1"
		},
		"none of your keys": func(r *rig, e *plan.EC2) {
			mine, _ := newKeyPair()
			theirs, _ := newKeyPair()
			pair := r.add(kindKey, "pair", nil)
			pair.public = theirs.public
			r.lag = 0
			e.KeyName = "pair"
			r.plan.SSH.IdentityFile = r.file(mine.private)
			r.after = func(action string, _ any) error {
				if action == "DescribeKeyPairs" {
					pair.ended = time.Now() // it is the user's own, and must not count as a leak
				}
				return nil
			}
		},
		"no region": func(_ *rig, e *plan.EC2) { e.Region = "" },
		"RunInstances: Unauthorized": func(r *rig, _ *plan.EC2) {
			r.before = func(_ string, in any) error {
				if in, ok := in.(*sdk.RunInstancesInput); ok && aws.ToBool(in.DryRun) {
					return refuse("UnauthorizedOperation")
				}
				return nil
			}
		},
	}
	for problem, spoil := range spoilers {
		onRig(t, problem, func(r *rig) {
			spoil(r, &r.plan.EC2)
			_, err := r.host().Check(r.Context())
			r.wantError(err, problem)
			r.release(0)
		})
	}
}
