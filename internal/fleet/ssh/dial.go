package ssh

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// silentIntervals is how many keep-alives may go unanswered.
const silentIntervals = 3

// A connection is an SSH client that closes itself when the other end falls silent.
type connection struct {
	*ssh.Client
	ended chan struct{}
}

// Check finds what would stop a login, as far as that can be found without connecting.
// Where the key to log in with is yet to be made, hasKey is false.
func (t Target) Check(hasKey bool) error {
	h, err := t.route()
	if err != nil {
		return err
	}
	if hasKey {
		_, done, err := h.signers()
		if err != nil {
			return err
		}
		done()
	}
	return checkProxy(h.proxyCommand)
}

// CheckJump logs in to the jump hosts, where there are any.
func (t Target) CheckJump(ctx context.Context) error {
	h, err := t.route()
	if err != nil || h.via == nil {
		return err
	}
	c, err := h.via.dial(ctx, t.Dir)
	if err != nil {
		return err
	}
	c.Close()
	return nil
}

func (h *hop) dial(ctx context.Context, dir string) (*connection, error) {
	var via *connection
	if h.via != nil {
		var err error
		via, err = h.via.dial(ctx, dir)
		if err != nil {
			return nil, fmt.Errorf("jump host: %w", err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("no answer in %v", h.timeout))
	defer cancel()
	c, err := h.login(ctx, dir, via)
	if err == nil {
		return c, nil
	}
	if via != nil {
		via.Close()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("ssh %v: %w", h, err)
}

func (h *hop) login(ctx context.Context, dir string, via *connection) (*connection, error) {
	verify, algorithms, err := h.verifier()
	if err != nil {
		return nil, err
	}
	keys, done, err := h.signers()
	if err != nil {
		return nil, err
	}
	defer done()

	address := net.JoinHostPort(h.host, h.port)
	raw, err := h.openConn(ctx, address, dir, via)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: raw, via: via}
	// The handshake takes no context, so closing its connection is the only way to cancel it.
	stopWatching := context.AfterFunc(ctx, func() { watched.Close() })
	defer stopWatching()
	conn, channels, requests, err := ssh.NewClientConn(watched, address, &ssh.ClientConfig{
		User:              h.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyAlgorithms: algorithms,
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return verify(key) },
	})
	if err != nil {
		return nil, explainHandshake(err, raw, len(keys))
	}
	c := &connection{Client: ssh.NewClient(conn, channels, requests), ended: make(chan struct{})}
	go func() {
		_ = c.Wait() // whoever was using it has the error
		close(c.ended)
	}()
	go c.keepAlive(watched, h.aliveEvery)
	return c, nil
}

// openConn opens what the SSH connection runs over: a jump host's channel, a proxy command or a socket.
func (h *hop) openConn(ctx context.Context, address, dir string, via *connection) (net.Conn, error) {
	switch {
	case via != nil:
		return via.DialContext(ctx, "tcp", address)
	case h.proxyCommand != "":
		return startProxy(h.proxyCommand, dir)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func explainHandshake(err error, conn net.Conn, keysTried int) error {
	if strings.Contains(err.Error(), "unable to authenticate") {
		return fmt.Errorf("the machine accepts none of our keys (%d tried): check ssh.user and ssh.identity_file",
			keysTried)
	}
	if p, ok := conn.(*proxy); ok && p.stderr.String() != "" {
		return fmt.Errorf("%w; the proxy command said: %s", err, p.stderr.String())
	}
	return err
}

// keepAlive closes the connection once the other end has fallen silent.
// It counts any bytes as an answer, since the reply itself may queue behind a large file.
func (c *connection) keepAlive(w *watchedConn, every time.Duration) {
	for silent := 0; silent <= silentIntervals; silent++ {
		select {
		case <-c.ended:
			return
		case <-time.After(every):
		}
		if w.heard.Swap(false) {
			silent = 0
		}
		go func() { _, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) }()
	}
	c.Close()
}

// A watchedConn is what a connection runs over. It notes whether anything has been read from it.
type watchedConn struct {
	net.Conn
	via   *connection
	heard atomic.Bool
}

func (w *watchedConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.heard.Store(true)
	}
	return n, err
}

// Close ends the jump host's connection first: closing a channel of it waits for the other end.
func (w *watchedConn) Close() error {
	if w.via != nil {
		w.via.Close()
	}
	return w.Conn.Close()
}
