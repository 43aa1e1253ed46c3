package telemetry

import (
	"context"
	"math"
	"slices"
	"sync"
)

// The times that a server logs, one for each request or batch.
const (
	QueueMS      = "queue_ms"
	HandlerMS    = "handler_ms"
	PredictionMS = "prediction_ms"
)

// Events gathers logged times. Their figures come from every value, and not from the samples. The zero value is ready.
type Events struct {
	mu      sync.Mutex
	values  map[string][]float64
	sampled map[string]int // how many of each figure's values Source has read
}

// Add takes one value of a figure.
func (e *Events) Add(name string, value float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.values == nil {
		e.values = map[string][]float64{}
		e.sampled = map[string]int{}
	}
	e.values[name] = append(e.values[name], value)
}

// Source reads each figure's mean since the last call, once catchUp has added what is new.
func (e *Events) Source(catchUp func()) Source {
	return func(_ context.Context, into map[string]float64) {
		catchUp()
		e.mu.Lock()
		defer e.mu.Unlock()
		for name, values := range e.values {
			if fresh := values[e.sampled[name]:]; len(fresh) > 0 {
				into[name] = mean(fresh)
				e.sampled[name] = len(values)
			}
		}
	}
}

// AddTo returns the summary with the events' figures in it.
func (e *Events) AddTo(summary Summary) Summary {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, values := range e.values {
		if summary == nil {
			summary = Summary{}
		}
		sorted := slices.Sorted(slices.Values(values))
		peak := sorted[len(sorted)-1]
		summary[name] = Stat{
			Mean:  new(min(mean(values), peak)), // rounding must not lift it above the maximum
			Max:   &peak,
			P50:   percentile(sorted, 50),
			P90:   percentile(sorted, 90),
			P99:   percentile(sorted, 99),
			Count: len(values),
		}
	}
	return summary
}

func mean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// percentile interpolates between ranks, as those of the client's latencies do.
func percentile(sorted []float64, p float64) *float64 {
	rank, part := math.Modf(p * float64(len(sorted)-1) / 100)
	low := sorted[int(rank)]
	high := sorted[min(int(rank)+1, len(sorted)-1)]
	return new(low + (high-low)*part)
}
