// Package secret takes the values of keys, tokens and passwords out of messages and logs.
package secret

import (
	"encoding/json"
	"slices"
)

// Redacted stands in for a value that may be secret.
const Redacted = "REDACTED"

// minLength is the length of the shortest value that New hides.
const minLength = 4

// A Scrubber replaces secrets with Redacted. Secrets that overlap in the text are replaced together, so that no part
// of either shows. The zero value scrubs nothing. A Scrubber is safe for concurrent use.
type Scrubber struct {
	values []string // the longest first, and none empty
}

// New returns a Scrubber for values that may be secret, such as those of headers and environment variables.
// It ignores those under four bytes: replacing every "1" would wreck a log, and hide nothing.
func New(values ...string) Scrubber { return atLeast(minLength, values) }

// AnyLength is like New, but hides short values too. It is for a value that is known to be a key, or for a message
// that is better wrecked than leaked.
func AnyLength(values ...string) Scrubber { return atLeast(1, values) }

// With returns a Scrubber that also hides values, as New would.
func (s Scrubber) With(values ...string) Scrubber {
	return AnyLength(slices.Concat(s.values, New(values...).values)...)
}

func atLeast(length int, values []string) Scrubber {
	var kept []string
	for _, value := range values {
		if len(value) >= length && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	slices.SortStableFunc(kept, func(a, b string) int { return len(b) - len(a) })
	return Scrubber{kept}
}

// Scrub returns text without the secrets.
func (s Scrubber) Scrub(text string) string {
	if len(s.values) == 0 {
		return text
	}
	whole := stream{scrubber: s}
	return string(whole.next([]byte(text), true))
}

// MarshalJSON writes the secrets themselves, for another process to scrub with. Keep the result off the disk.
func (s Scrubber) MarshalJSON() ([]byte, error) { return json.Marshal(s.values) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Scrubber) UnmarshalJSON(data []byte) error {
	var values []string
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*s = AnyLength(values...)
	return nil
}

// match returns the length of the longest secret that text starts with, or 0. Text must not be empty.
// Unless text ends the stream, it may be the start of a longer secret: then the match is undecided.
func (s Scrubber) match(text []byte, last bool) (length int, undecided bool) {
	for _, value := range s.values {
		n := min(len(value), len(text))
		if text[0] != value[0] || string(text[:n]) != value[:n] {
			continue
		}
		if n == len(value) {
			return n, false
		}
		if !last {
			return 0, true
		}
	}
	return 0, false
}
