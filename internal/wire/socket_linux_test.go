package wire

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// pause separates the moments that a test tells apart. A busy machine only lengthens it.
const pause = 20 * time.Millisecond

func pair(t *testing.T) (near *net.TCPConn, far net.Conn) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near = must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	far = must(listener.Accept())
	t.Cleanup(func() {
		near.Close()
		far.Close()
	})
	return near, far
}

// warmStamps waits for the kernel to turn stamps on, and keeps them on for the test.
// It uses none of our code, so that a fault there cannot turn into a skip.
func warmStamps(t *testing.T) {
	near, far := pair(t)
	file := must(near.File())
	t.Cleanup(func() { file.Close() })
	fd := int(file.Fd())
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) == nil {
		for range 1000 {
			fmt.Fprint(far, "x")
			time.Sleep(5 * time.Millisecond)
			_, controlSize, _, _, _ := unix.Recvmsg(fd, make([]byte, 64), make([]byte, 64), unix.MSG_DONTWAIT)
			if controlSize > 0 {
				return
			}
		}
	}
	t.Skip("this kernel does not stamp TCP reads")
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > hang {
			t.Fatal("still waiting for " + what)
		}
	}
}

func TestLateReaderGetsTheTimeOfArrival(t *testing.T) {
	warmStamps(t)
	eachScheme(t, func(t *testing.T, scheme string) {
		next := make(chan struct{})
		written := make(chan struct{})
		defer close(next)
		c := clientOf(t, scheme, func(w http.ResponseWriter, _ *http.Request) {
			send(w, "")
			for range next {
				time.Sleep(pause)
				send(w, "data: a\n\n")
				written <- struct{}{}
			}
		})
		x := must(c.Post())
		defer x.Finish(false)
		var f Frames
		f.Reset(x, SSE)
		for range 2 {
			asked := time.Now()
			previous := x.Stamp()
			next <- struct{}{}
			<-written
			time.Sleep(2 * pause)
			late := time.Now()
			must(f.Next())
			s := x.Stamp()
			if !s.Kernel || s.At.Before(asked) || late.Sub(s.At) < pause || s.Read <= previous.Read {
				t.Errorf("asked at %v and read from %v, but stamped %+v", asked, late, s)
			}
		}
	})
}

func TestBacklogKeepsEachStampAndEveryByte(t *testing.T) {
	warmStamps(t)
	near, far := pair(t)
	s := must(newSocket(near)).(*kernelSocket)
	defer s.Close()
	watchdog := time.AfterFunc(hang, func() { s.Close() })
	defer watchdog.Stop()
	s.gatherUntil(chunkedEnd)
	const reads, size = 3, 100
	data := make([]byte, 5*fullBacklog)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	marks := []time.Time{time.Now()}
	for i := range reads {
		time.Sleep(pause)
		must(far.Write(data[i*size:][:size]))
		waitFor(t, "the poller's read", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return len(s.reads) > i
		})
		marks = append(marks, time.Now())
	}
	must(far.Write(data[reads*size:]))
	waitFor(t, "a full backlog", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.backlog) >= fullBacklog
	})
	far.Close()

	var got []byte
	for i := range reads {
		// A read taken in two parts keeps its stamp, and never runs into the next.
		for _, room := range []int{size / 2, 2 * size} {
			p := make([]byte, room)
			n := must(s.Read(p))
			got = append(got, p[:n]...)
			stamp := s.stamp()
			wrongTime := stamp.At.Before(marks[i]) || stamp.At.After(marks[i+1])
			if n != size/2 || !stamp.Kernel || stamp.Read != uint64(i+1) || wrongTime {
				t.Errorf("read %d, between %v and %v: %d bytes stamped %+v", i, marks[i], marks[i+1], n, stamp)
			}
		}
	}
	got = append(got, must(io.ReadAll(s))...)
	if !bytes.Equal(got, data) {
		t.Errorf("the %d bytes read differ from the %d sent", len(got), len(data))
	}
}

