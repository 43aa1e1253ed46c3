package transport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/wire"
)

// A Signer returns headers to add to a request. They replace any of the same name.
// Many goroutines call it at once. It must not change or keep what it is shown.
type Signer func(ctx context.Context, request Unsigned) (http.Header, error)

// Unsigned is a request that is about to be sent.
type Unsigned struct {
	Method string
	URL    *url.URL
	// Header holds the transport's headers and the request's own.
	Header http.Header
	Body   api.Body
	// BodyHash is the body's SHA-256. It is worked out ahead of time, since an image takes milliseconds.
	BodyHash []byte
}

// A call is an encoded request.
type call struct {
	cancelAfter time.Duration
	from        *HTTP // prepared it
	body        api.Body
	choices     int         // how many replies it asks for
	results     int         // how many a reply to its batch must hold
	echo        int         // the prompt's length in bytes
	header      http.Header // the request's own
	heads       []wire.Head // with that header, for each copy of the server; nil if there is none
	routes      []route
	hash        []byte // of the body, if it is to be signed
	most        spend.Tokens
	texts       []string // the user's, which no failure may quote
}

func (c *call) Size() int { return c.body.Size() }

func (c *call) Most() spend.Tokens { return c.most }

func (t *HTTP) prepare(request api.Request) (*call, error) {
	body, err := t.config.Protocol.Encode(t.config.Options, request)
	if err != nil {
		return nil, err
	}
	c := &call{from: t, body: body, echo: t.config.Protocol.Echo(request), header: request.Header}
	c.choices = t.config.Options.Choices(request)
	c.routes, err = t.routesFor(request.Model)
	if err != nil {
		return nil, err
	}
	if t.config.Sign != nil {
		c.hash = hashOf(body)
	}
	c.cancelAfter = request.CancelAfter
	c.texts = textsOf(request)
	c.most.Input = request.MostInput(body.Size())
	c.most.Output = t.config.Protocol.MostOutput(t.config.Options, request)
	c.results = t.config.Protocol.Results(t.config.Options, request)
	if len(c.header) == 0 {
		return c, nil
	}
	for _, route := range c.routes {
		head, err := route.Head(c.header)
		if err != nil {
			return nil, err
		}
		c.heads = append(c.heads, head)
	}
	return c, nil
}

func hashOf(body api.Body) []byte {
	hash := sha256.New()
	for _, part := range body {
		hash.Write(part)
	}
	return hash.Sum(nil)
}

// head returns the head that a call is sent with. Only a signed one is made at this time.
func (t *HTTP) head(ctx context.Context, server int, c *call) (wire.Head, error) {
	switch {
	case t.config.Sign != nil:
		return t.signedHead(ctx, server, c)
	case c.heads != nil:
		return c.heads[server], nil
	}
	return c.routes[server].Head(nil)
}

func (t *HTTP) signedHead(ctx context.Context, server int, c *call) (wire.Head, error) {
	signature, err := t.config.Sign(ctx, Unsigned{
		Method:   http.MethodPost,
		URL:      c.routes[server].url,
		Header:   overlay(t.config.Header, c.header),
		Body:     c.body,
		BodyHash: c.hash,
	})
	if err != nil {
		return nil, fmt.Errorf("sign the request: %w", err)
	}
	return c.routes[server].Head(overlay(c.header, signature))
}

// overlay returns the headers of both. Where they share a name, it takes the values of over.
func overlay(under, over http.Header) http.Header {
	both := make(http.Header, len(under)+len(over))
	for _, header := range []http.Header{under, over} {
		for name, values := range header {
			both[http.CanonicalHeaderKey(name)] = values
		}
	}
	return both
}

// A Preview is a request as it would be sent. No secret in it is hidden.
type Preview struct {
	Method string
	URL    string
	// Header holds every header, in the order that they are sent. That includes a proxy's Proxy-Authorization.
	Header []Field
	Body   []byte
}

// A Field is one line of a request's headers.
type Field struct{ Name, Value string }

// Preview returns what would be sent to the first copy of the server for a request. It opens no connection.
func (t *HTTP) Preview(ctx context.Context, request api.Request) (Preview, error) {
	c, err := t.prepare(request)
	if err != nil {
		return Preview{}, err
	}
	head, err := t.head(ctx, 0, c)
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Method: http.MethodPost, URL: c.routes[0].url.String(), Body: bytes.Join(c.body, nil)}
	// The headers are read back from the very bytes that would be written, so the two cannot differ.
	written := strings.TrimSpace(string(head.Append(nil, c.Size())))
	for _, line := range strings.Split(written, "\r\n")[1:] {
		name, value, _ := strings.Cut(line, ": ")
		preview.Header = append(preview.Header, Field{Name: name, Value: value})
	}
	return preview, nil
}
