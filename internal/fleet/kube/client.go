package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig whose user has that auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/inferbench/inferbench/internal/fleet"
)

const (
	callTimeout = 20 * time.Second
	// maxOutage is how long the API server may be away before callWithRetry gives up.
	maxOutage = 30 * time.Second
)

// A scope is where in the user's kubeconfig to work. What is empty has its usual default.
type scope struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
}

// A client speaks plain JSON to one namespace. client-go's typed clients would bring in every API group.
type client struct {
	scope
	config *rest.Config
	server *url.URL
	http   *http.Client
}

// silenceKlog keeps client-go from logging each broken stream to the terminal, since we return those errors.
var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// connect reads the credentials, and sends nothing.
func connect(kubeconfig string, at scope) (*client, error) {
	silenceKlog()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: at.Context}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%w for Kubernetes: "+
			"there is no kubeconfig with a current context, and this is not a pod", fleet.ErrNoAccess)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	raw, _ := loader.RawConfig() // it has just been read
	contextNamespace, _, _ := loader.Namespace()
	at.Context = cmp.Or(at.Context, raw.CurrentContext)
	at.Namespace = cmp.Or(at.Namespace, contextNamespace, "default")
	config.UserAgent = "inferbench"
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	return &client{scope: at, config: config, server: server, http: httpClient}, nil
}

// inNamespace returns a client for another namespace. An empty one means all namespaces.
func (c *client) inNamespace(namespace string) *client {
	other := *c
	other.Namespace = namespace
	return &other
}

// url returns the address of a kind of resource, or of something below it.
func (c *client) url(query url.Values, resource string, below ...string) *url.URL {
	u := c.server.JoinPath(apiPath(resource))
	if c.Namespace != "" {
		u = u.JoinPath("namespaces", c.Namespace)
	}
	u = u.JoinPath(resource).JoinPath(below...)
	u.RawQuery = query.Encode()
	return u
}

func apiPath(resource string) string {
	switch resource {
	case "jobs":
		return "apis/batch/v1"
	case accessReviews:
		return "apis/authorization.k8s.io/v1"
	}
	return "api/v1"
}

// call makes one request. A refusal is an *apierrors.StatusError, in Kubernetes' own words.
func (c *client) call(ctx context.Context, method string, u *url.URL, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var payload []byte
	if body != nil {
		payload, _ = json.Marshal(body) // it holds only JSON's own types, so this cannot fail
	}
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return c.unreachable(err)
	}
	if response.StatusCode >= 300 {
		var status meta.Status
		if json.Unmarshal(text, &status) != nil || status.Kind != "Status" {
			// A proxy's 404 must not be taken to mean that a Job has gone.
			return fmt.Errorf("%s answered %s: %.200s", c.server.Redacted(), response.Status, bytes.TrimSpace(text))
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(text, answer)
}

func (c *client) unreachable(err error) error {
	return fmt.Errorf("reach the cluster at %s: %w", c.server.Redacted(), cmp.Or(errors.Unwrap(err), err))
}

// callWithRetry repeats a call that is safe to repeat, until the API server has given its own answer.
func (c *client) callWithRetry(ctx context.Context, method string, u *url.URL, body, answer any) error {
	began := time.Now()
	for {
		err := c.call(ctx, method, u, body, answer)
		if err == nil || isFinal(err) || time.Since(began) > maxOutage {
			return err
		}
		if pause(ctx, time.Second) != nil {
			return err
		}
	}
}

// isFinal reports whether the API server itself has refused a call, and would refuse it again.
func isFinal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code < 500 && status.ErrStatus.Code != http.StatusTooManyRequests
}

func list[T any](ctx context.Context, c *client, resource string, query url.Values) ([]T, error) {
	var answer struct{ Items []T }
	err := c.callWithRetry(ctx, http.MethodGet, c.url(query, resource), nil, &answer)
	return answer.Items, err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
