package wire

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	maxHeader = 1 << 20
	// A close that crossed a request on the way arrives within a round trip. This much more allows for a busy
	// machine, and for a tunnel that hides the distance. A later close means that the server dropped the request.
	raceSlack = 250 * time.Millisecond
	// How long, and how much, to read after a stream's last event in order to keep its connection.
	drainTime  = 100 * time.Millisecond
	drainBytes = 64 << 10
	// Parts of a request are copied together up to this size, to leave in one write.
	maxBatch = 32 << 10
	// A connection's buffer limits the length of a trailer, and how much is seen of bytes that follow a body.
	// Streams come in thousands, and end with their last event, so theirs is smaller.
	readBuffer   = 4 << 10
	streamBuffer = 1 << 10
)

// Every chunked body finishes with an empty line.
var chunkedEnd = []byte("\r\n\r\n")

// anyEnd is the end of a body whose bytes are encrypted. Every read may be its last, and so wakes the reader.
var anyEnd = []byte{}

// ErrTimeout ends an exchange that outlasted the client's timeout.
var ErrTimeout = errors.New("timed out")

// errExpired stands for whichever error the exchange's deadline was set with.
var errExpired = errors.New("the deadline has passed")

// A ConnectError is a failure to open a connection.
type ConnectError struct{ error }

func (e ConnectError) Unwrap() error { return e.error }

// A Client posts to an endpoint, one request at a time, over one kept-alive connection.
type Client struct {
	// CancelAfter, if set, ends an exchange with context.Canceled so long after its request has been written.
	CancelAfter time.Duration

	ctx          context.Context
	endpoint     *Endpoint
	timeout      time.Duration
	timer        *time.Timer
	stopWatching func() bool // ends the watch on ctx

	conn     net.Conn
	setUp    time.Duration    // what opening conn took, which is at least a round trip
	limit    io.LimitedReader // bounds a response's header
	reader   *bufio.Reader
	exchange Exchange

	mu       sync.Mutex // lets the timer and the context cut an exchange short
	socket   socket
	deadline time.Time
	expiry   error // what the deadline ends the exchange with
	cause    error // why the exchange was cut short
}

// An Exchange is one request and its response. It is valid until the client's next Post.
type Exchange struct {
	Sent        time.Time     // the first write, on an open connection
	Connect     time.Duration // spent opening connections first
	Reconnected bool          // the kept-alive connection was stale, so the request went twice
	Lost        time.Duration // how long the first of the two took; it lies after Sent
	Status      int
	Header      http.Header // may be nil with a status of 200

	client   *Client
	head     Head
	socket   socket // kept for Stamp, which must work after the client has dropped it
	sized    sizedBody
	closing  bool      // the connection cannot serve again
	body     io.Reader // nil if Post failed
	complete bool      // the body was read to its end
}

// NewClient returns a client whose exchanges end when ctx does, or after timeout.
func NewClient(ctx context.Context, endpoint *Endpoint, timeout time.Duration) *Client {
	c := &Client{ctx: ctx, endpoint: endpoint, timeout: timeout}
	size := readBuffer
	if endpoint.Streams {
		size = streamBuffer
	}
	c.reader = bufio.NewReaderSize(&c.limit, size)
	c.timer = time.AfterFunc(math.MaxInt64, func() { c.abort(errExpired) })
	c.stopWatching = context.AfterFunc(ctx, func() { c.abort(context.Canceled) })
	return c
}

// Close releases the client's connection.
func (c *Client) Close() {
	c.timer.Stop()
	c.stopWatching()
	c.setSocket(nil)
}

// Post sends the parts as one body and reads the response's header. It returns
// the exchange even with an error, and the caller must call its Finish.
func (c *Client) Post(body ...[]byte) (*Exchange, error) {
	return c.PostWith(c.endpoint.head, body...)
}

