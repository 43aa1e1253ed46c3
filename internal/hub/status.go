package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/secret"
)

// A statusError is a reply other than the file.
type statusError struct {
	code       int
	message    string
	retryAfter time.Duration
}

func (e *statusError) Error() string { return e.message }

func (e *statusError) temporary() bool {
	return e.code >= 500 || e.code == http.StatusTooManyRequests || e.code == http.StatusRequestTimeout
}

func isMissing(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == http.StatusNotFound
}

func newStatusError(resp *http.Response, hasToken bool) *statusError {
	host := resp.Request.URL.Host
	message := fmt.Sprintf("%s answered %d %s", host, resp.StatusCode, http.StatusText(resp.StatusCode))
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the status is enough
	if reason := cmp.Or(resp.Header.Get("X-Error-Message"), gjson.GetBytes(body, "error").Str); reason != "" {
		token := strings.TrimPrefix(resp.Request.Header.Get("Authorization"), "Bearer ")
		message += fmt.Sprintf(" (%.300q)", secret.New(token).Scrub(reason))
	}
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		// The Hub also answers 401 for a repository that does not exist.
		message += ": it is gated, private or misspelt; accept its terms on its Hub page, and "
		if hasToken {
			message += "check that the token (HF_TOKEN, or the saved one) is valid and may read it"
		} else {
			message += "set HF_TOKEN"
		}
	case http.StatusNotFound:
		message += ": check the name against its Hub page"
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16) // a date falls back on our own wait
	return &statusError{code: resp.StatusCode, message: message, retryAfter: time.Duration(seconds) * time.Second}
}
