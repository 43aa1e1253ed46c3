package wire

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

// hang only keeps a broken test from waiting for ever.
const hang = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve starts a loopback server, and returns its URL and a configuration that trusts it.
func serve(t testing.TB, scheme string, handler http.HandlerFunc) (*url.URL, *tls.Config) {
	server := httptest.NewUnstartedServer(handler)
	t.Cleanup(server.Close)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // some handshakes are meant to fail
	if scheme == "https" {
		server.EnableHTTP2 = true // to be declined
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
	} else {
		server.Start()
	}
	transport := server.Client().Transport.(*http.Transport)
	return must(url.Parse(server.URL + "/v1?a=b")), transport.TLSClientConfig
}

func open(t testing.TB, e *Endpoint) *Client {
	c := NewClient(t.Context(), e, hang)
	t.Cleanup(c.Close)
	return c
}

func clientOf(t testing.TB, scheme string, handler http.HandlerFunc) *Client {
	target, config := serve(t, scheme, handler)
	return open(t, must(newEndpoint(target, nil, nil, config)))
}

func eachScheme(t *testing.T, test func(t *testing.T, scheme string)) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) { test(t, scheme) })
	}
}

// fetch makes one whole exchange.
func fetch(c *Client, body ...[]byte) (*Exchange, string, error) {
	x, err := c.Post(body...)
	defer x.Finish(true)
	if err != nil {
		return x, "", err
	}
	reply, err := io.ReadAll(x)
	return x, string(reply), err
}

