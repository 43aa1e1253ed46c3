package audio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// WAV's codes for the ways that a sample is stored.
const (
	integerPCM = 1
	floatPCM   = 3
	aLaw       = 6
	muLaw      = 7
	extensible = 0xfffe
)

// saltedSamples is how many samples get a random lowest bit. It leaves plenty after a server has resampled them.
const saltedSamples = 1024

// A wavHeader is all that comes before the samples.
type wavHeader struct {
	encoding       int
	rate, channels int
	width          int // of one channel's sample, in bytes
	start          int
	size           uint32 // of the samples, as the header gives it
}

func (h wavHeader) bytesPerSecond() int { return h.rate * h.channels * h.width }

// readWAVHeader returns errCutShort if data ends before the samples begin.
func readWAVHeader(data []byte) (wavHeader, error) {
	var h wavHeader
	for at := 12; at+8 <= len(data); {
		size := binary.LittleEndian.Uint32(data[at+4:])
		body := data[at+8:]
		switch {
		case holds(data, at, "data") && h.rate == 0:
			return h, errors.New("its samples come before their format")
		case holds(data, at, "data"):
			h.start = at + 8
			h.size = size
			return h, nil
		case int64(size) > int64(len(body)):
			return h, errCutShort
		case holds(data, at, "fmt "):
			if err := h.readFormat(body[:size]); err != nil {
				return h, err
			}
		}
		at += 8 + int(size+size%2)
	}
	return h, errCutShort
}

func (h *wavHeader) readFormat(chunk []byte) error {
	if len(chunk) < 16 {
		return errors.New("its format is incomplete")
	}
	short := func(at int) int { return int(binary.LittleEndian.Uint16(chunk[at:])) }
	h.encoding = short(0)
	if h.encoding == extensible && len(chunk) >= 26 {
		h.encoding = short(24)
	}
	h.channels = short(2)
	h.rate = int(binary.LittleEndian.Uint32(chunk[4:]))
	h.width = (short(14) + 7) / 8

	plain := h.encoding == integerPCM && h.width >= 1 && h.width <= 4 ||
		h.encoding == floatPCM && (h.width == 4 || h.width == 8) ||
		(h.encoding == aLaw || h.encoding == muLaw) && h.width == 1
	if !plain || h.channels == 0 {
		return fmt.Errorf("its samples are not PCM (encoding %d, %d bits, %d channels)",
			h.encoding, short(14), h.channels)
	}
	return checkRate(h.rate)
}

// wavSamples returns the part of a file that holds its samples.
func wavSamples(data []byte) (wavHeader, []byte, error) {
	h, err := readWAVHeader(data)
	if err != nil {
		return h, nil, err
	}
	samples := data[h.start:]
	switch {
	case h.size == 0 || h.size >= 0x7fff0000: // A program that wrote to a pipe could not fill it in.
		return h, samples, nil
	case int(h.size) > len(samples):
		return h, nil, errCutShort
	}
	return h, samples[:h.size], nil
}

func wavLength(data []byte) (time.Duration, error) {
	h, samples, err := wavSamples(data)
	if err != nil {
		return 0, err
	}
	return lengthOf(uint64(len(samples)), h.bytesPerSecond()), nil
}

// saltWAV changes the first samples by at most one step of 16-bit sound, which a server that reads 16 bits still sees.
func saltWAV(data []byte, rng *rand.Rand) []byte {
	h, samples, err := wavSamples(data)
	if err != nil {
		return nil
	}
	for i := range min(saltedSamples, len(samples)/h.width) {
		sample := samples[i*h.width:]
		bit := rng.IntN(2)
		step := float64(bit) / (1 << 15)
		switch {
		case h.encoding != floatPCM:
			sample[max(0, h.width-2)] ^= byte(bit)
		case h.width == 4:
			value := math.Float32frombits(binary.LittleEndian.Uint32(sample))
			binary.LittleEndian.PutUint32(sample, math.Float32bits(value+float32(step)))
		default:
			value := math.Float64frombits(binary.LittleEndian.Uint64(sample))
			binary.LittleEndian.PutUint64(sample, math.Float64bits(value+step))
		}
	}
	return data
}
