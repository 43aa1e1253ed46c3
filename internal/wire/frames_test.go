package wire

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const bom = "\xef\xbb\xbf"

// frames describes each frame of a body, and the error that ended it unless that was a clean end.
func frames(r io.Reader, framing Framing) []string {
	var got []string
	var f Frames
	f.Reset(r, framing)
	defer f.Reset(nil, framing)
	for {
		frame, err := f.Next()
		if errors.Is(err, io.EOF) {
			return got
		}
		if err != nil {
			return append(got, "failed: "+err.Error())
		}
		text := string(frame.Data)
		if frame.Error {
			text += " (error)"
		}
		if frame.Cut {
			text += " (cut)"
		}
		got = append(got, text)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestFrames(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	for _, c := range []struct {
		name    string
		framing Framing
		body    string
		want    []string
	}{
		{"LF", SSE, "data: a\n\ndata: b\n\n", []string{"a", "b"}},
		{"CRLF", SSE, "data: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n", []string{"a\nb", "c"}},
		{"CR", SSE, "data: a\rdata: b\r\rdata: c\r\r", []string{"a\nb", "c"}},
		{"no space", SSE, "data:a:b\n\n", []string{"a:b"}},
		{"several lines", SSE, "data: a\ndata\ndata:  b\n\n", []string{"a\n\n b"}},
		{
			"comments and other fields", SSE,
			":\n\n: ping\nid: 1\nevent: x\ndata: a\n: data: b\nretry: 5\n\n",
			[]string{"a"},
		},
		{"no data", SSE, "event: error\n\ndata:\n\n\ndata: a\n\n", []string{"a"}},
		{"byte order mark", SSE, bom + "data: a\n\n", []string{"a"}},
		{
			"error event", SSE,
			"event: error\ndata: a\n\ndata: b\nevent:error\n\ndata: c\n\n",
			[]string{"a (error)", "b (error)", "c"},
		},
		{"error field", SSE, "error: a\n\n", []string{"a (error)"}},
		{"JSON for a stream", SSE, bom + "\n{\n\n\"a\":1}", []string{"\n{\n\n\"a\":1}"}},
		{"cut in a line", SSE, "data: a\n\ndata: b", []string{"a", "b (cut)"}},
		{"cut between lines", SSE, "data: a\n\ndata: b\n", []string{"a", "b (cut)"}},
		{"cut in a comment", SSE, "data: a\n\n: pi", []string{"a"}},
		{"long line", SSE, "data: " + long + "\n\n", []string{long}},
		{"empty stream", SSE, "", nil},
		{"lines", Lines, bom + "{a}\n\n \nb\x00c\r\nd", []string{"{a}", "b", "c", "d (cut)"}},
		{"whole", Whole, bom + "data: a\n\nb", []string{"data: a\n\nb"}},
		{"empty whole", Whole, "", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, wrap := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader} {
				got := frames(wrap(strings.NewReader(c.body)), c.framing)
				if !slices.Equal(got, c.want) {
					t.Errorf("got %.60q, want %.60q", got, c.want)
				}
			}
		})
	}
}

func TestBrokenBodyGivesNoPartialFrame(t *testing.T) {
	for framing, want := range map[Framing][]string{SSE: {"a"}, Lines: {"data: a"}, Whole: nil} {
		body := io.MultiReader(strings.NewReader("data: a\n\ndata: b"), iotest.ErrReader(errors.New("reset")))
		got := frames(body, framing)
		if !slices.Equal(got, append(want, "failed: reset")) {
			t.Errorf("framing %d: got %q", framing, got)
		}
	}
}

func TestAnySplitGivesTheSameFrames(t *testing.T) {
	pieces := []string{
		"data: ", "data:", "\ndata: x", "event: error", "error:", ":",
		"\n", "\n\n", "\r", "\r\n", "\x00", " ", "{", "é", bom, strings.Repeat("y", 700),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var body string
		for range random.IntN(30) {
			body += pieces[random.IntN(len(pieces))]
		}
		for _, framing := range []Framing{SSE, Lines, Whole} {
			rest := strings.NewReader(body)
			most := 1 << random.IntN(10)
			split := readerFunc(func(p []byte) (int, error) {
				return rest.Read(p[:min(len(p), 1+random.IntN(most))])
			})
			got := frames(split, framing)
			want := frames(strings.NewReader(body), framing)
			if !slices.Equal(got, want) {
				t.Fatalf("framing %d of %q: got %q, want %q", framing, body, got, want)
			}
		}
	}
}

// A read beyond the frame would give the frame a later read's stamp.
func TestFramesDoNotReadAhead(t *testing.T) {
	for event, framing := range map[string]Framing{
		"data: a\n\n":     SSE,
		"data: a\r\r":     SSE,
		"data: a\r\n\r\n": SSE,
		"a\n":             Lines,
	} {
		var f Frames
		reads := 0
		body := readerFunc(func(p []byte) (int, error) {
			reads++
			return copy(p, event), nil
		})
		f.Reset(body, framing)
		for want := 1; want <= 3; want++ {
			_, err := f.Next()
			if err != nil || reads != want {
				t.Errorf("%q: frame %d came after %d reads, with error %v", event, want, reads, err)
			}
		}
	}
}

func TestEndlessMessageIsRefusedAndReleasesItsMemory(t *testing.T) {
	block := strings.Repeat("x", 4<<10)
	for _, c := range []struct {
		name    string
		framing Framing
		repeat  string
		others  int64 // what other streams have reserved
		most    int
	}{
		{"line", SSE, block, 0, maxFrame},
		{"event", SSE, "data: " + block[:200] + "\n", 0, 2 * maxFrame},
		{"lines", Lines, block, 0, maxFrame},
		{"whole", Whole, block, 0, maxWhole},
		{"shared limit", SSE, block, maxShared, smallBuffer},
	} {
		t.Run(c.name, func(t *testing.T) {
			sharedInUse.Add(c.others)
			defer sharedInUse.Add(-c.others)
			var f Frames
			read := 0
			endless := readerFunc(func(p []byte) (int, error) {
				n := copy(p, c.repeat)
				read += n
				if read > c.most {
					return 0, errors.New("read past the limit")
				}
				return n, nil
			})
			f.Reset(endless, c.framing)
			_, err := f.Next()
			if !errors.Is(err, ErrTooLarge) || sharedInUse.Load() <= c.others {
				t.Errorf("error %v with %d bytes reserved", err, sharedInUse.Load())
			}
			f.Reset(nil, SSE)
			reserved := sharedInUse.Load() - c.others
			held := cap(f.buf) + cap(f.data)
			if reserved != 0 || held > 0 {
				t.Errorf("still reserves %d bytes and holds %d", reserved, held)
			}
		})
	}
}