func send(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

func TestRequestHead(t *testing.T) {
	eachScheme(t, func(t *testing.T, scheme string) {
		target, config := serve(t, scheme, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", r.Proto, " ", r.Host, " ", r.Header)
		})
		header := http.Header{
			"Host":              {"virtual"},
			"X-Key":             {"a", "b"},
			"Content-Length":    {"99"},
			"Transfer-Encoding": {"chunked"},
		}
		c := open(t, must(newEndpoint(target, nil, header, config)))
		_, got, err := fetch(c, []byte("abc"))
		const want = "POST /v1?a=b HTTP/1.1 virtual " +
			"map[Accept-Encoding:[identity] Content-Length:[3] User-Agent:[inferbench] X-Key:[a b]]"
		if err != nil || got != want {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestHostCannotBreakOutOfItsLine(t *testing.T) {
	target := &url.URL{Scheme: "http", Host: "pipe"}
	for _, host := range []string{"secret\r\nX-Added: 1", "secret\nX-Added: 1", "secret\r", "secret\x00"} {
		_, err := newEndpoint(target, nil, http.Header{"Host": {host}}, nil)
		if err == nil {
			t.Errorf("the host %q was accepted", host)
			continue
		}
		if !strings.Contains(err.Error(), "Host") || strings.Contains(err.Error(), "secret") {
			t.Errorf("the error should name the header, and not its value: %v", err)
		}
	}
}

func TestOtherHeadersOfEveryRequestStayOnTheirLines(t *testing.T) {
	header := http.Header{"X-Key": {"a\nX-Added: 1\n"}}
	e := must(newEndpoint(&url.URL{Scheme: "http", Host: "pipe"}, nil, header, nil))
	if !bytes.Contains(e.head, []byte("\r\nX-Key: a X-Added: 1\r\n")) {
		t.Errorf("the head is %q", e.head)
	}
}

func TestBodiesOfAnySizeShareOneConnection(t *testing.T) {
	eachScheme(t, func(t *testing.T, scheme string) {
		c := clientOf(t, scheme, func(w http.ResponseWriter, r *http.Request) {
			send(w, r.RemoteAddr+" "+string(must(io.ReadAll(r.Body))))
		})
		random := rand.NewChaCha8([32]byte{})
		peers := map[string]bool{}
		for i, sizes := range [][]int{{}, {1, 0, 2}, {maxBatch}, {10, 8 << 20, 0, 10, 300 << 10}, {5}} {
			var parts [][]byte
			for _, size := range sizes {
				part := make([]byte, size)
				must(random.Read(part))
				parts = append(parts, part)
			}
			x, got, err := fetch(c, parts...)
			peer, echo, _ := strings.Cut(got, " ")
			peers[peer] = true
			if err != nil || echo != string(bytes.Join(parts, nil)) {
				t.Fatalf("parts of %v: %d bytes came back, error %v", sizes, len(echo), err)
			}
			if len(peers) != 1 || x.Reconnected || i > 0 && x.Connect != 0 {
				t.Errorf("parts of %v: %d connections, %+v", sizes, len(peers), x)
			}
		}
	})
}

func TestGzipIsReadAsItComes(t *testing.T) {
	next := make(chan struct{})
	c := clientOf(t, "http", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		fmt.Fprint(z, "one")
		_ = z.Flush()
		send(w, "")
		<-next
		fmt.Fprint(z, "two")
	})
	x := must(c.Post())
	defer x.Finish(false)
	first := make([]byte, 64)
	n, err := x.Read(first)
	close(next)
	got := string(first[:n]) + "|" + string(must(io.ReadAll(x)))
	if err != nil || got != "one|two" {
		t.Errorf("got %q, %v", got, err)
	}
}

// scripted returns a client whose server answers successive requests with these bytes, over pipes
// that a fake clock can wait on. The last answer is repeated.
func scripted(t *testing.T, answers ...string) (c *Client, requests, dials *atomic.Int32) {
	requests = new(atomic.Int32)
	dials = new(atomic.Int32)
	answerAll := func(conn net.Conn) {
		defer conn.Close()
		reader := bufio.NewReader(conn)
		for {
			if _, err := http.ReadRequest(reader); err != nil {
				return
			}
			number := min(int(requests.Add(1)), len(answers))
			if !play(t, conn, answers[number-1]) {
				return
			}
		}
	}
	e := must(newEndpoint(&url.URL{Scheme: "http", Host: "pipe"}, nil, nil, nil))
	e.Dial = func() (net.Conn, error) {
		dials.Add(1)
		near, far := net.Pipe()
		go answerAll(far)
		return near, nil
	}
	return open(t, e), requests, dials
}

// play writes an answer, in which "~" pauses and "|" closes the connection. It reports whether that stays open.
func play(t *testing.T, conn net.Conn, answer string) bool {
	text, _, closes := strings.Cut(answer, "|")
	for i, part := range strings.Split(text, "~") {
		if i > 0 {
			select {
			case <-time.After(2 * raceSlack):
			case <-t.Context().Done():
			}
		}
		if part != "" {
			fmt.Fprint(conn, part)
		}
	}
	return !closes
}

const (
	okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
)

func TestOnlyAStaleConnectionIsRetried(t *testing.T) {
	endlessHeader := "HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", maxHeader) + "\r\nContent-Length: 0\r\n\r\n"
	const notGzip = "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 12\r\n\r\nplain text.."
	for _, c := range []struct {
		name    string
		reused  bool
		answers []string // each must be asked for, and no more
		status  int      // 0 for a failure
	}{
		{"stale", true, []string{"|", okReply}, 200},
		{"stale, then silent again", true, []string{"|", "|"}, 0},
		{"silent new connection", false, []string{"|"}, 0},
		{"late death", true, []string{"~|"}, 0},
		{"one byte", true, []string{"H|"}, 0},
		{"informational, then death", true, []string{"HTTP/1.1 100 Continue\r\n\r\n|"}, 0},
		{"informational", true, []string{"HTTP/1.1 100 Continue\r\n\r\n" + okReply}, 200},
		{"cut body", true, []string{chunked + "|"}, 0},
		{"timeout", true, []string{""}, 0},
		{"refusal", true, []string{"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"}, 503},
		{"redirect", true, []string{"HTTP/1.1 307 Moved\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n"}, 307},
		{"endless header", true, []string{endlessHeader}, 0},
		{"not gzip", true, []string{notGzip}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			clocktest.Run(t, func(t *testing.T) {
				answers := c.answers
				if c.reused {
					answers = append([]string{okReply}, answers...)
				}
				client, requests, _ := scripted(t, answers...)
				if c.reused {
					if _, _, err := fetch(client); err != nil {
						t.Fatal(err)
					}
				}
				x, _, err := fetch(client)
				if (err != nil) != (c.status == 0) || err == nil && x.Status != c.status {
					t.Errorf("status %d, error %v", x.Status, err)
				}
				if int(requests.Load()) != len(answers) || x.Reconnected != (len(c.answers) == 2) {
					t.Errorf("%d requests, want %d; reconnected: %t", requests.Load(), len(answers), x.Reconnected)
				}
			})
		})
	}
}

func TestConnectionsAreKeptOnlyIfTheFirstServedAgain(t *testing.T) {
	const closed = "|"
	for _, c := range []struct {
		answers []string
		dials   int32
	}{
		{[]string{okReply, closed, okReply, okReply, okReply}, 4},
		{[]string{okReply, okReply, closed, okReply, okReply}, 2},
	} {
		clocktest.Run(t, func(t *testing.T) {
			client, _, dials := scripted(t, c.answers...)
			for range 4 {
				if _, _, err := fetch(client); err != nil {
					t.Fatal(err)
				}
			}
			if dials.Load() != c.dials {
				t.Errorf("%q took %d connections, want %d", c.answers, dials.Load(), c.dials)
			}
		})
	}
}

func TestFinishKeepsOnlyACleanConnection(t *testing.T) {
	for _, c := range []struct {
		name, answer string
		drain        bool
		dials        int32
	}{
		{"drained", chunked + "0\r\n\r\n", true, 1},
		{"abandoned", chunked + "0\r\n\r\n", false, 2},
		{"held open", chunked, true, 2},
		{"bytes after the body", okReply + "junk", true, 2},
		{"told to close", strings.Replace(okReply, "\r\n", "\r\nConnection: close\r\n", 1), true, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			clocktest.Run(t, func(t *testing.T) {
				client, _, dials := scripted(t, c.answer, okReply)
				x := must(client.Post())
				x.Finish(c.drain)
				waited := time.Since(x.Sent)
				if waited > drainTime || x.Stamp().Read != 1 {
					t.Errorf("waited %s on the fake clock; stamp %+v", waited, x.Stamp())
				}
				time.Sleep(2 * hang) // the first exchange's timer must not touch the second
				x, got, err := fetch(client)
				if err != nil || got != "ok" || x.Reconnected || dials.Load() != c.dials {
					t.Errorf("got %q, %v after %d dials; reconnected: %t", got, err, dials.Load(), x.Reconnected)
				}
			})
		})
	}
}

