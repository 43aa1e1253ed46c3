package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// dialLimit bounds connection set-up, so that an unreachable server is reported within seconds.
const dialLimit = 10 * time.Second

// An Endpoint is a URL to post to, with the headers that every request carries.
type Endpoint struct {
	// Dial, if set, opens connections in place of TCP. They get the plain clock, which a test can fake.
	Dial func() (net.Conn, error)
	// Once forbids sending a request again after its connection turned out stale.
	Once bool
	// Streams says that replies come as streams of events.
	Streams bool

	url   *url.URL
	proxy *url.URL
	tls   *tls.Config

	uri    string      // as in the request line
	header http.Header // of every request
	head   Head        // of a request with no headers of its own

	reuse atomic.Int32 // what came of kept-alive connections
}

// Some servers, such as llama.cpp's, close a connection after each stream without saying so. Every request on a kept
// one would race with that close, so they are kept only if the first to be tried has served.
const (
	reuseUntried = iota
	reuseWorks
	reuseFails
)

// NewEndpoint prepares requests to target. It honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
func NewEndpoint(target *url.URL, header http.Header, config *tls.Config) (*Endpoint, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	return newEndpoint(target, proxy, header, config)
}

func newEndpoint(target, proxy *url.URL, header http.Header, config *tls.Config) (*Endpoint, error) {
	if proxy != nil && proxy.Scheme != "http" {
		return nil, fmt.Errorf("the proxy %s is not an http:// proxy; list %s in NO_PROXY to go around it",
			proxy.Redacted(), target.Hostname())
	}
	// net/http turns a line break in any other header into a space, but format writes Host itself.
	if err := checkField("Host", header.Values("Host")); err != nil {
		return nil, err
	}
	e := &Endpoint{url: target, proxy: proxy}
	// No compression is asked for, because a proxy that compresses holds tokens back.
	all := http.Header{"User-Agent": {"inferbench"}, "Accept-Encoding": {"identity"}}
	for name, values := range header {
		all[name] = values
	}
	uri := target.RequestURI()
	if target.Scheme == "https" {
		e.tls = cmp.Or(config, &tls.Config{}).Clone()
		e.tls.ServerName = target.Hostname()
		e.tls.NextProtos = []string{"http/1.1"} // HTTP/2 streams would share one socket's stamps
	} else if proxy != nil {
		uri = "http://" + target.Host + uri
		e.authorizeProxy(all)
	}
	e.uri = uri
	e.header = all
	e.head = e.format(all)
	return e, nil
}

func (e *Endpoint) authorizeProxy(header http.Header) {
	if e.proxy.User != nil {
		header.Set("Proxy-Authorization", BasicAuth(e.proxy.User))
	}
}

// BasicAuth returns the header value that carries a URL's user and password.
func BasicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// Reach opens one connection and closes it, to learn early whether the server is there.
func (e *Endpoint) Reach(ctx context.Context) error {
	s, _, err := e.dial(ctx)
	if err != nil {
		return err
	}
	return s.Close()
}

// dial returns a socket, and the connection to speak HTTP on: itself, or TLS over it.
func (e *Endpoint) dial(ctx context.Context) (socket, net.Conn, error) {
	if e.Dial != nil {
		conn, err := e.Dial()
		s := &plainSocket{Conn: conn}
		return s, s, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	var dialer net.Dialer
	tcp, err := dialer.DialContext(ctx, "tcp", address(cmp.Or(e.proxy, e.url)))
	if err != nil {
		return nil, nil, err
	}
	s, err := newSocket(tcp.(*net.TCPConn))
	if err != nil || e.tls == nil {
		return s, s, err
	}
	// A socket has no deadlines, so a handshake is cut short by closing it.
	stopWatching := context.AfterFunc(ctx, func() { s.Close() })
	defer stopWatching()
	secure, err := e.startTLS(s)
	if err != nil {
		s.Close()
		return nil, nil, fmt.Errorf("TLS with %s: %w", e.url.Host, cmp.Or(ctx.Err(), err))
	}
	return s, secure, nil
}

// startTLS makes the handshake with the server, through a tunnel if conn leads to a proxy.
func (e *Endpoint) startTLS(conn net.Conn) (*tls.Conn, error) {
	if e.proxy != nil {
		if err := e.tunnel(conn); err != nil {
			return nil, err
		}
	}
	secure := tls.Client(conn, e.tls)
	return secure, secure.Handshake()
}

func (e *Endpoint) tunnel(conn net.Conn) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: address(e.url)},
		Host:   address(e.url),
		Header: http.Header{},
	}
	e.authorizeProxy(request.Header)
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // What follows is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy %s answered %s", e.proxy.Redacted(), response.Status)
	}
	return nil
}

func address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}
