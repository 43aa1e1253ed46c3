// Package wire speaks HTTP/1.1 over connections that know when their bytes
// arrived, and cuts response bodies into frames. It knows no protocol's fields.
package wire

import (
	"net"
	"time"
)

// A Stamp says when the bytes of one read reached this machine.
type Stamp struct {
	At     time.Time
	Lag    time.Duration // from At until the read; known only for kernel stamps
	Kernel bool
	Read   uint64 // numbers the reads of a connection: frames with equal numbers share a stamp
}

// A socket is a TCP connection that stamps its reads. One goroutine reads and
// writes it; any may close it.
type socket interface {
	net.Conn
	stamp() Stamp
	// hungUp reports whether the peer is known to have closed its side.
	hungUp() bool
	// gatherUntil lets the socket collect several reads before it wakes the reader, unless one finishes with end.
	// Each keeps its own stamp. A nil end turns that off.
	gatherUntil(end []byte)
}

// A plainSocket takes the clock right after each read.
type plainSocket struct {
	net.Conn
	last Stamp
}

func (s *plainSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.last = Stamp{At: time.Now(), Read: s.last.Read + 1}
	}
	return n, err
}

func (s *plainSocket) stamp() Stamp       { return s.last }
func (s *plainSocket) hungUp() bool       { return false }
func (s *plainSocket) gatherUntil([]byte) {}
