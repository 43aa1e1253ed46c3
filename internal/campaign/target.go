package campaign

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/torchserve"
	"github.com/inferbench/inferbench/internal/wire"
)

// A target is a server's address, with what it takes to be let in.
type target struct {
	base      *url.URL // without /v1
	header    http.Header
	tls       *tls.Config
	transport *http.Transport
	secrets   []string
	// managementKey is a TorchServe's.
	managementKey string
	// others are the further copies of a server that has several.
	others []*target

	model   string // the name to send
	version string
	isTGI   bool
}

func newTarget(cell plan.Cell) (*target, error) {
	s := cell.Server
	base, err := url.Parse(s.URL)
	if err != nil {
		return nil, errors.New("the server's URL is not valid")
	}
	t := &target{base: base, tls: &tls.Config{InsecureSkipVerify: s.Insecure}}
	if path := s.PostPath(); path != "" {
		base.Path = strings.TrimRight(base.Path, "/")
		base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, path), "/v1"), ""
	}
	// A transport follows no redirect, so the key goes to no other host.
	t.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: t.tls, IdleConnTimeout: time.Second}
	if s.CACert != "" {
		pem, err := os.ReadFile(cell.Path(s.CACert))
		if err != nil {
			return nil, err
		}
		if t.tls.RootCAs = x509.NewCertPool(); !t.tls.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", s.CACert)
		}
	}
	if s.APIKeyFile != "" {
		s.APIKeyFile = cell.Path(s.APIKeyFile)
	}
	if s.TorchServe.KeyFile != "" {
		s.TorchServe.KeyFile = cell.Path(s.TorchServe.KeyFile)
	}
	return t, t.authorize(s)
}

// authorize sets the headers that may be secret, and notes their values for scrub.
func (t *target) authorize(s plan.Server) error {
	key, err := apiKey(s)
	if file := s.TorchServe.KeyFile; file != "" {
		var keys torchserve.Keys
		keys, err = torchserve.ReadKeys(file)
		key, t.managementKey = keys.Inference, keys.Management
	}
	if err != nil {
		return err
	}
	t.header = api.Lookup(s.API).Header(key)
	if user := t.base.User; user != nil {
		t.header.Set("Authorization", wire.BasicAuth(user))
		password, _ := user.Password()
		t.secrets = append(t.secrets, password, t.header.Get("Authorization"))
		t.base.User = nil
	}
	for _, values := range t.base.Query() {
		t.secrets = append(t.secrets, values...)
	}
	for name, value := range s.Headers {
		value = plan.Variable.ReplaceAllStringFunc(value, func(reference string) string {
			variable := plan.Variable.FindStringSubmatch(reference)[1]
			if os.Getenv(variable) == "" {
				err = fmt.Errorf("the header %s needs the environment variable %s, which is not set", name, variable)
			}
			return os.Getenv(variable)
		})
		t.header.Set(name, value)
		t.secrets = append(t.secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	// Replacing a value as short as "1" would wreck the messages, and hide nothing.
	t.secrets = slices.DeleteFunc(append(t.secrets, key, t.base.RawQuery), func(s string) bool { return len(s) < 4 })
	slices.SortFunc(t.secrets, func(a, b string) int { return len(b) - len(a) })
	return err
}

func apiKey(s plan.Server) (string, error) {
	usual := "OPENAI_API_KEY"
	if s.API == "anthropic" {
		usual = "ANTHROPIC_API_KEY"
	} else if s.IsTorchServe() {
		usual = ""
	}
	place := cmp.Or(s.APIKeyFile, s.APIKeyEnv, usual)
	key := os.Getenv(place)
	if s.APIKeyFile != "" {
		text, err := textfile.Read(s.APIKeyFile, 64<<10)
		if err != nil {
			return "", fmt.Errorf("read the API key: %w", err)
		}
		key = string(text)
	}
	key = strings.TrimSpace(key)
	if key == "" && s.APIKeyFile+s.APIKeyEnv != "" || strings.ContainsAny(key, "\r\n") {
		return "", fmt.Errorf("%s must hold the API key, on one line", place)
	}
	return key, nil
}

// scrub takes the secrets out of a message: servers quote the keys that they refuse.
func (t *target) scrub(message string) string {
	for _, value := range t.secrets {
		message = strings.ReplaceAll(message, value, secret.Redacted)
	}
	return message
}

func (t *target) String() string { return plan.PublicURL(t.base.String()) }

func (t *target) url(path string) *url.URL {
	u := *t.base
	u.Path += path
	return &u
}

// endpoint is where to post. A content type replaces the protocol's own.
func (t *target) endpoint(path, contentType string) (*wire.Endpoint, error) {
	header := t.header.Clone()
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	return wire.NewEndpoint(t.url(path), header, t.tls)
}

// local reports whether the server is on this machine.
func (t *target) local() bool {
	address := net.ParseIP(t.base.Hostname())
	return address.IsLoopback() || address.IsUnspecified() || t.base.Hostname() == "localhost"
}
