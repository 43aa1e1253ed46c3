package load

import "context"

// The tests run on a fake clock, which moves only the runtime's timers.
func init() {
	newAlarm = func(ctx context.Context) (alarm, error) { return timerAlarm{ctx}, nil }
}

// Sleep waits for a time, or for a context to end.
var Sleep = sleep
