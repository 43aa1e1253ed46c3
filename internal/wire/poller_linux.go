package wire

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A read waits in a socket's backlog for flushPerSocket times the number of sockets, within these bounds.
	// Thousands of streams are slow ones, whose readers would otherwise be woken for every token.
	flushPerSocket = 100 * time.Microsecond
	soonestFlush   = 250 * time.Millisecond
	latestFlush    = 750 * time.Millisecond
	// A flush sleeps for flushPause after each flushGroup sockets.
	flushGroup = 32
	flushPause = 500 * time.Microsecond
	// overdueAfter is how long after a poller's last poll the readers of its sockets make the next one for it.
	overdueAfter = 2 * time.Millisecond
)

// A poller tells its sockets of their events.
type poller struct {
	epoll    int
	started  time.Time
	lastPoll atomic.Int64 // when the latest poll ended, in nanoseconds since started

	mu       sync.Mutex
	events   [256]unix.EpollEvent
	batching batchPolicy
	sockets  map[int32]*kernelSocket
	flushDue bool // a timer is set to call flush
}

// The pollers start on first use and last as long as the process.
var pollers struct {
	sync.Mutex
	all  [8]*poller
	turn int
}

// watch hands s to the poller whose turn it is. There is one poller for every two cores.
func watch(s *kernelSocket) error {
	pollers.Lock()
	defer pollers.Unlock()
	count := min(len(pollers.all), (runtime.GOMAXPROCS(0)+1)/2)
	pollers.turn = (pollers.turn + 1) % count
	if pollers.all[pollers.turn] == nil {
		p, err := startPoller()
		if err != nil {
			return err
		}
		pollers.all[pollers.turn] = p
	}
	return pollers.all[pollers.turn].add(s)
}

func (p *poller) add(s *kernelSocket) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(s.fd)}
	if err := unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, s.fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	s.poller = p
	p.sockets[event.Fd] = s
	return nil
}

// forget stops watching s, and reports false if that was done before.
func (p *poller) forget(s *kernelSocket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets[int32(s.fd)] != s {
		return false
	}
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, s.fd, nil) // cannot fail for a watched descriptor
	delete(p.sockets, int32(s.fd))
	return true
}

func startPoller() (*poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(epoll, true)
	}
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &poller{epoll: epoll, started: time.Now(), sockets: map[int32]*kernelSocket{}}
	go p.run()
	return p, nil
}

// run polls for ever: at each event, or at intervals while batching is on.
func (p *poller) run() {
	for {
		if !p.batching.on.Load() {
			p.await()
		}
		runtime.Gosched() // The readers that were woken go first.
		// A raw sleep keeps its thread. Handing the thread over would cost the wake-up that batching is to save.
		interval := unix.NsecToTimespec(int64(batchInterval))
		_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&interval)), 0, 0)
		p.poll()
	}
}

// await passes each event on as it comes, until it is time to batch. It returns at once if no descriptor is free.
//
// An epoll descriptor is readable while it has events, and waiting for that through the runtime holds no
// thread. It is a copy that the runtime watches, so that closing it stops the events from waking anything.
func (p *poller) await() {
	fd, err := unix.FcntlInt(uintptr(p.epoll), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), "epoll")
	defer file.Close()
	raw, err := file.SyscallConn()
	if err != nil {
		return
	}
	// If this fails, run polls at intervals instead.
	_ = raw.Read(func(uintptr) bool {
		p.poll()
		return p.batching.on.Load()
	})
}

// poll passes on all the events that are waiting.
func (p *poller) poll() {
	for p.pollOnce() {
	}
	p.lastPoll.Store(int64(time.Since(p.started)))
}

// catchUp polls on behalf of a poller that is overdue. Goroutines have no priorities, so on a busy core the poller
// waits behind every reader that it woke, and a token that is still unread when the next arrives loses its stamp.
// The caller must hold no socket's lock.
func (p *poller) catchUp() {
	last := p.lastPoll.Load()
	now := int64(time.Since(p.started))
	if now-last > int64(overdueAfter) && p.lastPoll.CompareAndSwap(last, now) {
		p.poll()
	}
}

// pollOnce passes on as many waiting events as one call returns, and reports whether there may be more.
func (p *poller) pollOnce() bool {
	// The lock spans the call, so that no event reaches a later owner of its descriptor.
	p.mu.Lock()
	defer p.mu.Unlock()
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT,
		uintptr(p.epoll), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 {
		return true // only a signal can fail this call
	}
	if len(p.sockets) >= batchSockets || p.batching.on.Load() {
		p.batching.count(int(n), len(p.sockets), time.Now())
	}
	for _, event := range p.events[:n] {
		ended := event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
		backlogged := p.sockets[event.Fd].notify(ended)
		if backlogged && !p.flushDue {
			p.flushDue = true
			wait := flushPerSocket * time.Duration(len(p.sockets))
			time.AfterFunc(min(max(wait, soonestFlush), latestFlush), p.flush)
		}
	}
	return int(n) == len(p.events)
}

// flush wakes the readers that have a backlog. It spreads them out, so that their work does not hold up the
// next reads.
func (p *poller) flush() {
	p.mu.Lock()
	sockets := make([]*kernelSocket, 0, len(p.sockets))
	for _, s := range p.sockets {
		sockets = append(sockets, s)
	}
	p.flushDue = false
	p.mu.Unlock()
	for i, s := range sockets {
		s.flush()
		if (i+1)%flushGroup == 0 {
			time.Sleep(flushPause)
		}
	}
}
