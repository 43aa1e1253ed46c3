//go:build !linux && !darwin

package server

import "errors"

const supported = false

type guard struct {
	end   exitReport
	ended chan struct{}
}

func startGuard(job, string) (*guard, error) { return nil, errors.ErrUnsupported }

func (*guard) release() error { return nil }

// Watchdog returns at once, since no server is started on this system.
func Watchdog() {}
