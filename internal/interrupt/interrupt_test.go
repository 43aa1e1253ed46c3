package interrupt

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

func TestOnlyADeliberateSecondCtrlCQuits(t *testing.T) {
	for name, c := range map[string]struct {
		first, second os.Signal
		gap           time.Duration
		quits         bool
	}{
		"a closed terminal":       {syscall.SIGHUP, syscall.SIGHUP, 0, false},
		"timeout":                 {syscall.SIGTERM, syscall.SIGTERM, 0, false},
		"timeout -s INT":          {os.Interrupt, os.Interrupt, time.Millisecond, false},
		"a cancelled CI job":      {os.Interrupt, syscall.SIGTERM, 8 * time.Second, false},
		"Ctrl-C, then a hang-up":  {os.Interrupt, syscall.SIGHUP, time.Minute, false},
		"a first Ctrl-C, if late": {syscall.SIGTERM, os.Interrupt, time.Minute, false},
		"Ctrl-C, and again":       {os.Interrupt, os.Interrupt, 2 * time.Second, true},
	} {
		clocktest.Run(t, func(t *testing.T) {
			signals := make(chan os.Signal)
			defer close(signals)
			said := make(chan string, 8)
			quits := make(chan bool, 8)
			ctx := watch(signals, func(text string) { said <- text }, func() { quits <- true })
			Leaves(ctx, "a machine")
			Leaves(ctx, "a model")()

			signals <- c.first
			time.Sleep(c.gap)
			signals <- c.second
			time.Sleep(time.Minute)
			if ctx.Err() == nil || (len(quits) > 0) != c.quits {
				t.Errorf("%s: %v, and quit %d times", name, ctx.Err(), len(quits))
			}
			var last string
			for len(said) > 0 {
				last = <-said
			}
			if strings.HasSuffix(last, ":\n- a machine") != c.quits {
				t.Errorf("%s: it said %q", name, last)
			}
		})
	}
}
