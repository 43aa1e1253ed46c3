package trial

import (
	"math/rand/v2"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/workload"
)

// withCancellations marks the share of a source's requests that are to be cancelled. The choice depends only on the
// seed and on a request's place, so that neither timing nor shards change it.
func withCancellations(source load.Source, l plan.Load, seed uint64) load.Source {
	if l.CancelRate == 0 {
		return source
	}
	return func(index int) (load.Session, error) {
		session, err := source(index)
		return markedSession{session, func(step *workload.Step) {
			ofSession := rand.NewPCG(^seed, uint64(index)).Uint64()
			if rand.New(rand.NewPCG(ofSession, uint64(step.ID))).Float64() < l.CancelRate {
				step.CancelAfter = max(l.CancelAfter, time.Nanosecond)
			}
		}}, err
	}
}