func TestReadersPollForAnOverduePoller(t *testing.T) {
	// Its own goroutine never runs, as on a core that is full of readers.
	p := &poller{
		epoll:   must(unix.EpollCreate1(unix.EPOLL_CLOEXEC)),
		started: time.Now().Add(-time.Second),
		sockets: map[int32]*kernelSocket{},
	}
	defer unix.Close(p.epoll)
	var sockets [2]*kernelSocket
	for i := range sockets {
		fds := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		defer unix.Close(fds[1])
		sockets[i] = &kernelSocket{fd: fds[0]}
		if err := p.add(sockets[i]); err != nil {
			t.Fatal(err)
		}
		defer sockets[i].Close()
		must(unix.Write(fds[1], []byte("data: a\n\n")))
	}
	reader, waiting := sockets[0], sockets[1]
	waiting.gatherUntil(chunkedEnd)
	must(reader.Read(make([]byte, 64)))
	waiting.mu.Lock()
	defer waiting.mu.Unlock()
	if len(waiting.reads) != 1 {
		t.Error("the other socket's token was left for the next to overtake")
	}
}

func TestConnectionSeenToCloseIsNotTried(t *testing.T) {
	closeIt := make(chan net.Conn, 2)
	c := clientOf(t, "http", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(conn, okReply)
		closeIt <- conn
	})
	for range 2 {
		x, got, err := fetch(c)
		if err != nil || got != "ok" || x.Reconnected || x.Connect == 0 {
			t.Fatalf("got %q, %v from %+v", got, err, x)
		}
		if _, ok := c.socket.(*kernelSocket); !ok {
			t.Skip("this kernel refuses stamps")
		}
		(<-closeIt).Close()
		waitFor(t, "the hang-up", c.socket.hungUp)
	}
}

func TestStampUnderAClockStep(t *testing.T) {
	const ms = time.Millisecond
	now := time.Now()
	wall := now.Round(0) // the kernel's times have no monotonic part
	previous := Stamp{At: now.Add(-100 * ms), Read: 7}
	for _, c := range []struct {
		name     string
		arrived  time.Time
		ago, lag time.Duration
		kernel   bool
	}{
		{"steady", wall.Add(-3 * ms), 3 * ms, 3 * ms, true},
		{"at once", wall, 0, 0, true},
		{"no stamp", time.Time{}, 0, 0, false},
		{"stepped back", wall.Add(ms), 0, 0, false},
		{"stepped forward", wall.Add(-time.Second), 0, 0, false},
		{"older than the last read", wall.Add(-300 * ms), 100 * ms, 300 * ms, true},
	} {
		// Equality includes the monotonic reading, which must survive.
		got := previous.next(c.arrived, now)
		want := Stamp{At: now.Add(-c.ago), Lag: c.lag, Kernel: c.kernel, Read: 8}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, want)
		}
	}
}

func TestTokensKeepTheirStampsWhileTheReaderIsBusy(t *testing.T) {
	warmStamps(t)
	eachScheme(t, func(t *testing.T, scheme string) {
		next := make(chan struct{})
		defer close(next)
		c := clientOf(t, scheme, func(w http.ResponseWriter, _ *http.Request) {
			send(w, "")
			for range next {
				send(w, "data: a\n\n")
			}
		})
		x := must(c.Post())
		defer x.Finish(false)
		s := x.socket.(*kernelSocket)
		for count := 1; count <= 2; count++ {
			next <- struct{}{}
			waitFor(t, "the poller's read", func() bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				return len(s.reads) >= count
			})
		}
		var f Frames
		f.Reset(x, SSE)
		must(f.Next())
		first := x.Stamp()
		must(f.Next())
		if second := x.Stamp(); !second.At.After(first.At) || second.Read == first.Read {
			t.Errorf("the stamps are %+v and %+v", first, second)
		}
	})
}

func TestABurstThatIsReadInSmallPartsHasOneStamp(t *testing.T) {
	near, far := pair(t)
	s := must(newSocket(near))
	defer s.Close()
	must(far.Write(make([]byte, 3*streamBuffer)))
	for range 3 {
		must(io.ReadFull(s, make([]byte, streamBuffer)))
		if read := s.stamp().Read; read != 1 {
			t.Errorf("a part is of read %d, which would hide that its events came together", read)
		}
	}
}
