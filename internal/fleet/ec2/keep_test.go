package ec2

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestKeeping(t *testing.T) {
	onRig(t, "one that never began work is ended", func(r *rig) {
		r.plan.EC2.Keep = true
		r.lease.Unused = true
		r.acquire()
		r.release(1)
		r.wantError(errors.New(r.notes), "is not kept, since it never began its work")
	})
	onRig(t, "for a stated time", func(r *rig) {
		r.plan.EC2.Keep = true
		r.plan.EC2.KeepFor = 4 * time.Hour
		r.acquire()
		r.release(1, r.left()...)
		r.wantError(errors.New(r.notes), "until 4h after its work")
		if r.all(kindInstance)[0].launch.InstanceInitiatedShutdownBehavior != types.ShutdownBehaviorTerminate {
			r.Error("its watchdog would only stop it")
		}
		found, err := cloud{connect: r.connect}.List(r.Context())
		if err != nil || len(found) != 3 {
			r.Fatal(found, err)
		}
		end := r.lease.Deadline.Add(4 * time.Hour)
		for _, item := range found {
			if item.Due(nil, end.Add(-time.Minute)) || !item.Due(nil, end.Add(time.Minute)) {
				r.Errorf("%+v is not reaped once its time is up", item)
			}
		}
	})
}

func TestMarkets(t *testing.T) {
	onRig(t, "a spot instance is found without our token", func(r *rig) {
		r.plan.EC2.Spot = true
		r.acquire()
		r.reap()
	})
	onRig(t, "a Capacity Block is recognised", func(r *rig) {
		r.plan.EC2.Reservation = capacityBlock
		r.acquire()
	})
	onRig(t, "or named, where it may not be looked up", func(r *rig) {
		r.plan.EC2.Reservation = capacityBlock
		r.before = func(action string, _ any) error {
			if action == "DescribeCapacityReservations" {
				return refuse("UnauthorizedOperation")
			}
			return nil
		}
		_, err := r.host().Acquire(r.Context(), r.lease)
		r.wantError(err, "InvalidParameterValue")
		r.plan.EC2.CapacityBlock = true
		r.acquire()
	})
	onRig(t, "an ordinary reservation has no market", func(r *rig) {
		r.plan.EC2.Reservation = "cr-1"
		r.acquire()
	})
}

func TestAnInstanceIsToldThatItIsWanted(t *testing.T) {
	onRig(t, "until it is closed", func(r *rig) {
		m := r.acquire()
		time.Sleep(10*time.Minute + time.Second)
		m.Close()
		time.Sleep(time.Hour)
		if touches := r.touches.Load(); touches != 10 {
			r.Errorf("its flag was touched %d times", touches)
		}
	})
}
