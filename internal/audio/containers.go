package audio

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// oggLength goes by the position that the last page of the first stream gives.
func oggLength(data []byte) (time.Duration, error) {
	const header, lastPage = 27, 4
	var opening []byte
	for rest := data; len(rest) >= header && holds(rest, 0, "OggS"); {
		start := header + int(rest[header-1])
		end := start
		for _, segment := range rest[header:min(start, len(rest))] {
			end += int(segment)
		}
		if end > len(rest) {
			break
		}
		if opening == nil {
			opening = rest[start:end]
		}
		sameStream := string(rest[14:18]) == string(data[14:18])
		if sameStream && rest[5]&lastPage != 0 {
			if holds(rest, end, "OggS") {
				return 0, errors.New("it holds several streams")
			}
			return codecLength(opening, binary.LittleEndian.Uint64(rest[6:]))
		}
		rest = rest[end:]
	}
	return 0, errCutShort
}

// codecLength returns the time at a position in an Ogg stream that opens with that packet.
func codecLength(opening []byte, position uint64) (time.Duration, error) {
	switch {
	case len(opening) >= 16 && holds(opening, 0, "\x01vorbis"):
		rate := int(binary.LittleEndian.Uint32(opening[12:]))
		return lengthOf(position, max(1, rate)), checkRate(rate)
	case len(opening) >= 16 && holds(opening, 0, "OpusHead"):
		skipped := uint64(binary.LittleEndian.Uint16(opening[10:]))
		return lengthOf(position-min(skipped, position), 48000), nil
	}
	return 0, errors.New("it is neither Vorbis nor Opus")
}

// m4aLength reads the movie's header.
func m4aLength(data []byte) (time.Duration, error) {
	movie, err := findBox(data, "moov")
	if err != nil {
		return 0, err
	}
	header, err := findBox(movie, "mvhd")
	if err != nil {
		return 0, err
	}
	if len(header) < 32 {
		return 0, errCutShort
	}
	scale := binary.BigEndian.Uint32(header[12:])
	count := uint64(binary.BigEndian.Uint32(header[16:]))
	if header[0] == 1 { // Its times have 64 bits.
		scale = binary.BigEndian.Uint32(header[20:])
		count = binary.BigEndian.Uint64(header[24:])
	}
	if scale == 0 || count == 0 || count == math.MaxUint32 {
		return 0, errors.New("its header gives no length; convert it to FLAC")
	}
	return lengthOf(count, int(scale)), nil
}

// findBox returns the contents of the box of that name, once it has seen that all the boxes are whole.
func findBox(data []byte, name string) ([]byte, error) {
	var found []byte
	for len(data) >= 8 {
		start, size := uint64(8), uint64(binary.BigEndian.Uint32(data))
		switch {
		case size == 0:
			size = uint64(len(data))
		case size == 1 && len(data) >= 16:
			start, size = 16, binary.BigEndian.Uint64(data[8:])
		}
		if size < start || size > uint64(len(data)) {
			return nil, errCutShort
		}
		if holds(data, 4, name) {
			found = data[start:size]
		}
		data = data[size:]
	}
	if found == nil {
		return nil, errCutShort
	}
	return found, nil
}
