package audio

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/audio/audiotest"
)

// The files in testdata are tones, encoded by flac, lame and libsndfile.
func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func box(name string, contents ...[]byte) []byte {
	body := slices.Concat(contents...)
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), []byte(name), body)
}

func examples(t testing.TB) map[string][]byte {
	movie := make([]byte, 100)
	binary.BigEndian.PutUint32(movie[12:], 600)
	binary.BigEndian.PutUint32(movie[16:], 900)
	all := map[string][]byte{
		"tone.wav":  audiotest.WAV(1500*time.Millisecond, 16000),
		"movie.m4a": slices.Concat(box("ftyp", []byte("M4A ")), box("moov", box("mvhd", movie)), box("mdat", movie)),
	}
	for _, name := range []string{"mono.flac", "stereo.flac", "mono.mp3", "stereo.mp3", "vorbis.ogg", "opus.opus"} {
		all[name] = fixture(t, name)
	}
	return all
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestLengthsAndSalt(t *testing.T) {
	lengths := map[string]time.Duration{"stereo.flac": 250 * time.Millisecond, "stereo.mp3": time.Second}
	for name, data := range examples(t) {
		want := 1500 * time.Millisecond
		if lengths[name] > 0 {
			want = lengths[name]
		}
		var slack time.Duration
		if name == "mono.mp3" { // Its frames are too small for the summary that declares the padding.
			slack = 100 * time.Millisecond
		}
		clip, err := Inspect(data)
		if err != nil || clip.Length < want || clip.Length > want+slack {
			t.Errorf("%s: %v, %v; want %v", name, clip.Length, err, want)
			continue
		}
		one, salted := clip.Salt(slices.Clone(data), seeded(1))
		same, _ := clip.Salt(slices.Clone(data), seeded(1))
		other, _ := clip.Salt(slices.Clone(data), seeded(2))
		canSalt := clip.Format != ogg && clip.Format != m4a
		if salted != canSalt || !bytes.Equal(one, same) || bytes.Equal(one, other) == canSalt {
			t.Errorf("%s: salted is %v, and the salts do not agree with that", name, salted)
		}
		if after, err := Inspect(one); err != nil || after != clip {
			t.Errorf("%s: salted, it is %v, %v", name, after.Length, err)
		}
		if _, err := Inspect(data[:len(data)-7]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s: cut short, it gives %v", name, err)
		}
	}
}

func TestWAVAsProgramsWriteIt(t *testing.T) {
	plain := audiotest.WAV(time.Second, 8000)
	piped := slices.Clone(plain)
	copy(piped[40:], "\xff\xff\xff\xff")
	tag := []byte("LIST\x03\x00\x00\x00abc\x00")
	for name, data := range map[string][]byte{
		"to a pipe":           piped,
		"with an odd tag":     slices.Concat(plain[:36], tag, plain[36:]),
		"with a tag after it": slices.Concat(plain, tag),
	} {
		if clip, err := Inspect(data); err != nil || clip.Length != time.Second {
			t.Errorf("%s: %v, %v", name, clip.Length, err)
		}
	}
	compressed := slices.Clone(plain)
	compressed[20] = 2
	for want, data := range map[string][]byte{
		"not PCM":  compressed,
		"no sound": audiotest.WAV(0, 8000),
		"is 1 Hz":  audiotest.WAV(time.Second, 1),
		"not WAV":  []byte("version https://git-lfs.github.com/spec/v1"),
	} {
		if _, err := Inspect(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStreamCutAtEveryByte(t *testing.T) {
	data := audiotest.WAV(10*time.Millisecond, 8000)
	copy(data[40:], "\x02\x00\x00\x00") // A streamed header's length is false.
	for cut := range data {
		var s Stream
		if err := s.Add(data[:cut]); err != nil || (s.Length() > 0) != (cut > 44) {
			t.Fatalf("%d bytes give %v, %v", cut, s.Length(), err)
		}
		if err := s.Add(data[cut:]); err != nil || s.Length() != 10*time.Millisecond {
			t.Fatalf("cut at %d: %v, %v", cut, s.Length(), err)
		}
	}
}

func TestStreamRefusesWhatItCannotMeasure(t *testing.T) {
	for name, data := range examples(t) {
		s := Stream{RawRate: 24000}
		if err := s.Add(data); (err == nil) != (name == "tone.wav") {
			t.Errorf("%s: %v", name, err)
		}
	}
	bare := make([]byte, 4800)
	if new(Stream).Add(bare) == nil {
		t.Error("bare samples passed for WAV")
	}
	s := Stream{RawRate: 24000}
	if err := s.Add(bare); err != nil || s.Length() != 100*time.Millisecond {
		t.Errorf("%v, %v", s.Length(), err)
	}
}

func FuzzSaltKeepsAClipsLength(f *testing.F) {
	for _, data := range examples(f) {
		f.Add(data[:min(len(data), 8000)])
	}
	f.Add(audiotest.WAV(5*time.Millisecond, 8000))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := Stream{RawRate: 8000}
		if s.Add(data) == nil && s.Length() > time.Duration(len(data))*time.Second/MinRate {
			t.Fatalf("%d bytes last %v", len(data), s.Length())
		}
		clip, err := Inspect(data)
		if err != nil {
			return
		}
		salted, _ := clip.Salt(slices.Clone(data), seeded(1))
		if after, err := Inspect(salted); err != nil || after != clip {
			t.Fatalf("%v became %v, %v", clip.Length, after.Length, err)
		}
	})
}

func FuzzAStreamsLengthDoesNotDependOnItsPieces(f *testing.F) {
	sound := audiotest.WAV(5*time.Millisecond, 8000)
	f.Add(sound, uint8(0))
	f.Add(sound[44:], uint8(6))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		whole, cut := Stream{RawRate: 8000}, Stream{RawRate: 8000}
		if whole.Add(data) != nil || len(data) >= maxHeader {
			return
		}
		for piece := range slices.Chunk(data, 1+int(size)) {
			before := cut.Length()
			if err := cut.Add(piece); err != nil || cut.Length() < before {
				t.Fatalf("%v became %v, %v", before, cut.Length(), err)
			}
		}
		if cut.Length() != whole.Length() {
			t.Fatalf("%v in pieces, and %v whole", cut.Length(), whole.Length())
		}
	})
}
