package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const content = "0123456789abcdefghij"

// inTurn answers each request with the next handler, and repeats the last.
func inTurn(calls *atomic.Int32, handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		turn := min(int(calls.Add(1)), len(handlers))
		handlers[turn-1](w, r)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, `{"error":"the reason"}`)
	}
}

func whole(etag, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
	}
}

// half promises content and sends half of it.
func half(etag string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", etag)
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		fmt.Fprint(w, content[:len(content)/2])
		w.(http.Flusher).Flush()
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func halfThenSilence(w http.ResponseWriter, r *http.Request) {
	half("")(w, r)
	silence(w, r)
}

func TestRecovers(t *testing.T) {
	rest := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "bytes=10-" {
			t.Errorf("Range is %q", r.Header.Get("Range"))
		}
		whole(`"1"`, content)(w, r)
	}
	changed := strings.ToUpper(content[10:] + content[:10])
	ignoresIfRange := func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Range")
		whole(`"2"`, changed)(w, r)
	}
	for name, c := range map[string]struct {
		turns []http.HandlerFunc
		want  string
	}{
		"busy":               {[]http.HandlerFunc{status(503), status(429), whole("", content)}, content},
		"resumed":            {[]http.HandlerFunc{half(`"1"`), status(500), rest}, content},
		"no ETag":            {[]http.HandlerFunc{half(""), whole("", content)}, content},
		"changed":            {[]http.HandlerFunc{half(`"1"`), whole(`"2"`, "new")}, "new"},
		"changed, yet a 206": {[]http.HandlerFunc{half(`"1"`), ignoresIfRange}, changed},
	} {
		t.Run(name, func(t *testing.T) {
			_, home := mockHub(t, inTurn(new(atomic.Int32), c.turns...))
			wantModelFile(t, impatient(), c.want)
			wantFiles(t, home, 1)
		})
	}
}

func TestFails(t *testing.T) {
	for _, c := range []struct {
		handler http.HandlerFunc
		want    string
		calls   int32
	}{
		{status(401), "set HF_TOKEN", 1},
		{status(403), "gated", 1},
		{status(404), `404 Not Found ("the reason")`, 1},
		{status(502), "after 5 tries", maxTries},
		{half(""), "broke off after 10 bytes", maxTries},
		{half(`"1"`), "broke off after 10 bytes", maxTries},
		{whole("", "<html>Sign in</html>"), "web page", 1},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "cannot reach", silentTries},
	} {
		var calls atomic.Int32
		_, home := mockHub(t, inTurn(&calls, c.handler))
		_, err := impatient().ModelFile(t.Context(), "o/m", "f.json")
		wantError(t, err, c.want)
		if calls.Load() != c.calls {
			t.Errorf("%s: %d requests, want %d", c.want, calls.Load(), c.calls)
		}
		wantFiles(t, home, 0)
	}
}

func TestStallsEnd(t *testing.T) {
	for _, handler := range []http.HandlerFunc{silence, halfThenSilence} {
		_, home := mockHub(t, handler)
		c := impatient()
		c.stall = 20 * time.Millisecond
		_, err := c.ModelFile(t.Context(), "o/m", "f.json")
		wantError(t, err, "nothing arrived for 20ms")
		wantFiles(t, home, 0)
	}
}

func TestUnreachableIsNotRetried(t *testing.T) {
	server, _ := mockHub(t, noRequests(t))
	server.Close()
	c := FromEnv()
	c.backOff = time.Hour
	_, err := c.ModelFile(t.Context(), "o/m", "f.json")
	wantError(t, err, "check the network")
}

func TestCancelLeavesNothing(t *testing.T) {
	_, home := mockHub(t, halfThenSilence)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := FromEnv()
	c.Progress = func(string, int64, int64) { cancel() }
	if _, err := c.ModelFile(ctx, "o/m", "f.json"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, home, 0)
}

func TestTwoDownloadsAtOnce(t *testing.T) {
	var halfway, clients sync.WaitGroup
	halfway.Add(2)
	_, home := mockHub(t, func(w http.ResponseWriter, r *http.Request) {
		half("")(w, r)
		halfway.Done()
		halfway.Wait()
		fmt.Fprint(w, content[len(content)/2:])
	})
	abandoned := filepath.Join(home, "inferbench", "partial", "old")
	write(t, abandoned, "x")
	if err := os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*abandonedAfter)); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		clients.Go(func() { wantModelFile(t, FromEnv(), content) })
	}
	clients.Wait()
	wantFiles(t, home, 1)
}

func TestProgressOfAnUnknownLength(t *testing.T) {
	mockHub(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, content)
		w.(http.Flusher).Flush()
	})
	var calls []string
	c := FromEnv()
	c.Progress = func(name string, done, total int64) { calls = append(calls, fmt.Sprintln(name, done, total)) }
	wantModelFile(t, c, content)
	if len(calls) < 2 || !strings.HasSuffix(calls[0], " -1\n") || calls[len(calls)-1] != "o/m/f.json 20 20\n" {
		t.Errorf("got %q", calls)
	}
}

func TestProgressIsThrottled(t *testing.T) {
	var got []int64
	m := newMeter("", func(_ string, done, _ int64) { got = append(got, done) })
	for done := range int64(7) {
		m.update(time.UnixMilli(100*done), done, 6)
	}
	m.finish(6)
	if want := []int64{0, 2, 4, 6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
