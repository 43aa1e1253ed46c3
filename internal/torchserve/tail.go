package torchserve

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"sync"
	"time"
)

// The server logs after it has replied, and from several threads, so the log must be given time to settle.
const (
	quietPeriod   = 50 * time.Millisecond
	settleTimeout = 3 * time.Second
)

// A Tail follows a log that is being written. Any goroutine may call it.
type Tail struct {
	mu       sync.Mutex
	path     string
	file     *os.File
	lines    *bufio.Reader
	offset   int64
	partial  string // a line whose end has not been written yet
	parser   parser
	each     func(Event)
	requests int // logged since the last Settle
	err      error
}

var modelInPath = regexp.MustCompile(`^/(?:predictions|explanations|wfpredict|v[12]/models)/([^/:?]+)`)

// Follow starts at a log's end. It calls each, one at a time, for the host's events and those of the model at postPath.
func Follow(log, postPath string, each func(Event)) (*Tail, error) {
	file, err := os.Open(log)
	if err != nil {
		return nil, err
	}
	t := &Tail{path: log, file: file, lines: bufio.NewReaderSize(file, 64<<10), each: each}
	if match := modelInPath.FindStringSubmatch(postPath); match != nil {
		t.parser.model = match[1]
	}
	t.offset, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		file.Close()
		return nil, err
	}
	return t, nil
}

// Read takes what has been written since the last call, and reports whether that held an event.
func (t *Tail) Read() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.drain()
	if t.reopen() {
		foundInNew := t.drain()
		found = found || foundInNew
	}
	return found
}

// drain reads to the end of the open file, and reports whether that held an event.
func (t *Tail) drain() bool {
	found := false
	for t.err == nil {
		text, err := t.lines.ReadString('\n')
		t.offset += int64(len(text))
		t.partial += text
		if err != nil {
			if !errors.Is(err, io.EOF) {
				t.err = err
			}
			break
		}
		e, ok := t.parser.parse(t.partial)
		t.partial = ""
		if !ok {
			continue
		}
		found = true
		if e.Name == QueueTime { // logged once for each request
			t.requests++
		}
		t.each(e)
	}
	return found
}

// reopen moves to the start of a log that has been rotated or emptied, and reports whether it did.
func (t *Tail) reopen() bool {
	old, oldErr := t.file.Stat()
	now, err := os.Stat(t.path)
	if oldErr != nil || err != nil {
		return false
	}
	if os.SameFile(old, now) && now.Size() >= t.offset {
		return false
	}
	file, err := os.Open(t.path)
	if err != nil {
		return false // the next Read tries again
	}
	t.drain()
	t.file.Close()
	t.file = file
	t.offset = 0
	t.partial = ""
	t.lines.Reset(file)
	return true
}

// Settle reads until the log has shown that many answered requests since the last Settle and has gone quiet, or for
// a few seconds at most. It returns how many the log showed.
func (t *Tail) Settle(ctx context.Context, answered int) (logged int) {
	t.Read()
	deadline := time.Now().Add(settleTimeout)
	for ctx.Err() == nil && time.Now().Before(deadline) {
		time.Sleep(quietPeriod)
		active := t.Read()
		if !active && t.requestCount() >= answered {
			break
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	logged = t.requests
	t.requests = 0
	return logged
}

func (t *Tail) requestCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests
}

// Close returns the first error of any read. No event follows it.
func (t *Tail) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := errors.Join(t.err, t.file.Close())
	t.err = os.ErrClosed
	return err
}
