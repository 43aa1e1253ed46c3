package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// A client talks to a server that is starting.
type client struct {
	url    string
	header http.Header
}

// direct uses no proxy and follows no redirect, so that a key goes nowhere else.
var direct = &http.Transport{DisableKeepAlives: true}

var errSilent = errors.New("connected, but the server did not answer")

// send returns the reply's status, or 0 where there was none. Any but 2xx is also an error.
func (c client) send(ctx context.Context, method, path string, body io.Reader) (status int, err error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	ctx = httptrace.WithClientTrace(ctx, trace)
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return 0, err
	}
	if c.header != nil {
		req.Header = c.header.Clone()
		req.Host = c.header.Get("Host")
	}
	resp, err := direct.RoundTrip(req)
	if err != nil && connected.Load() && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errSilent
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return resp.StatusCode, nil
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1024)) // the status alone will do
	return resp.StatusCode, fmt.Errorf("%s: %s %s", path, resp.Status, bytes.TrimSpace(text))
}

func (c client) post(ctx context.Context, path string, fields map[string]any) (status int, err error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return 0, err
	}
	return c.send(ctx, http.MethodPost, path, bytes.NewReader(body))
}

// awaitHealth polls until the server is healthy. When ctx ends, it returns the last failure.
func (c client) awaitHealth(ctx context.Context, path string) error {
	var last error
	var answered bool
	began := time.Now()
	for {
		status, err := c.health(ctx, path)
		switch {
		case err == nil:
			return nil
		case status == http.StatusUnauthorized || status == http.StatusForbidden:
			return fmt.Errorf("the server wants another API key (see api_key_env): %w", err)
		case ctx.Err() != nil && errors.Is(err, errSilent) && !answered:
			return err // this says more than a connection that was refused before the server listened
		case ctx.Err() != nil:
			return cmp.Or(last, err)
		}
		last = err
		answered = status != 0
		// The pause grows with the wait, so that the start-up time is right to about 1%.
		pause := min(pollInterval+time.Since(began)/100, time.Second)
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

// health asks once. An empty path means /health, or else /v1/models.
func (c client) health(ctx context.Context, path string) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	status, err = c.send(ctx, http.MethodGet, cmp.Or(path, "/health"), nil)
	// /v1/models is asked only where there is no /health, since some servers list a model while they still load it.
	missing := status/100 == 3 || status/100 == 4 || status == http.StatusNotImplemented
	if path == "" && missing {
		return c.send(ctx, http.MethodGet, "/v1/models", nil)
	}
	return status, err
}