func TestSentExcludesConnecting(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		c, _, _ := scripted(t, "~"+okReply)
		dial := c.endpoint.Dial
		start := time.Now()
		c.endpoint.Dial = func() (net.Conn, error) {
			time.Sleep(time.Second)
			return dial()
		}
		x, _, err := fetch(c)
		if err != nil || x.Connect != time.Second || x.Sent.Sub(start) != time.Second {
			t.Errorf("%+v, error %v", x, err)
		}
		stamp := x.Stamp()
		if stamp.At.Sub(x.Sent) != 2*raceSlack || stamp.Kernel {
			t.Errorf("sent at %v, and stamped %+v", x.Sent, stamp)
		}
	})
}

func TestFailureToConnect(t *testing.T) {
	target, _ := serve(t, "https", func(http.ResponseWriter, *http.Request) {})
	untrusted := must(newEndpoint(target, nil, nil, nil))
	x, _, err := fetch(open(t, untrusted))
	if !errors.As(err, new(ConnectError)) || !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("error %v", err)
	}
	if x.Sent.IsZero() || x.Stamp() != (Stamp{}) {
		t.Errorf("%+v", x)
	}
	if untrusted.Reach(t.Context()) == nil {
		t.Error("Reach accepted an untrusted server")
	}
}

func TestTimeoutAndCancellation(t *testing.T) {
	eachScheme(t, func(t *testing.T, scheme string) {
		for _, want := range []error{ErrTimeout, context.Canceled} {
			for _, stall := range []string{"in the upload", "before the header", "in the body"} {
				ctx, cancel := context.WithCancel(t.Context())
				target, config := serve(t, scheme, func(w http.ResponseWriter, r *http.Request) {
					if r.ContentLength == 0 {
						return
					}
					if stall == "in the body" {
						must(io.ReadAll(r.Body))
						send(w, "a")
					}
					if errors.Is(want, context.Canceled) {
						time.AfterFunc(10*time.Millisecond, cancel)
					}
					<-t.Context().Done()
				})
				c := NewClient(ctx, must(newEndpoint(target, nil, nil, config)), hang)
				// Connect first, so that the short timeout does not race the handshake.
				if _, _, err := fetch(c); err != nil {
					t.Fatal(err)
				}
				if errors.Is(want, ErrTimeout) {
					c.timeout = 20 * time.Millisecond
				}
				body := []byte("a")
				if stall == "in the upload" {
					body = make([]byte, 32<<20)
				}
				x, _, err := fetch(c, body)
				if !errors.Is(err, want) || x.Reconnected {
					t.Errorf("stalled %s: got %v, want %v; reconnected: %t", stall, err, want, x.Reconnected)
				}
				c.Close()
				cancel()
			}
		}
	})
}

