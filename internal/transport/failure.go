package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/wire"
)

var (
	errTruncated = errors.New("the stream ended with no finish reason and no terminator")
	errEmpty     = errors.New("the reply held no output, no usage and no finish reason")
	errEndless   = fmt.Errorf("the stream went on past %d chunks", maxChunks)
)

// An unsignedError kept a request from leaving. Like a failure to connect, it stops a job if it lasts.
type unsignedError struct{ error }

func (e unsignedError) Unwrap() error { return e.error }

func refusal(x *wire.Exchange) error {
	// The status is enough to go by, so a body that cannot be read is no further error.
	body, _ := io.ReadAll(io.LimitReader(x, 16<<10))
	if name := api.AWSErrorName(x.Header, string(body)); name != "" {
		return api.AWSError(x.Status, name, string(body))
	}
	message := cmp.Or(api.Explain(string(body)), http.StatusText(x.Status))
	if location := x.Header.Get("Location"); location != "" {
		message = "redirected to " + location
	}
	return api.StatusError{Status: x.Status, Message: message}
}

// failure describes an error for the record. It returns nil for nil.
func (t *HTTP) failure(err error, status int) *load.Failure {
	if err == nil {
		return nil
	}
	message := err.Error()
	if t.config.Scrub != nil {
		message = t.config.Scrub(message) // before it is cut, which could leave half a secret
	}
	kind := kindOf(err)
	failure := &load.Failure{Kind: kind, Message: fmt.Sprintf("%.500s", message)}
	if refused, ok := errors.AsType[api.StatusError](err); ok && refused.Status != status {
		failure.Status = refused.Status
	}
	failure.Class = record.Classify(kind, cmp.Or(failure.Status, status))
	began := status/100 == 2 // A stream that has begun was worked on, whatever its error stands for.
	failure.TurnedAway = !began && turnedAway(kind, cmp.Or(failure.Status, status))
	return failure
}

// turnedAway reports whether a call that failed so was never worked on. AWS gives 424 where a model failed at its work.
func turnedAway(kind string, status int) bool {
	const overloaded = 529 // Anthropic's own
	switch status {
	case 0:
		class := record.Classify(kind, status)
		return class == record.Unreachable || class == record.ClientLimit
	case http.StatusRequestTimeout, http.StatusFailedDependency:
		return false
	}
	return status/100 == 3 || status/100 == 4 || status == http.StatusServiceUnavailable || status == overloaded
}

func kindOf(err error) string {
	if refused, ok := errors.AsType[api.StatusError](err); ok {
		return record.StatusKind(refused.Status)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return record.Cancelled
	case errors.As(err, new(unsignedError)):
		return record.Unsigned
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return record.Files
	case errors.As(err, new(wire.ConnectError)):
		return record.Connect
	case errors.Is(err, wire.ErrTimeout):
		return record.Timeout
	case errors.Is(err, errTruncated), errors.Is(err, wire.ErrCutFrame):
		return record.Truncated
	case errors.As(err, new(api.ServerError)):
		return record.Server
	case errors.Is(err, api.ErrMalformed), errors.Is(err, wire.ErrTooLarge), errors.Is(err, wire.ErrBadFrame),
		errors.Is(err, errEmpty), errors.Is(err, errEndless):
		return record.Malformed
	}
	return record.Connection
}
