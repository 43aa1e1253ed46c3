//go:build lab

package labtest

import "sync"

// A Fault is a failure to inject into one step: an API call, or a command over SSH.
type Fault int

// The faults.
const (
	None   Fault = iota
	Refuse       // the step is answered with an error
	Cut          // the connection drops
)

// A Hook chooses a step's fault. It is called before each step, and again once that is done but not yet answered.
type Hook func(step string, done bool) Fault

// A faultInjector is embedded in a server whose steps can be made to fail.
type faultInjector struct {
	hookMu sync.Mutex
	hook   Hook
}

// OnStep sets the hook. It is never called twice at once.
func (f *faultInjector) OnStep(hook Hook) {
	f.hookMu.Lock()
	defer f.hookMu.Unlock()
	f.hook = hook
}

func (f *faultInjector) step(name string, done bool) Fault {
	f.hookMu.Lock()
	defer f.hookMu.Unlock()
	if f.hook == nil {
		return None
	}
	return f.hook(name, done)
}