// PostWith is Post with a head that the client's endpoint made for this request.
func (c *Client) PostWith(head Head, body ...[]byte) (*Exchange, error) {
	x := &c.exchange
	*x = Exchange{client: c, head: head}
	reuse := &c.endpoint.reuse
	reused := c.socket != nil && !c.socket.hungUp() && reuse.Load() != reuseFails
	silent, err := c.attempt(x, body, !reused)
	switch {
	case reused && !silent && reuse.Load() != reuseWorks:
		reuse.Store(reuseWorks)
	case err != nil && reused && silent && !c.endpoint.Once && c.closedAsIdle(x):
		reuse.CompareAndSwap(reuseUntried, reuseFails)
		err = c.resend(x, body)
	}
	if err != nil {
		x.body = nil
		return x, c.explain(err)
	}
	return x, nil
}

// closedAsIdle reports whether a kept-alive connection that gave no reply was merely stale: the client did not
// abort it, and it died so soon that its close may have crossed the request.
func (c *Client) closedAsIdle(x *Exchange) bool {
	return c.explain(nil) == nil && time.Since(x.Sent) < 2*c.setUp+raceSlack
}

// resend sends the request again on a new connection. The server may have read it the first time, so the clock runs
// on from then. Only the opening of the connection is left out, as it is for every request.
func (c *Client) resend(x *Exchange, body [][]byte) error {
	first := x.Sent
	x.Reconnected = true
	x.Lost = time.Since(first)
	_, err := c.attempt(x, body, true)
	x.Sent = first.Add(x.Connect)
	return err
}

// attempt sends the request once, and reads the response's header. It also reports whether the server sent
// nothing at all.
func (c *Client) attempt(x *Exchange, body [][]byte, dial bool) (silent bool, err error) {
	if dial {
		x.Sent = time.Now()
		if err := c.connect(); err != nil {
			return true, ConnectError{err}
		}
		x.Connect = time.Since(x.Sent)
		c.setUp = x.Connect
	}
	x.socket = c.socket
	c.expireIn(c.timeout, ErrTimeout)
	if err := c.ctx.Err(); err != nil {
		x.Sent = time.Now()
		return true, err
	}
	if c.endpoint.tls != nil {
		// The reader may have to wait behind other connections' handshakes, so the poller reads and stamps for it.
		c.socket.gatherUntil(anyEnd)
	}
	// A server may refuse a large body before it has all of it, so read even after a failed write.
	writeErr := c.write(x, body)
	if c.CancelAfter > 0 && writeErr == nil {
		c.expireIn(c.CancelAfter, context.Canceled)
	}
	c.limit.N = maxHeader
	if _, err := c.reader.Peek(1); err != nil {
		if writeErr != nil {
			err = writeErr
		}
		return true, fmt.Errorf("the server closed the connection without a reply: %w", err)
	}
	x.closing = writeErr != nil
	return false, c.readHead(x)
}

// readHead reads the response's status and header, and readies the exchange to read its body.
func (c *Client) readHead(x *Exchange) error {
	buffered, _ := c.reader.Peek(c.reader.Buffered()) // Bytes that are buffered cannot fail to come.
	headSize, bodySize := plainHead(buffered)
	if headSize == 0 {
		return c.readAnyHead(x)
	}
	x.Status = http.StatusOK
	x.sized = sizedBody{reader: c.reader, left: bodySize}
	x.body = &x.sized
	c.limit.N = math.MaxInt64
	_, err := c.reader.Discard(headSize)
	return err
}

// readAnyHead has net/http read a head that plainHead does not take.
func (c *Client) readAnyHead(x *Exchange) error {
	var response *http.Response
	var err error
	for x.Status < http.StatusOK { // Informational responses are skipped.
		response, err = http.ReadResponse(c.reader, nil) //nolint:bodyclose // Finish ends it.
		if err != nil {
			return err
		}
		x.Status = response.StatusCode
	}
	c.limit.N = math.MaxInt64
	x.Header = response.Header
	x.body = response.Body
	x.closing = x.closing || response.Close
	if len(response.TransferEncoding) > 0 && c.endpoint.tls == nil {
		c.socket.gatherUntil(chunkedEnd)
	}
	if strings.EqualFold(x.Header.Get("Content-Encoding"), "gzip") {
		x.body, err = gzip.NewReader(x.body)
	}
	return err
}