func TestProxy(t *testing.T) {
	eachScheme(t, func(t *testing.T, scheme string) {
		target, config := serve(t, scheme, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "origin", r.Header.Get("Proxy-Authorization"))
		})
		var tunnels atomic.Int32
		proxy, _ := serve(t, "http", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpzZWNyZXQ=":
				w.WriteHeader(http.StatusProxyAuthRequired)
			case r.Method == http.MethodConnect && r.RequestURI == target.Host:
				tunnels.Add(1)
				far := must(net.Dial("tcp", target.Host))
				near, _, _ := w.(http.Hijacker).Hijack()
				fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
				go func() {
					_, _ = io.Copy(far, near)
					far.Close()
				}()
				_, _ = io.Copy(near, far)
				near.Close()
			default:
				fmt.Fprint(w, r.RequestURI)
			}
		})
		want := target.String()
		var wantTunnels int32
		if scheme == "https" {
			want = "origin" // with nothing after it, because the origin never sees the proxy's password
			wantTunnels = 1
		}
		proxy.User = url.UserPassword("user", "secret")
		_, got, err := fetch(open(t, must(newEndpoint(target, proxy, nil, config))))
		if err != nil || got != want || tunnels.Load() != wantTunnels {
			t.Errorf("got %q, %v through %d tunnels", got, err, tunnels.Load())
		}
		proxy.User = url.UserPassword("user", "wrong")
		x, _, err := fetch(open(t, must(newEndpoint(target, proxy, nil, config))))
		got = fmt.Sprint(x.Status, err)
		if !strings.Contains(got, "407") || strings.Contains(got, "wrong") {
			t.Errorf("with a bad password: %s", got)
		}
		proxy.Scheme = "socks5"
		_, err = newEndpoint(target, proxy, nil, config)
		if err == nil || strings.Contains(err.Error(), "wrong") {
			t.Errorf("with a SOCKS proxy: %v", err)
		}
	})
}

// BenchmarkLoopback streams one event a write. Its time includes the server's.
func BenchmarkLoopback(b *testing.B) {
	event := "data: " + strings.Repeat("x", 220) + "\n\n"
	for _, scheme := range []string{"http", "https"} {
		b.Run(scheme, func(b *testing.B) {
			c := clientOf(b, scheme, func(w http.ResponseWriter, r *http.Request) {
				for r.Context().Err() == nil {
					send(w, event)
				}
			})
			x := must(c.Post())
			defer x.Finish(false)
			var f Frames
			f.Reset(x, SSE)
			b.ReportAllocs()
			for b.Loop() {
				must(f.Next())
			}
			b.ReportMetric(float64(b.N)/float64(x.Stamp().Read), "events/read")
		})
	}
}
