// Package transport carries load's calls over HTTP/1.1, and reads their replies into stamped events.
// It knows no protocol's fields: api builds the bodies and reads the messages.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/wire"
)

// A Config says where and how to send requests.
type Config struct {
	// URLs are the whole addresses to post to, one for each copy of the server.
	URLs []*url.URL
	// Header goes with every request.
	Header   http.Header
	TLS      *tls.Config
	Protocol *api.Protocol
	Options  api.Options
	// Timeout bounds each request.
	Timeout time.Duration
	// Scrub, if set, takes secrets out of the messages of failures.
	Scrub func(string) string
	// Sign, if set, is called just before each request is sent.
	Sign Signer
	// Once forbids sending a request again after its connection turned out stale.
	Once bool
	// Dial, if set, opens connections in place of TCP. They get the plain clock, which a test can fake.
	Dial func() (net.Conn, error)
}

// HTTP is the load.Transport that posts each request on a kept-alive HTTP/1.1 connection.
type HTTP struct {
	config   Config
	routes   []route // one for each URL
	framing  wire.Framing
	converse bool // replies are streams of Converse's events, in place of that framing
	// modelRoutes holds a []route for each model that a request has named, where that is part of the path.
	modelRoutes sync.Map
}

var framings = map[api.Framing]wire.Framing{
	api.Whole:     wire.Whole,
	api.SSE:       wire.SSE,
	api.LooseSSE:  wire.LooseSSE,
	api.Lines:     wire.Lines,
	api.AWSEvents: wire.Lines, // It is not used, but it must not be Whole.
}

// New returns a transport. It opens no connection.
func New(config Config) (*HTTP, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("there is no URL to send requests to")
	}
	t := &HTTP{config: config, framing: wire.Whole}
	if config.Options.Stream {
		t.framing = framings[config.Protocol.Framing]
		t.converse = config.Protocol.Framing == api.AWSEvents
	}
	var err error
	t.routes, err = t.newRoutes(config.URLs)
	return t, err
}

// Traits implements load.Transport.
func (t *HTTP) Traits() load.Traits {
	return load.Traits{
		Copies:    len(t.routes),
		Prompts:   t.config.Protocol.CountsInput(),
		Generates: t.config.Protocol.Generates,
		Streams:   t.config.Options.Stream,
	}
}

// Prepare implements load.Transport. It encodes the body, and the head of a request that has headers of its own.
func (t *HTTP) Prepare(request api.Request) (load.Call, error) {
	c, err := t.prepare(request)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Connect implements load.Transport.
func (t *HTTP) Connect(ctx context.Context, server int) load.Connection {
	return &connection{
		transport: t,
		ctx:       ctx,
		server:    server,
		client:    wire.NewClient(ctx, t.routes[server].Endpoint, t.config.Timeout),
	}
}
