//go:build lab

package audio

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
)

// decoded returns the samples that the format's own decoder finds, which must have no complaint.
func decoded(t *testing.T, format *Format, data []byte) []int16 {
	path := filepath.Join(t.TempDir(), "clip."+format.Name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	program, args := "flac", []string{"-dcs", "--force-raw-format", "--endian=little", "--sign=signed", path}
	if format == mp3 {
		program, args = "mpg123", []string{"-qs", path}
	}
	raw, err := exec.Command(labtest.Path(t, "whisper", "bin", program), args...).Output()
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	samples := make([]int16, len(raw)/2)
	if err := binary.Read(bytes.NewReader(raw), binary.LittleEndian, samples); err != nil {
		t.Fatal(err)
	}
	return samples
}

func TestLabSaltedFilesDecodeToNearlyTheSameSamples(t *testing.T) {
	// The tones have an amplitude of 300, and 1.5 dB is a fifth.
	for name, most := range map[string]int16{"mono.flac": 1, "stereo.flac": 1, "mono.mp3": 75, "stereo.mp3": 75} {
		data := fixture(t, name)
		format := formatOf(data)
		before := decoded(t, format, data)
		salted, _ := format.Salt(data, seeded(1))
		after := decoded(t, format, salted)
		if len(after) != len(before) {
			t.Fatalf("%s: %d samples became %d", name, len(before), len(after))
		}
		var changed int
		var furthest int16
		for i := range before {
			if after[i] != before[i] {
				changed++
				furthest = max(furthest, after[i]-before[i], before[i]-after[i])
			}
		}
		if changed < 400 || furthest > most {
			t.Errorf("%s: %d samples changed, by up to %d", name, changed, furthest)
		}
	}
}
