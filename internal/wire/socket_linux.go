package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// minRead is the least that a system call asks for, so that all the events of a burst come with one stamp,
	// and are known to share it.
	minRead = 4 << 10
	// fullBacklog is the size at which the poller stops reading, and wakes the reader.
	fullBacklog = 4 << 10
	// maxSend keeps one write from holding up the poller.
	maxSend = 256 << 10
)

// A kernelSocket reads with recvmsg, which says when the kernel received the bytes.
//
// It waits on our poller instead of the runtime's, for two savings. No read is
// made that would find nothing, which is every second system call of a net.Conn.
// And in the middle of a stream the poller reads by itself, into a backlog that
// keeps each read's stamp: waking a goroutine whose memory has gone cold costs
// nearly as much as the read, and so it is done once for many tokens.
type kernelSocket struct {
	mu           sync.Mutex
	fd           int
	drained      bool // nothing has arrived since a read emptied the socket
	ended        bool // the peer closed or reset, so no further event may come
	closed       bool
	gatherEnd    []byte // the poller may gather reads until one ends in this; nil if it may not
	backlog      []byte
	reads        []gatheredRead
	lastReceived Stamp // of the latest system call

	changed       sync.Cond
	lastRead      Stamp // of the bytes that Read last returned
	offset        int   // how much of backlog Read has returned
	nextRead      int   // the first of reads that it has not returned in full
	poller        *poller
	local, remote net.Addr
}

// A gatheredRead is one read that was made into the backlog.
type gatheredRead struct {
	Stamp
	end int // in the backlog
}

