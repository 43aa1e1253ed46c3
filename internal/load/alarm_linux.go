package load

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A kernelAlarm sleeps on a timerfd. The runtime's timers wake on whole
// milliseconds, which would bunch arrivals at high rates.
type kernelAlarm struct {
	ctx    context.Context
	fd     int
	file   *os.File
	unhook func() bool
}

func systemAlarm(ctx context.Context) (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("create a timer: %w", err)
	}
	a := &kernelAlarm{ctx: ctx, fd: fd, file: os.NewFile(uintptr(fd), "alarm")}
	a.unhook = context.AfterFunc(ctx, func() { _ = a.file.SetReadDeadline(time.Now()) })
	return a, nil
}

func (a *kernelAlarm) until(t time.Time) bool {
	wait := time.Until(t)
	if wait > 0 {
		var expirations [8]byte
		// Setting a valid timer cannot fail, and the read fails only when the context ends.
		_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
		_, _ = a.file.Read(expirations[:])
	}
	return a.ctx.Err() == nil
}

func (a *kernelAlarm) close() {
	a.unhook()
	a.file.Close()
}
