//go:build linux || darwin

package server

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/inferbench/inferbench/internal/secret"
)

const (
	tailLines = 20
	tailBytes = 16 << 10
)

// An output carries what a server prints to its log, without the secrets, and remembers the end.
type output struct {
	pipe syscall.RawConn

	mu       sync.Mutex
	buffer   []byte
	scrubbed *secret.Writer // writes to log
	log      tailLog
}

// A tailLog is a log that remembers its last bytes.
type tailLog struct {
	file io.Writer
	end  []byte
}

// Write never fails: a full disk must not block the server.
func (l *tailLog) Write(text []byte) (int, error) {
	_, _ = l.file.Write(text)
	l.end = append(l.end, text...)
	l.end = l.end[max(0, len(l.end)-tailBytes):]
	return len(text), nil
}

// newOutput also returns the file for the server to write to.
func newOutput(log io.Writer, secrets secret.Scrubber) (*output, *os.File, error) {
	source, sink, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o := &output{log: tailLog{file: log}, buffer: make([]byte, 1<<20)} // one read empties a pipe
	o.scrubbed = secrets.Writer(&o.log)
	o.pipe, err = source.SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	go o.pipe.Read(func(fd uintptr) (done bool) { //nolint:errcheck // It returns when the last writer has gone.
		for {
			n, err := o.pull(fd)
			if n <= 0 && !errors.Is(err, syscall.EINTR) {
				return !errors.Is(err, syscall.EAGAIN)
			}
		}
	})
	return o, sink, nil
}

// pull takes what is in the pipe, without waiting.
func (o *output) pull(fd uintptr) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := syscall.Read(int(fd), o.buffer)
	switch { // a tailLog never fails
	case n > 0:
		_, _ = o.scrubbed.Write(o.buffer[:n])
	case n == 0:
		_ = o.scrubbed.Close()
	}
	return n, err
}

// flush catches up with the server. Waiting for the pipe's end would not do, since a child may keep it open.
func (o *output) flush() {
	_ = o.pipe.Control(func(fd uintptr) {
		_, _ = o.pull(fd)
		_, _ = o.pull(fd) // this one sees the pipe's end, if it has come
	})
}

// tail returns the last lines so far.
func (o *output) tail() string {
	o.flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(o.log.end)) {
		line = strings.TrimRight(line, " \r\n")
		if line != "" {
			lines = append(lines, "  "+line[strings.LastIndexByte(line, '\r')+1:]) // a progress bar's last state
		}
	}
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
