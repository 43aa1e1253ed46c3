package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	// maxTries is how many tries in a row may get no further into the file.
	maxTries = 5
	// silentTries is that limit for a server that has never answered.
	silentTries = 2
	// maxWait caps the wait that a server asks for with Retry-After.
	maxWait = 30 * time.Second
)

var errWebPage = errors.New("the reply is a web page, not the file: check HF_ENDPOINT and any proxy")

// fetch downloads a URL into a partial file, which the caller publishes or discards.
func (c *Client) fetch(ctx context.Context, from string, progress *meter) (part string, err error) {
	if c.offline {
		return "", errors.New("it is not in the cache, and HF_HUB_OFFLINE forbids a download")
	}
	endpoint, err := url.Parse(c.endpoint)
	valid := err == nil && endpoint.Host != "" && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	if !valid {
		return "", errors.New("HF_ENDPOINT must be an http:// or https:// URL")
	}
	file, err := c.newPart()
	if err != nil {
		return "", err
	}
	d := &download{
		client:   c,
		http:     &http.Client{Transport: newTransport(endpoint, c.token)},
		url:      from,
		file:     file,
		progress: progress,
	}
	defer d.http.CloseIdleConnections()
	err = d.retry(ctx)
	if err == nil {
		err = file.Sync() // or a power cut could leave the name without the bytes
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		discard(file.Name())
		return "", err
	}
	progress.finish(d.done)
	return file.Name(), nil
}

// A download is the state that lasts from one try to the next.
type download struct {
	client   *Client
	http     *http.Client
	url      string
	file     *os.File
	progress *meter

	answered    bool   // by the server, in any try
	etag        string // of the bytes so far; empty if they cannot be resumed
	done, total int64
}

// retry tries until the file is whole, or another try would not help.
func (d *download) retry(ctx context.Context) error {
	var furthest int64
	for tries := 1; ; tries++ {
		err := d.try(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if d.etag != "" && d.done > furthest {
			furthest = d.done
			tries = 1 // a try that got further starts the count again
		}
		wait := d.client.backOff << (tries - 1)
		status, isStatus := errors.AsType[*statusError](err)
		_, isDisk := errors.AsType[*fs.PathError](err)
		switch {
		case isStatus && !status.temporary(), isDisk, errors.Is(err, errWebPage):
			return err
		case !d.answered && (tries == silentTries || isDial(err)):
			return fmt.Errorf("%w; check the network and HF_ENDPOINT", err)
		case tries == maxTries:
			return fmt.Errorf("after %d tries: %w", tries, err)
		case isStatus:
			wait = min(max(wait, status.retryAfter), maxWait)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

func isDial(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// try makes one request, for the whole file or for the rest of it.
func (d *download) try(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := d.client.stall
	stallTimer := time.AfterFunc(stall, func() { cancel(fmt.Errorf("nothing arrived for %v", stall)) })
	defer stallTimer.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return err
	}
	if d.etag != "" && d.done > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.done))
		req.Header.Set("If-Range", d.etag)
	}
	resp, err := d.http.Do(req)
	if err != nil {
		// Unwrapping leaves out the URL, which after a redirect is long and signed.
		return fmt.Errorf("cannot reach %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	d.answered = true
	if err := d.accept(resp); err != nil {
		return err
	}
	return d.copyBody(resp.Body, stallTimer)
}

// copyBody appends body to the file. The timer runs only during a read, and cancels a download that stalls.
func (d *download) copyBody(body io.Reader, stallTimer *time.Timer) error {
	buffer := make([]byte, 256<<10)
	for {
		stallTimer.Reset(d.client.stall)
		n, readErr := body.Read(buffer)
		stallTimer.Stop() // a slow disk is not the server's silence
		if _, err := d.file.WriteAt(buffer[:n], d.done); err != nil {
			return err
		}
		d.done += int64(n)
		d.progress.update(time.Now(), d.done, d.total)
		if readErr == io.EOF && (d.total < 0 || d.done == d.total) {
			return nil
		}
		if readErr != nil {
			return fmt.Errorf("the download broke off after %d bytes: %w", d.done, readErr)
		}
	}
}

// accept checks that a reply's body starts the file, or continues it exactly.
func (d *download) accept(resp *http.Response) error {
	etag := resp.Header.Get("ETag")
	switch resp.StatusCode {
	case http.StatusOK:
		// A captive portal's page must not be cached for good.
		if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") && !strings.HasSuffix(d.url, ".html") {
			return errWebPage
		}
		d.done = 0
		d.total = resp.ContentLength
		d.etag = etag
		if d.total < 0 || strings.HasPrefix(etag, "W/") {
			d.etag = ""
		}
		return d.file.Truncate(0)
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		want := fmt.Sprintf("bytes %d-%d/%d", d.done, d.total-1, d.total)
		if etag == "" || etag != d.etag || resp.Header.Get("Content-Range") != want {
			d.etag = "" // the next try starts again
			return errors.New("the server sent the wrong part of the file")
		}
		return nil
	default:
		return newStatusError(resp, d.client.token != "")
	}
}
