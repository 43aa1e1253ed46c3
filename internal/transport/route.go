package transport

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/inferbench/inferbench/internal/wire"
)

// A route is an address to post to.
type route struct {
	*wire.Endpoint
	url *url.URL
}

func (t *HTTP) newRoutes(addresses []*url.URL) ([]route, error) {
	var routes []route
	for _, address := range addresses {
		endpoint, err := wire.NewEndpoint(address, t.config.Header, t.config.TLS)
		if err != nil {
			return nil, err
		}
		endpoint.Dial = t.config.Dial
		endpoint.Once = t.config.Once
		endpoint.Streams = t.framing != wire.Whole
		routes = append(routes, route{Endpoint: endpoint, url: address})
	}
	return routes, nil
}

// routesFor returns where a request goes that names a model of its own, or none. Some protocols have the model in
// the path. The host is the same, so such a request can use any connection.
func (t *HTTP) routesFor(model string) ([]route, error) {
	if model == "" {
		return t.routes, nil
	}
	if known, ok := t.modelRoutes.Load(model); ok {
		return known.([]route), nil
	}
	usual, own := t.escapedPath(t.config.Options.Model), t.escapedPath(model)
	if usual == own {
		return t.routes, nil
	}
	var addresses []*url.URL
	for _, address := range t.config.URLs {
		base, isUsual := strings.CutSuffix(address.EscapedPath(), usual)
		if !isUsual {
			return nil, fmt.Errorf("a request cannot name the model %.100q, because the path is fixed", model)
		}
		changed := *address
		changed.RawPath = base + own
		changed.Path, _ = url.PathUnescape(changed.RawPath) // Both parts are well escaped.
		addresses = append(addresses, &changed)
	}
	routes, err := t.newRoutes(addresses)
	if err == nil {
		t.modelRoutes.Store(model, routes)
	}
	return routes, err
}

// escapedPath returns the protocol's path for a model, without its query.
func (t *HTTP) escapedPath(model string) string {
	options := t.config.Options
	options.Model = model
	path := t.config.Protocol.Path(options)
	if t.config.Protocol.Service == "" {
		return (&url.URL{Path: path}).EscapedPath()
	}
	path, _, _ = strings.Cut(path, "?")
	return path
}
