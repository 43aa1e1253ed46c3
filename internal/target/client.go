package target

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/wire"
)

const (
	// askLimit bounds a question to the server that is not part of the load.
	askLimit  = 5 * time.Second
	maxAnswer = 64 << 20
)

// A Client holds a server's address and what it takes to be let in, and asks what is no part of the load.
type Client struct {
	base *url.URL // as it was given
	// layouts are the ways to read it, of which the first is in use.
	layouts []layout
	// ownPath and ownQuery are the parts of the path that the user gave, if any.
	ownPath, ownQuery string

	header http.Header
	tls    *tls.Config
	http   *http.Transport
	// secrets are all the values that may be secret, and keys those that were given as secrets.
	secrets, keys secret.Scrubber

	model  string
	listed api.Models
	engine api.Engine
	// unlisted says that the server's list of models lacks the one asked for.
	unlisted bool

	aws    *awsauth.Settings // nil unless requests are to be signed
	signer *awsauth.Signer   // nil until Connect has found credentials
	// service is empty unless the server is a cloud's own front to its models.
	service api.Service
}

// NewClient reads the cell's key and certificate. It does not contact the server.
func NewClient(cell plan.Cell) (*Client, error) {
	aws, err := locateService(&cell)
	if err != nil {
		return nil, err
	}
	config, err := tlsConfig(cell)
	if err != nil {
		return nil, err
	}
	c := &Client{
		tls:     config,
		model:   cell.Server.Model,
		aws:     aws,
		service: cell.Server.Service(),
		// A transport follows no redirect, so the key goes to no other host.
		http: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Second},
	}
	if err := c.locate(cell.Server); err != nil {
		return nil, err
	}
	return c, c.authorize(cell)
}

func tlsConfig(cell plan.Cell) (*tls.Config, error) {
	s := cell.Server
	config := &tls.Config{InsecureSkipVerify: s.Insecure}
	if s.CACert == "" {
		return config, nil
	}
	pem, err := os.ReadFile(cell.Path(s.CACert))
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", s.CACert)
	}
	return config, nil
}

// String is the server's address, without its secrets.
func (c *Client) String() string { return plan.PublicURL(c.URL("").String()) }

// Header returns a copy of the headers that every request carries.
func (c *Client) Header() http.Header { return c.header.Clone() }

// TLS returns the settings for an HTTPS server.
func (c *Client) TLS() *tls.Config { return c.tls }

// Scrub takes the secrets out of a message: servers quote the keys that they refuse.
func (c *Client) Scrub(message string) string {
	if c.signer != nil {
		message = c.signer.Scrub(message)
	}
	return c.secrets.Scrub(message)
}

// ScrubKeys takes only keys and passwords out of a text of the user's, in which a header's value may be a plain word.
func (c *Client) ScrubKeys(text string) string { return c.keys.Scrub(text) }

// Model is the name to send in requests.
func (c *Client) Model() string { return c.model }

// Listed returns the models that the server lists, if it was asked.
func (c *Client) Listed() []string { return c.listed }

// Version is the engine's, or empty where it does not tell.
func (c *Client) Version() string { return c.engine.Version }

// ColdField names the field that keeps a request out of the engine's cache, or is empty.
func (c *Client) ColdField() string { return c.engine.ColdField }

// Lenient reports whether the server is an engine that is known to take all the fields that inferbench adds.
func (c *Client) Lenient() bool { return c.engine.Lenient }

// LengthField returns the one name to give the output limit under, or nothing for all that the protocol has.
func (c *Client) LengthField(s plan.Server) string {
	if s.LengthField != "" {
		return s.LengthField
	}
	return api.Lookup(s.API).SoleLengthField(c.engine, c.base.Hostname())
}

// onThisMachine reports whether the server shares our hardware and our disk.
func (c *Client) onThisMachine() bool {
	address := net.ParseIP(c.base.Hostname())
	return address.IsLoopback() || address.IsUnspecified() || c.base.Hostname() == "localhost"
}

// Reach checks that something listens at the server's address.
func (c *Client) Reach(ctx context.Context) error {
	endpoint, err := wire.NewEndpoint(c.URL(""), c.Header(), c.tls)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if err := endpoint.Reach(ctx); err != nil {
		return fmt.Errorf("cannot reach %s: %w\n%s", c, err, c.connectAdvice(err))
	}
	return nil
}

// checkPlain refuses an http:// URL that leads to a port for TLS. The handshake that shows this is tried only where
// a plain request has been dropped or called bad, since a server for HTTP logs it as an error.
func (c *Client) checkPlain(ctx context.Context, answer error) error {
	refused, answered := errors.AsType[refusedError](answer)
	if c.base.Scheme != "http" || answer == nil || answered && refused.status != http.StatusBadRequest {
		return nil
	}
	secure := &url.URL{Scheme: "https", Host: net.JoinHostPort(c.base.Hostname(), cmp.Or(c.base.Port(), "80"))}
	endpoint, err := wire.NewEndpoint(secure, nil, &tls.Config{InsecureSkipVerify: true}) // Nothing is sent on it.
	ctx, cancel := context.WithTimeout(ctx, identifyLimit)
	defer cancel()
	if err == nil && endpoint.Reach(ctx) == nil {
		return fmt.Errorf("%s leads to a port that speaks HTTPS\nUse https:// in --url", c)
	}
	return nil
}

func (c *Client) connectAdvice(err error) string {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "Name the certificate to trust with --ca-cert, or pass --insecure."
	case errors.As(err, new(tls.RecordHeaderError)):
		return "The server does not speak HTTPS: use http:// in --url."
	case c.base.Scheme == "https" && strings.HasPrefix(err.Error(), "TLS"):
		return "If the server does not speak HTTPS, use http:// in --url."
	}
	return "Check --url, and that the server is running."
}

// A refusedError is an answer other than 200 to a question.
type refusedError struct {
	status  int
	message string
}

func (e refusedError) Error() string { return fmt.Sprintf("HTTP %d: %.300s", e.status, e.message) }

// Ask makes a request that is not part of the load: a GET, or with a body a POST. It is an api.Asker.
func (c *Client) Ask(ctx context.Context, path string, body []byte) ([]byte, error) {
	if c.service != "" {
		return nil, fmt.Errorf("%s has no %s", c.service, path)
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New(c.Scrub(err.Error()))
	}
	request.Header = c.Header()
	if err := c.signQuestion(request, body); err != nil {
		return nil, err
	}
	request.Host = request.Header.Get("Host")
	// This header is not sent, but it lets net/http ask again if the connection was stale.
	request.Header["Idempotency-Key"] = nil

	response, err := c.http.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode != http.StatusOK {
		return nil, refusedError{response.StatusCode, c.Scrub(api.Explain(string(answer)))}
	}
	return answer, err
}
