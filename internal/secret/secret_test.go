package secret_test

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/inferbench/inferbench/internal/secret"
)

// starred shortens each Redacted to a star.
func starred(text string) string { return strings.ReplaceAll(text, secret.Redacted, "*") }

func TestScrub(t *testing.T) {
	for _, c := range []struct {
		name       string
		scrubber   secret.Scrubber
		text, want string
	}{
		{"the zero value", secret.Scrubber{}, "abcd", "abcd"},
		{"the longest first", secret.New("abcd", "abcd-long"), "aabcd abcd-long abcd-lo abc", "a* * *-lo abc"},
		{"short values stay", secret.New("1", "abc", "", "wxyz"), "1 abc wxyz", "1 abc *"},
		{"short keys go", secret.AnyLength("abc", ""), "1 abc", "1 *"},
		{"side by side", secret.New("abcd"), "abcdabcd", "**"},
		{"overlapping", secret.New("abcd", "cdefghij"), "<abcdefghij>", "<*>"},
		{"one inside another", secret.New("bcde", "abcdef"), "abcdef bcde", "* *"},
		{"over several lines", secret.New("ab\ncd"), "ab\ncd\n", "*\n"},
		{"part of the replacement", secret.New("long-key", "DACT"), "long-key", "*"},
	} {
		if got := starred(c.scrubber.Scrub(c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNewLeavesItsArgumentAlone(t *testing.T) {
	values := []string{"1", "abcd", "abcdef"}
	secret.New(values...)
	if !slices.Equal(values, []string{"1", "abcd", "abcdef"}) {
		t.Errorf("the values became %q", values)
	}
}

func TestScrubberSurvivesJSON(t *testing.T) {
	type job struct{ Secrets secret.Scrubber }
	const text = "1 abcd <abcd\"é>"
	for _, sent := range []secret.Scrubber{{}, secret.New("1", "abcd", "<abcd\"é>"), secret.AnyLength("1")} {
		data, err := json.Marshal(job{sent})
		if err != nil {
			t.Fatal(err)
		}
		var received job
		if err := json.Unmarshal(data, &received); err != nil {
			t.Fatal(err)
		}
		want := sent.Scrub(text)
		if got := received.Secrets.Scrub(text); got != want {
			t.Errorf("%s: got %q, want %q", data, got, want)
		}
	}
}

// randomText has few letters, so that secrets often occur, overlap and nearly occur.
func randomText(random *rand.Rand, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = "aab\n"[random.IntN(4)]
	}
	return string(text)
}

func randomPieces(random *rand.Rand, text string) []string {
	var pieces []string
	for text != "" {
		n := min(random.IntN(8), len(text))
		pieces = append(pieces, text[:n])
		text = text[n:]
	}
	return pieces
}

// outsideSecrets returns the bytes of text that are part of no occurrence of any value.
func outsideSecrets(text string, values []string) string {
	marked := []byte(text)
	for i := range text {
		for _, value := range values {
			if strings.HasPrefix(text[i:], value) {
				copy(marked[i:], strings.Repeat("*", len(value)))
			}
		}
	}
	return strings.ReplaceAll(string(marked), "*", "")
}

func TestAnySplitOfAStreamGivesTheSameAsTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		values := make([]string, random.IntN(4))
		for i := range values {
			values[i] = randomText(random, 1+random.IntN(7))
		}
		scrubber := secret.AnyLength(values...)
		text := randomText(random, random.IntN(60))
		want := scrubber.Scrub(text)
		if strings.ReplaceAll(want, secret.Redacted, "") != outsideSecrets(text, values) {
			t.Fatalf("%q without %q is %q, which hides too much or too little", text, values, want)
		}

		pieces := randomPieces(random, text)
		var written strings.Builder
		var sources []io.Reader
		writer := scrubber.Writer(&written)
		for _, piece := range pieces {
			if n, err := io.WriteString(writer, piece); n != len(piece) || err != nil {
				t.Fatalf("wrote %d bytes of %q: %v", n, piece, err)
			}
			sources = append(sources, strings.NewReader(piece))
		}
		if err := writer.Close(); err != nil || written.String() != want {
			t.Fatalf("%q without %q: wrote %q, %v; want %q", pieces, values, written.String(), err, want)
		}
		if err := iotest.TestReader(scrubber.Reader(io.MultiReader(sources...)), []byte(want)); err != nil {
			t.Fatalf("%q without %q: %v", pieces, values, err)
		}
	}
}

func TestWriterHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	var log strings.Builder
	writer := secret.New("abcd").Writer(&log)
	if _, err := io.WriteString(writer, "abcd, then abc"); err != nil || starred(log.String()) != "*, then " {
		t.Errorf("got %q, %v", log.String(), err)
	}
	for range 2 {
		if err := writer.Close(); err != nil || starred(log.String()) != "*, then abc" {
			t.Errorf("after Close: got %q, %v", log.String(), err)
		}
	}
}

func TestReaderDropsASecretThatAFailureCutShort(t *testing.T) {
	source := io.MultiReader(strings.NewReader("key: abc"), iotest.ErrReader(io.ErrUnexpectedEOF))
	got, err := io.ReadAll(secret.New("abcd").Reader(source))
	if string(got) != "key: " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}
