// Package audiotest makes sounds for tests.
package audiotest

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// WAV returns a tone of 16 bits in one channel, with a header of 44 bytes.
func WAV(length time.Duration, rate int) []byte {
	samples := int(length * time.Duration(rate) / time.Second)
	order := binary.LittleEndian
	data := order.AppendUint32([]byte("RIFF"), uint32(36+2*samples))
	data = append(data, "WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00"...)
	data = order.AppendUint32(data, uint32(rate))
	data = order.AppendUint32(data, uint32(2*rate))
	data = append(data, "\x02\x00\x10\x00data"...)
	data = order.AppendUint32(data, uint32(2*samples))
	for i := range samples {
		data = order.AppendUint16(data, uint16(int16(8000*math.Sin(float64(i)/10))))
	}
	return data
}

// Folder returns a new folder with a WAV of each length at 16 kHz, named after it, such as 1.5s.wav.
func Folder(t testing.TB, lengths ...time.Duration) string {
	t.Helper()
	folder := t.TempDir()
	for _, length := range lengths {
		if err := os.WriteFile(filepath.Join(folder, length.String()+".wav"), WAV(length, 16000), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}
