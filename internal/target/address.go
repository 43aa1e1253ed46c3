package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// A layout is one way to read a server's URL.
type layout struct {
	// root is the escaped path below which the server has its own pages, such as /metrics.
	root string
	// version takes the place of the /v1 that starts a protocol's path, and prefix goes before the user's own path.
	version, prefix string
}

var (
	// versioned matches a base that manuals give with no /v1 to follow: /api/v3, /v1beta/openai, an Azure deployment.
	versioned         = regexp.MustCompile(`/v\d+((alpha|beta)\d*)?(/|$)|/openai/deployments/[^/]+$`)
	startsWithVersion = regexp.MustCompile(`^/v\d+(/|$)`)
	azureDeployment   = regexp.MustCompile(`/openai/deployments/([^/]+)$`)
)

// layoutsOf returns the ways to read the escaped path of a server's URL, the likeliest first. There are one or two.
func layoutsOf(given string, s plan.Server) []layout {
	path, _, _ := strings.Cut(s.PostPath(), "?")
	if path == "" {
		return []layout{{root: given}}
	}
	base, whole := strings.CutSuffix(strings.TrimRight(given, "/"), escapePath(path))
	root, hadV1 := strings.CutSuffix(base, "/v1")
	withV1 := layout{root: root, version: "/v1"}
	ownPath := api.Lookup(s.API).Path(api.Options{Model: s.Model, Stream: s.Stream})
	route, belowV1 := strings.CutPrefix(ownPath, "/v1/")

	if s.Path != "" {
		below := layout{root: root, version: "/v1", prefix: "/v1"}
		switch {
		case startsWithVersion.MatchString(path):
			return []layout{withV1}
		case !hadV1 && versioned.MatchString(base):
			return []layout{{root: base}}
		case !hadV1:
			return []layout{withV1}
		case whole:
			return []layout{below}
		case belowV1 || ownPath == "":
			return []layout{below, withV1}
		}
		return []layout{withV1, below}
	}
	if !belowV1 || whole || hadV1 {
		return []layout{withV1}
	}
	if base, whole := strings.CutSuffix(base, "/"+route); whole {
		return []layout{{root: base}}
	}
	if versioned.MatchString(base) {
		return []layout{{root: base}, withV1}
	}
	return []layout{withV1, {root: base}}
}

// locate reads the server's URL and path, and fills in their variables.
func (c *Client) locate(s plan.Server) error {
	var missing error
	valueOf := func(variable string) string {
		if os.Getenv(variable) == "" {
			missing = fmt.Errorf("the server's address needs the environment variable %s, which is not set", variable)
		}
		return os.Getenv(variable)
	}
	var err error
	c.base, err = url.Parse(plan.SplitAddress(s.URL).Fill(valueOf).String())
	if err != nil {
		return errors.New("the server's URL is not valid")
	}
	if c.service != "" {
		c.layouts = []layout{{root: serviceRoot(c.base.Path, s), version: "/v1"}}
		c.base.RawQuery = strings.Trim(altSSE.ReplaceAllString(c.base.RawQuery, "$1"), "&")
	} else {
		c.layouts = layoutsOf(c.base.EscapedPath(), s)
	}
	c.ownPath, c.ownQuery, _ = strings.Cut(s.Path, "?")
	c.ownQuery = plan.Address{Query: c.ownQuery}.Fill(valueOf).Query
	return missing
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// URL returns the address of a path, which may have a query, below the server's base. It may hold secrets.
func (c *Client) URL(path string) *url.URL { return c.urlBy(c.layouts[0], path) }

func (c *Client) urlBy(l layout, path string) *url.URL {
	path, query, _ := strings.Cut(path, "?")
	if path != "" && path == c.ownPath {
		path, query = l.prefix+path, c.ownQuery
	} else if route, belowV1 := strings.CutPrefix(path, "/v1/"); belowV1 {
		path = l.version + "/" + route
	}
	u := *c.base
	u.RawPath = l.root + escapePath(path)
	if c.service != "" && path != c.ownPath {
		u.RawPath = l.root + path // A service's protocol has escaped it.
	}
	u.Path, _ = url.PathUnescape(u.RawPath) // Both parts are well escaped.
	u.RawQuery = strings.ReplaceAll(strings.Trim(u.RawQuery+"&"+query, "&"), " ", "%20")
	return &u
}

// OtherAddress returns a client that reads the server's URL in the other way, or nil if there is only one.
func (c *Client) OtherAddress() *Client {
	if len(c.layouts) < 2 {
		return nil
	}
	other := *c
	other.layouts = []layout{c.layouts[1], c.layouts[0]}
	return &other
}

// settleAddress asks the server which reading of its URL is right, where /v1 may be needed though the URL has a
// version, as behind Kubernetes' /api/v1/…/proxy, or the URL's own /v1 may not belong before the user's path.
func (c *Client) settleAddress(ctx context.Context, s plan.Server) {
	other := c.OtherAddress()
	if other == nil || c.layouts[0].version != "" && c.layouts[0].prefix == "" {
		return
	}
	// A route that takes only a POST answers a GET with 405 on most servers.
	for _, path := range []string{s.PostPath(), api.ModelsPath} {
		if c.has(ctx, path) {
			return
		}
		if other.has(ctx, path) {
			c.layouts = other.layouts
			return
		}
	}
}

func (c *Client) has(ctx context.Context, path string) bool {
	_, err := c.Ask(ctx, path, nil)
	refused, _ := errors.AsType[refusedError](err)
	return err == nil || refused.status == http.StatusMethodNotAllowed
}

// deployment returns the name of the Azure deployment that the URL leads to, if it does.
func (c *Client) deployment() string {
	match := azureDeployment.FindStringSubmatch(c.URL("").Path)
	if match == nil {
		return ""
	}
	return match[1]
}
