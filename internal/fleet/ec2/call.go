package ec2

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
)

const (
	callTimeout = time.Minute
	// maxTries is how often a call that gets no clear answer is made.
	maxTries = 8
	// settleTime is how long something that may have been made gets to show up, before it is taken not to exist.
	settleTime = 20 * time.Second
	// retryWindow is how long we retry a throttled call, or wait for something that was made to show up.
	retryWindow = 5 * time.Minute
)

// An apiError is EC2's own error, without the SDK's wrapping.
type apiError struct {
	action, code, message string
	status                int
}

func (e *apiError) Error() string { return fmt.Sprintf("%s: %s: %s", e.action, e.code, e.message) }

// unwrapSDKError returns an *apiError if EC2 answered with an error, and any other error as it is.
func unwrapSDKError(action string, err error) error {
	sdkErr, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	unwrapped := &apiError{action: action, code: sdkErr.ErrorCode(), message: sdkErr.ErrorMessage()}
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		unwrapped.status = reply.HTTPStatusCode()
	}
	return unwrapped
}

func errorCode(err error) string {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e.code
	}
	return ""
}

func hasCode(err error, codes ...string) bool { return slices.Contains(codes, errorCode(err)) }

func notFound(err error) bool { return strings.HasSuffix(errorCode(err), ".NotFound") }

func throttled(err error) bool {
	return hasCode(err, "RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottled")
}

// noCapacity reports whether a launch was refused for a reason that may not hold in another zone.
func noCapacity(err error) bool {
	return strings.HasPrefix(errorCode(err), "Insufficient") ||
		hasCode(err, "Unsupported", "SpotMaxPriceTooLow", "UnfulfillableCapacity", "ReservationCapacityExceeded")
}

// mayHaveWorked reports whether a call failed in such a way that it may have taken effect all the same.
func mayHaveWorked(err error) bool {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e.status >= 500 && !throttled(err) && !noCapacity(err)
	}
	return err != nil
}

// action returns the operation's name in EC2's API.
func (operation[In, Out]) action() string {
	return strings.TrimSuffix(reflect.TypeFor[In]().Name(), "Input")
}

// once makes a call, and repeats it only while it is throttled.
func (op operation[In, Out]) once(ctx context.Context, in *In) (*Out, error) {
	var delay backoff
	began := time.Now()
	for {
		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		out, err := op(callCtx, in)
		cancel()
		err = unwrapSDKError(op.action(), err)
		if !throttled(err) || time.Since(began) > retryWindow {
			return out, err
		}
		if delay.wait(ctx) != nil {
			return out, err
		}
	}
}

// do makes a call that is safe to repeat, and repeats it if there was no clear answer.
func (op operation[In, Out]) do(ctx context.Context, in *In) (*Out, error) {
	var delay backoff
	for try := 1; ; try++ {
		out, err := op.once(ctx, in)
		if !mayHaveWorked(err) || try == maxTries {
			return out, err
		}
		if delay.wait(ctx) != nil {
			return out, err
		}
	}
}

// allPages reads every page of a list, in which even an empty page may not be the last. Token points at the
// request's NextToken, and page returns an answer's items and token. What was read before an error is returned with it.
func allPages[In, Out, Item any](
	ctx context.Context, op operation[In, Out], in *In, token **string, page func(*Out) ([]Item, *string),
) ([]Item, error) {
	var items []Item
	for {
		out, err := op.do(ctx, in)
		if err != nil {
			return items, err
		}
		more, next := page(out)
		items = append(items, more...)
		*token = next
		if aws.ToString(next) == "" {
			return items, nil
		}
	}
}

// A backoff is a series of waits that grow. They have jitter, so that hosts do not retry in step.
type backoff struct{ last time.Duration }

func (b *backoff) wait(ctx context.Context) error {
	b.last = min(max(2*b.last, 250*time.Millisecond), 10*time.Second)
	select {
	case <-time.After(b.last/2 + rand.N(b.last/2)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
