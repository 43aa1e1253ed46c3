package hub

import (
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const connectTimeout = 5 * time.Second

// A transport adds the token to requests for the endpoint, and to no others.
// A header on the request would not do: net/http forwards it on a redirect to
// a subdomain or another port, and the Hub's CDN is a subdomain.
type transport struct {
	*http.Transport
	endpoint *url.URL
	token    string
}

func newTransport(endpoint *url.URL, token string) transport {
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		DisableCompression:  true, // lengths and ranges must count the file's own bytes
	}
	return transport{Transport: base, endpoint: endpoint, token: token}
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", "inferbench")
	forEndpoint := req.URL.Scheme == t.endpoint.Scheme && strings.EqualFold(req.URL.Host, t.endpoint.Host)
	if t.token != "" && forEndpoint {
		req.Header.Set("Authorization", "Bearer "+t.token)
	}
	return t.Transport.RoundTrip(req)
}
