// Package clocktest runs tests on a fake clock.
package clocktest

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// running lets one test at a time change the number of threads.
var running sync.Mutex

// Run is synctest.Test on one thread. All timers of a fake clock share one state in the race detector, which
// crashes if two threads fire them at once (https://go.dev/issue/78156).
func Run(t *testing.T, test func(*testing.T)) {
	t.Helper()
	running.Lock()
	defer running.Unlock()
	threads := runtime.GOMAXPROCS(1)
	defer runtime.GOMAXPROCS(threads)
	synctest.Test(t, test)
}
