package trial

import (
	"os"
	"runtime/debug"
)

const (
	// From manyStreams on, most of the client's memory is their stacks and buffers, which last as long as the load.
	manyStreams = 512
	// tightGCPercent lets garbage add half to that, where Go's default lets it double.
	tightGCPercent = 50
)

// collectSooner keeps garbage from doubling the memory of many streams, until restore is called.
// It leaves a user's GOGC alone.
func collectSooner(streams int) (restore func()) {
	if streams < manyStreams || os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(tightGCPercent)
	return func() { debug.SetGCPercent(before) }
}
