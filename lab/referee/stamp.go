//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"io"
	"syscall"
	"time"
)

// askForStamps sets SO_TIMESTAMPNS on a listener, whose connections inherit it.
func askForStamps(_, _ string, raw syscall.RawConn) error {
	var refused error
	err := raw.Control(func(fd uintptr) {
		refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS, 1)
	})
	return cmp.Or(err, refused)
}

// A stampedReader notes when the kernel received the first bytes read since arrived was cleared.
// Our own clock would leave out the time that a request waited for a busy referee.
type stampedReader struct {
	raw     syscall.RawConn
	arrived time.Time
	latest  time.Time // of any read
}

func (r *stampedReader) Read(p []byte) (int, error) {
	var control [32]byte // a cmsghdr and a timespec, on a 64-bit machine
	var n, used int
	var err error
	waitErr := r.raw.Read(func(fd uintptr) bool {
		n, used, _, _, err = syscall.Recvmsg(int(fd), p, control[:], 0)
		return err != syscall.EAGAIN
	})
	if waitErr != nil || err != nil || n == 0 {
		return 0, cmp.Or(waitErr, err, io.EOF)
	}
	r.latest = time.Now()
	if used == len(control) {
		seconds := binary.NativeEndian.Uint64(control[16:])
		nanoseconds := binary.NativeEndian.Uint64(control[24:])
		r.latest = time.Unix(int64(seconds), int64(nanoseconds))
	}
	r.arrived = cmp.Or(r.arrived, r.latest)
	return n, nil
}
