package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/smithy-go/eventstream"

	"github.com/inferbench/inferbench/internal/hostedtest"
)

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func prelude(size, headersSize int) []byte {
	lengths := binary.BigEndian.AppendUint32(nil, uint32(size))
	return withChecksum(binary.BigEndian.AppendUint32(lengths, uint32(headersSize)))
}

func readEvents(r io.Reader) (events []string, held int, err error) {
	var s EventStream
	s.Reset(r)
	defer s.Reset(nil)
	for {
		eventType, payload, err := s.Next()
		if err != nil {
			return events, cap(s.in.buf), err
		}
		events = append(events, fmt.Sprintf("%s %s", eventType, payload))
	}
}

func TestEveryChangedBitAndEveryCutIsNoticed(t *testing.T) {
	frame := hostedtest.Frame("token", []byte("abc"))
	body := slices.Concat(frame, frame)
	for bit := range 8 * len(body) {
		changed := slices.Clone(body)
		changed[bit/8] ^= 1 << (bit % 8)
		events, _, err := readEvents(bytes.NewReader(changed))
		if !errors.Is(err, ErrBadFrame) || len(events) != bit/8/len(frame) {
			t.Fatalf("with bit %d changed: %q, %v", bit, events, err)
		}
	}
	for size := range len(body) + 1 {
		want := ErrCutFrame
		if size%len(frame) == 0 {
			want = io.EOF
		}
		events, _, err := readEvents(iotest.OneByteReader(bytes.NewReader(body[:size])))
		if !errors.Is(err, want) || len(events) != size/len(frame) {
			t.Fatalf("of %d bytes: %q, %v", size, events, err)
		}
	}
}

func TestAbsurdLengthsAllocateNothing(t *testing.T) {
	for _, c := range []struct {
		size, headersSize int
		want              error
	}{
		{1<<31 - 1, 0, ErrBadFrame},
		{-1, -1, ErrBadFrame},
		{15, 0, ErrBadFrame},
		{100, 85, ErrBadFrame},
		{maxFrame, 0, ErrCutFrame},
	} {
		_, held, err := readEvents(bytes.NewReader(append(prelude(c.size, c.headersSize), "and little more"...)))
		if !errors.Is(err, c.want) || held > 4<<10 {
			t.Errorf("%+v: %v, holding %d bytes", c, err, held)
		}
	}
}

func TestErrorFrame(t *testing.T) {
	var message eventstream.Message
	message.Headers.Set(":message-type", eventstream.StringValue("error"))
	message.Headers.Set(":error-code", eventstream.StringValue("InternalError"))
	message.Headers.Set(":error-message", eventstream.StringValue("oops"))
	var body bytes.Buffer
	if err := eventstream.NewEncoder().Encode(&body, message); err != nil {
		t.Fatal(err)
	}
	if _, _, err := readEvents(&body); !errors.Is(err, Exception{Name: "InternalError", Detail: "oops"}) {
		t.Errorf("got %v", err)
	}
}

// The body has a frame with right checksums around any headers, so that the fuzzer gets past those.
func FuzzEventStreamAgreesWithAWS(f *testing.F) {
	frame := hostedtest.Frame("token", nil)
	headers := frame[preludeSize : len(frame)-checksumSize]
	f.Add(headers, []byte("abc"), frame)
	f.Add([]byte{}, []byte{}, frame[:20])
	f.Add(headers[:15], []byte("abc"), prelude(maxFrame, 0))
	f.Fuzz(func(t *testing.T, headers, payload, rest []byte) {
		size := preludeSize + len(headers) + len(payload) + checksumSize
		made := withChecksum(slices.Concat(prelude(size, len(headers)), headers, payload))
		body := slices.Concat(made, made, rest)
		got, held, err := readEvents(bytes.NewReader(body))
		split, _, splitErr := readEvents(iotest.OneByteReader(bytes.NewReader(body)))
		if !slices.Equal(got, split) || err.Error() != splitErr.Error() || held > 4*len(body)+4<<10 {
			t.Fatalf("at once %q, %v, holding %d bytes; in pieces %q, %v", got, err, held, split, splitErr)
		}
		reader := bytes.NewReader(body)
		for _, event := range got {
			message, err := eventstream.NewDecoder().Decode(reader, nil)
			eventType, _ := message.Headers.Get(":event-type").(eventstream.StringValue)
			if want := fmt.Sprintf("%s %s", string(eventType), message.Payload); err != nil || event != want {
				t.Fatalf("got %q, where AWS's decoder has %q, %v", event, want, err)
			}
		}
	})
}

func TestLooseSSETakesBareObjects(t *testing.T) {
	body := "{\"a\":1}\n{\"b\":{}}\r\ndata: c\n\n{\n  \"d\": {\n  }\n}\n: comment\n{\"e\""
	got := frames(iotest.OneByteReader(strings.NewReader(body)), LooseSSE)
	want := frames(strings.NewReader("{\"a\":1}\n{\"b\":{}}\nc\n{  \"d\": {  }}\n{\"e\""), Lines)
	if len(got) < 5 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