func (c *Client) connect() error {
	c.setSocket(nil)
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout)
	defer cancel()
	s, conn, err := c.endpoint.dial(ctx)
	if err != nil {
		return err
	}
	c.setSocket(s)
	c.conn = conn
	c.limit.R = conn
	c.reader.Reset(&c.limit)
	return nil
}

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// write sends the head and the body, and notes the time of the first write.
func (c *Client) write(x *Exchange, body [][]byte) error {
	size := 0
	for _, part := range body {
		size += len(part)
	}
	pooled := writeBuffers.Get().(*[]byte)
	defer writeBuffers.Put(pooled)
	batch, body := gather(x.head.Append((*pooled)[:0], size), body)
	*pooled = batch
	x.Sent = time.Now()
	for {
		if _, err := c.conn.Write(batch); err != nil || len(body) == 0 {
			return err
		}
		if len(body[0]) > maxBatch {
			batch, body = body[0], body[1:]
			continue
		}
		batch, body = gather((*pooled)[:0], body)
		*pooled = batch
	}
}

// gather appends as many parts as fit one write, and returns those that are left.
func gather(batch []byte, parts [][]byte) ([]byte, [][]byte) {
	for len(parts) > 0 && len(batch)+len(parts[0]) <= maxBatch {
		batch = append(batch, parts[0]...)
		parts = parts[1:]
	}
	return batch, parts
}

// setSocket closes the current socket, if there is one, and forgets its deadline and any abort.
func (c *Client) setSocket(s socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		c.socket.Close()
	}
	c.socket = s
	c.cause = nil
	c.deadline = time.Time{}
}

func (c *Client) expireIn(d time.Duration, expiry error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = time.Now().Add(d)
	c.expiry = expiry
	c.timer.Reset(d)
}

// abort cuts the current exchange short, by closing its socket.
func (c *Client) abort(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(cause, errExpired) {
		if c.deadline.IsZero() || time.Now().Before(c.deadline) {
			return // The timer was set for an earlier exchange.
		}
		cause = c.expiry
	}
	if c.socket != nil && c.cause == nil {
		c.cause = cause
		c.socket.Close()
	}
}

// explain replaces the error that an abort caused with the reason for it.
func (c *Client) explain(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil, errors.Is(c.cause, context.Canceled):
		return context.Canceled
	case c.cause != nil:
		return fmt.Errorf("%w after %s", c.cause, c.timeout)
	}
	return err
}

// Read reads the response's body.
func (x *Exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	if err == io.EOF { //nolint:errorlint // Only a clean end.
		x.complete = true
	} else if err != nil {
		err = x.client.explain(err)
	}
	return n, err
}

// Stamp says when the bytes last read arrived. It is zero if no connection was opened.
func (x *Exchange) Stamp() Stamp {
	if x.socket == nil {
		return Stamp{}
	}
	return x.socket.stamp()
}

// Finish ends the exchange. With drain, what is left of the body is read for a
// moment, so that the connection can serve again.
func (x *Exchange) Finish(drain bool) {
	c := x.client
	if drain && x.body != nil && !x.complete {
		c.expireIn(drainTime, ErrTimeout)
		_, _ = io.CopyN(io.Discard, x, drainBytes) // x.complete tells the outcome
	}
	c.mu.Lock()
	c.deadline = time.Time{}
	aborted := c.cause != nil
	c.mu.Unlock()
	reusable := !aborted && x.complete && !x.closing && c.reader.Buffered() == 0
	if !reusable {
		c.setSocket(nil)
		return
	}
	c.socket.gatherUntil(nil)
}
