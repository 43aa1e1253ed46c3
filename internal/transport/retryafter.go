package transport

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// retryAfter returns how long a refusal asks the client to wait, or 0. OpenAI and Azure also give it in milliseconds.
func retryAfter(header http.Header) time.Duration {
	if wait, ok := amountOf(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait
	}
	if wait, ok := amountOf(header.Get("Retry-After"), time.Second); ok {
		return wait
	}
	then, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // The server's clock need not agree with ours.
	if err != nil {
		now = time.Now()
	}
	return min(max(0, then.Sub(now)), longestWait)
}

// longestWait keeps an absurd number from overflowing.
const longestWait = 365 * 24 * time.Hour

func amountOf(text string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return time.Duration(min(n*float64(unit), float64(longestWait))), err == nil && n >= 0
}
