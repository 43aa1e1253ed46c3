package sim

import (
	"errors"
	"fmt"
	"time"
)

// Config describes the simulated engine. Start from Default.
type Config struct {
	Model       string // the one model served
	MaxBatch    int    // requests served at once
	MaxQueue    int    // requests that may wait beyond MaxBatch; 0 is no limit
	Context     int    // prompt plus output tokens in one request
	CacheTokens int    // size of the prefix cache; 0 turns it off

	Step            time.Duration // fixed cost of a step
	StepPerSequence time.Duration // added for each request in the batch
	PrefillPerToken time.Duration // added for each uncached prompt token in the step

	APIKey string // bearer token that /v1 routes require, if set
}

// Default returns an engine that takes 5 ms a token alone and 12 ms at a full
// batch, so that a sweep of a few seconds shows it saturate.
func Default() Config {
	return Config{
		Model:           "sim",
		MaxBatch:        32,
		Context:         32768,
		CacheTokens:     1 << 18,
		Step:            4800 * time.Microsecond,
		StepPerSequence: 225 * time.Microsecond,
		PrefillPerToken: 40 * time.Microsecond,
	}
}

// Validate reports every setting that is out of range.
func (c Config) Validate() error {
	var errs []error
	if c.Model == "" {
		errs = append(errs, errors.New("model must have a name"))
	}
	errs = append(errs,
		atLeast("max batch", c.MaxBatch, 1),
		atLeast("max queue", c.MaxQueue, 0),
		atLeast("context", c.Context, 2), // one token in, one out
		atLeast("cache tokens", c.CacheTokens, 0),
		atLeast("step", c.Step, 0),
		atLeast("step per sequence", c.StepPerSequence, 0),
		atLeast("prefill per token", c.PrefillPerToken, 0),
	)
	return errors.Join(errs...)
}

func atLeast[T int | time.Duration](name string, value, least T) error {
	if value < least {
		return fmt.Errorf("%s must be at least %v, not %v", name, least, value)
	}
	return nil
}
