package telemetry

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

// counting reports how often it was asked, after a delay.
func counting(name string, delay time.Duration) Source {
	calls := 0.0
	return func(ctx context.Context, into map[string]float64) {
		calls++
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		if ctx.Err() == nil {
			into[name] = calls
		}
	}
}

func TestWatch(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		delay                 time.Duration // of source b
		cancel, stop, returns time.Duration // since the start
		want                  []string
	}{
		"prompt": {100 * ms, time.Hour, 1500 * ms, 1600 * ms,
			[]string{"0 map[a:1 b:1]", "1000 map[a:2 b:2]", "1500 map[a:3 b:3]"}},
		"cancelled": {0, 500 * ms, 2500 * ms, 2500 * ms,
			[]string{"0 map[a:1 b:1]", "2500 map[a:2 b:2]"}},
		"slow": {1300 * ms, time.Hour, 1500 * ms, 2800 * ms,
			[]string{"0 map[a:1]", "1000 map[a:2]", "1300 map[b:1]", "1500 map[a:3]", "2800 map[b:2]"}},
		"busy at the stop": {600 * ms, time.Hour, 400 * ms, 1200 * ms,
			[]string{"0 map[a:1]", "400 map[a:2]", "600 map[b:1]", "1200 map[b:2]"}},
		"hung": {time.Hour, time.Hour, 1500 * ms, 3500 * ms,
			[]string{"0 map[a:1]", "1000 map[a:2]", "1500 map[a:3]"}},
	} {
		t.Run(name, func(t *testing.T) {
			clocktest.Run(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), tc.cancel)
				defer cancel()
				var got []string
				start := time.Now()
				sources := []Source{counting("a", 0), counting("b", tc.delay)}
				stop := Watch(ctx, start, time.Second, sources, func(s Sample) {
					got = append(got, fmt.Sprint(s.At/1000, s.Values))
				})
				time.Sleep(time.Until(start.Add(tc.stop)))
				stop()
				stop()
				if took := time.Since(start); took != tc.returns {
					t.Errorf("stop returned at %v, want %v", took, tc.returns)
				}
				time.Sleep(2 * time.Hour)
				if !slices.Equal(got, tc.want) {
					t.Errorf("got %q, want %q", got, tc.want)
				}
			})
		})
	}
}

func TestWatchWithNothingToRead(t *testing.T) {
	emit := func(s Sample) { t.Errorf("got %v", s) }
	stop := Watch(t.Context(), time.Now(), time.Second, []Source{Cards(nil)}, emit)
	stop()
}