// newSocket takes conn over, and falls back on the plain clock where the kernel refuses stamps.
func newSocket(conn *net.TCPConn) (socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var refused, dupErr error
	err = raw.Control(func(original uintptr) {
		refused = unix.SetsockoptInt(int(original), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		if refused == nil {
			fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	if refused != nil {
		return &plainSocket{Conn: conn}, nil
	}
	// Closing the original takes the socket out of the runtime's poller.
	defer conn.Close()
	if err := errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	s := &kernelSocket{
		fd:           fd,
		local:        conn.LocalAddr(),
		remote:       conn.RemoteAddr(),
		drained:      true,
		lastReceived: Stamp{At: time.Now()},
	}
	s.changed.L = &s.mu
	if err := watch(s); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return s, nil
}

func (s *kernelSocket) Read(p []byte) (int, error) {
	s.poller.catchUp()
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(p) > 0 {
		switch {
		case s.nextRead < len(s.reads):
			return s.replay(p), nil
		case s.closed:
			return 0, net.ErrClosed
		case s.drained && !s.ended:
			s.changed.Wait()
			continue
		}
		if len(p) < minRead {
			if _, err := s.readAhead(); err != nil {
				return 0, err
			}
			continue
		}
		n, err := s.receive(p)
		if n > 0 {
			s.lastRead = s.lastReceived
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, nil
}

// readBuffers are shared, so that a socket holds only as much memory as it has had unread bytes.
var readBuffers = sync.Pool{New: func() any { return new([minRead]byte) }}

// readAhead makes one read into the backlog, and returns its size. The caller holds the lock.
func (s *kernelSocket) readAhead() (int, error) {
	buffer := readBuffers.Get().(*[minRead]byte)
	defer readBuffers.Put(buffer)
	n, err := s.receive(buffer[:])
	if n > 0 {
		s.backlog = append(s.backlog, buffer[:n]...)
		s.reads = append(s.reads, gatheredRead{Stamp: s.lastReceived, end: len(s.backlog)})
	}
	return n, err
}

// replay hands out the backlog's next read, as if it were made now.
func (s *kernelSocket) replay(p []byte) int {
	read := s.reads[s.nextRead]
	n := copy(p, s.backlog[s.offset:read.end])
	s.lastRead = read.Stamp
	s.offset += n
	if s.offset == read.end {
		s.nextRead++
	}
	if s.nextRead == len(s.reads) {
		s.backlog = s.backlog[:0]
		s.reads = s.reads[:0]
		s.offset = 0
		s.nextRead = 0
	}
	return n
}

// receive makes one read that does not wait, and stamps it. With nothing to read yet, it returns 0 and no error.
// The caller holds the lock.
func (s *kernelSocket) receive(p []byte) (int, error) {
	var control struct {
		unix.Cmsghdr
		time unix.Timespec
	}
	buffer := unix.Iovec{Base: &p[0]}
	buffer.SetLen(len(p))
	header := unix.Msghdr{Iov: &buffer, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	header.SetControllen(int(unsafe.Sizeof(control)))
	// The call cannot block, so the scheduler need not hear of it.
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&header)), unix.MSG_DONTWAIT)
	s.drained = errno != 0 || int(n) < len(p)
	switch {
	case errno == unix.EAGAIN:
		return 0, nil
	case errno != 0:
		return 0, os.NewSyscallError("read", errno)
	case n == 0:
		return 0, io.EOF
	}
	var arrived time.Time
	if control.Type == unix.SCM_TIMESTAMPNS {
		arrived = time.Unix(control.time.Unix())
	}
	s.lastReceived = s.lastReceived.next(arrived, time.Now())
	return int(n), nil
}

// next returns the stamp of a read made at now. The kernel gives the arrival in wall-clock time, so only its
// distance from now is used, and the result stays on the monotonic clock. A step of the wall clock then matters
// only if it falls between the arrival and the read. If it makes the arrival impossible, now is used instead.
func (s Stamp) next(arrived, now time.Time) Stamp {
	const reordering = 500 * time.Millisecond // retransmission can deliver an older packet last
	lag := time.Duration(now.UnixNano() - arrived.UnixNano())
	impossible := lag < 0 || lag > now.Sub(s.At)+reordering
	if arrived.IsZero() || impossible {
		return Stamp{At: now, Read: s.Read + 1}
	}
	at := now.Add(-lag)
	if at.Before(s.At) {
		at = s.At
	}
	return Stamp{At: at, Lag: lag, Kernel: true, Read: s.Read + 1}
}

// notify takes an event from the poller. It reports whether it left a read in the backlog, with the reader asleep.
func (s *kernelSocket) notify(ended bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drained = false
	s.ended = s.ended || ended
	if s.gather() {
		return true
	}
	s.changed.Signal()
	return false
}

// gather reads into the backlog, if that is allowed and there is room. It reports whether the reader can sleep on.
func (s *kernelSocket) gather() bool {
	if s.gatherEnd == nil || s.ended || len(s.backlog) >= fullBacklog {
		return false
	}
	n, _ := s.readAhead() // With nothing read, the reader is woken, and makes its own read.
	if n == 0 {
		return false
	}
	full := len(s.backlog) >= fullBacklog
	// A very short read may complete an end whose first bytes the reader already has.
	mayBeEnd := n <= len(s.gatherEnd) || bytes.HasSuffix(s.backlog, s.gatherEnd)
	return !full && !mayBeEnd
}

// flush wakes the reader if a backlog waits for it.
func (s *kernelSocket) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.reads) > 0 {
		s.changed.Signal()
	}
}

func (s *kernelSocket) gatherUntil(end []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gatherEnd = end
}

func (s *kernelSocket) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		n, err := s.send(p[sent:min(len(p), sent+maxSend)])
		sent += n
		if err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (s *kernelSocket) send(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO,
			uintptr(s.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)),
			unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
		switch errno {
		case 0:
			return int(n), nil
		case unix.EAGAIN:
			s.changed.Wait()
		default:
			return 0, os.NewSyscallError("write", errno)
		}
	}
	return 0, net.ErrClosed
}

func (s *kernelSocket) Close() error {
	if !s.poller.forget(s) {
		return net.ErrClosed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.changed.Signal()
	return unix.Close(s.fd)
}

func (s *kernelSocket) hungUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ended
}

func (s *kernelSocket) stamp() Stamp         { return s.lastRead }
func (s *kernelSocket) LocalAddr() net.Addr  { return s.local }
func (s *kernelSocket) RemoteAddr() net.Addr { return s.remote }

// Deadlines exist only for crypto/tls, which wants a net.Conn: we time out by closing.
func (s *kernelSocket) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (s *kernelSocket) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (s *kernelSocket) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
