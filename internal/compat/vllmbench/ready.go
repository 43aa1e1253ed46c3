package vllmbench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

const readyPause = 500 * time.Millisecond

// awaitServer asks for the list of models until the server answers. It sends no API key,
// because a 401 shows that the server is up just as well as a list does.
func (o *options) awaitServer(ctx context.Context, log io.Writer) error {
	if o.readySeconds == 0 {
		return nil
	}
	timeout := time.Duration(min(o.readySeconds, 1e9)) * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address := o.root()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/v1/models", nil)
	if err != nil {
		return err
	}
	transport := o.transport()
	cause := ping(transport, request)
	if cause == nil {
		return nil
	}
	fmt.Fprintf(log, "Waiting up to %d s for %s\n", o.readySeconds, address)
	for {
		select {
		case <-ctx.Done():
			return fmt.Errorf("--ready-check-timeout-sec: %s was not ready after %d s: %w",
				address, o.readySeconds, cause)
		case <-time.After(readyPause):
		}
		err := ping(transport, request)
		if err == nil {
			return nil
		}
		// An attempt that the deadline cut short says less about the server than the one before it.
		if ctx.Err() == nil {
			cause = err
		}
	}
}

// root returns the server's address without secrets, and without the /v1 that only some of its routes have.
func (o *options) root() string { return strings.TrimSuffix(plan.PublicURL(o.url()), "/v1") }

func (o *options) transport() http.RoundTripper {
	return &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: o.insecure},
		DisableKeepAlives: true,
	}
}

// ping sends the request, and returns nil for any answer that is not a server error.
func ping(transport http.RoundTripper, request *http.Request) error {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return errors.New("HTTP " + response.Status)
	}
	return nil
}
