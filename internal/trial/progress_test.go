package trial

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/telemetry"
)

func TestAFrozenServersLastReadingsAreNotShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgress(Trial{Cell: plan.Default()}, 0, nil)
		p.sample(telemetry.Sample{Values: map[string]float64{telemetry.Queued: 5}})
		time.Sleep(staleAfter)
		if _, shown := p.Status().Server[telemetry.Queued]; !shown {
			t.Error("a recent reading is gone")
		}
		time.Sleep(time.Second)
		fresh := map[string]float64{telemetry.Running: 3}
		p.sample(telemetry.Sample{Values: fresh})
		if got := p.Status().Server; !maps.Equal(got, fresh) {
			t.Errorf("got %v, want %v", got, fresh)
		}
	})
}
