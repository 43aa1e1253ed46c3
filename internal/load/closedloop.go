package load

import (
	"context"
	"sync"
	"time"
)

// closedLoop starts a worker for each slot, which sends its next request as soon as the last has ended.
func (r *runner) closedLoop(ctx context.Context) {
	pauses := r.Pause != nil
	r.tickets.warmupOnly = pauses

	var warming sync.WaitGroup
	warming.Add(r.Concurrency)
	measuring := make(chan struct{})
	for range r.Concurrency {
		r.workers.Go(func() {
			w := r.newWorker(ctx)
			defer w.close()
			w.keepBusy()
			if pauses {
				warming.Done()
				<-measuring
				w.keepBusy()
			}
		})
	}
	if pauses {
		warming.Wait()
		r.pause()
		r.tickets.beginMeasured(time.Since(r.start))
		close(measuring)
	}
}

// keepBusy serves one session after another, while there are tickets.
func (w *worker) keepBusy() {
	free := time.Now()
	for {
		t, ok := w.tickets.at(time.Since(w.start))
		if !ok {
			return
		}
		t.due = free.Sub(w.start)
		free = w.backOff(w.serve(t))
	}
}
