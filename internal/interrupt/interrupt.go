// Package interrupt turns signals into the end of a context, and lets nothing but a deliberate second Ctrl-C
// cut short the clean-up that follows.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// echoTime is how long after a Ctrl-C another is taken for the same one. GNU timeout signals a process and then
// its group, and a wrapper such as 'go run' or sudo may pass on a signal that the terminal has delivered already.
const echoTime = time.Second

// ExitCode is that of a process that was interrupted.
const ExitCode = 130

// Watch returns a context that ends at the first signal. Say tells the user something.
func Watch(say func(string)) context.Context {
	kinds := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		kinds = append(kinds, syscall.SIGHUP)
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, kinds...)
	return watch(signals, say, func() { os.Exit(ExitCode) })
}

func watch(signals <-chan os.Signal, say func(string), quit func()) context.Context {
	left := new(leftovers)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), leftoversKey{}, left))
	go func() {
		var first time.Time // of the first Ctrl-C
		for s := range signals {
			cancel()
			switch {
			case s != os.Interrupt:
			case first.IsZero():
				first = time.Now()
				time.AfterFunc(echoTime, func() { say("Cleaning up. Ctrl-C again quits at once, without that.") })
			case time.Since(first) >= echoTime:
				time.AfterFunc(time.Second, quit) // in case nobody reads what we say
				say(left.String())
				quit()
			}
		}
	}()
	return ctx
}

type leftoversKey struct{}

// leftovers are what the process would leave behind if it quit now.
type leftovers struct {
	mu    sync.Mutex
	texts []string
}

// Leaves notes what a second Ctrl-C would leave behind, and how to deal with that, until cleared is called.
func Leaves(ctx context.Context, text string) (cleared func()) {
	left, watched := ctx.Value(leftoversKey{}).(*leftovers)
	if !watched {
		return func() {}
	}
	left.mu.Lock()
	defer left.mu.Unlock()
	left.texts = append(left.texts, text)
	return sync.OnceFunc(func() {
		left.mu.Lock()
		defer left.mu.Unlock()
		i := slices.Index(left.texts, text)
		left.texts = slices.Delete(left.texts, i, i+1)
	})
}

func (l *leftovers) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.texts) == 0 {
		return "Quit at a second Ctrl-C. Nothing is left running."
	}
	return "Quit at a second Ctrl-C, without cleaning up:\n- " + strings.Join(l.texts, "\n- ")
}
