package audio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mewkiz/flac/frame"
)

const (
	// maxFLACFrame is above the size of the largest frame: 65,535 samples of 32 bits in 8 channels.
	maxFLACFrame = 3 << 20
	// streamInfoSize is the length of the block of metadata that comes first.
	streamInfoSize = 34
)

// A flacFile is a file whose metadata has been read.
type flacFile struct {
	info                   int // where the stream's information starts
	frames                 int // where the first frame starts
	blockSize, rate, depth int
	samples                uint64 // 0 where the encoder did not know
}

func readFLAC(data []byte) (flacFile, error) {
	at := tagSize(data) + len("fLaC")
	f := flacFile{info: at + 4}
	for last := false; !last; {
		if at+4 > len(data) {
			return f, errCutShort
		}
		header := binary.BigEndian.Uint32(data[at:])
		last = header>>31 == 1
		at += 4 + int(header&0xffffff)
	}
	if at > len(data) || at < f.info+streamInfoSize {
		return f, errCutShort
	}
	packed := binary.BigEndian.Uint64(data[f.info+10:])
	f.frames = at
	f.blockSize = int(binary.BigEndian.Uint16(data[f.info+2:]))
	f.rate = int(packed >> 44)
	f.depth = int(packed>>36&31) + 1
	f.samples = packed & (1<<36 - 1)
	return f, checkRate(f.rate)
}

// flacLength goes by the last frame, which also shows whether the file is whole.
func flacLength(data []byte) (time.Duration, error) {
	f, err := readFLAC(data)
	if err != nil {
		return 0, err
	}
	const tagV1 = 128
	if len(data)-tagV1 > f.frames && holds(data, len(data)-tagV1, "TAG") {
		data = data[:len(data)-tagV1]
	}
	tries := 8 // Samples look like a header only by rare chance.
	for at := len(data) - 1; at >= max(f.frames, len(data)-maxFLACFrame) && tries > 0; at-- {
		h, found := readFLACHeader(data[at:], f.blockSize)
		if !found {
			continue
		}
		tries--
		end := h.firstSample + uint64(h.samples)
		if crc16(0, data[at:]) == 0 && (f.samples == 0 || f.samples == end) {
			return lengthOf(end, f.rate), nil
		}
	}
	return 0, errors.New("it is cut short, or its last frame is damaged")
}

// A flacHeader begins a frame.
type flacHeader struct {
	size        int // with its checksum
	firstSample uint64
	samples     int
}

// readFLACHeader reports whether data starts with a frame's header. Frames may be numbered in blocks of that size.
func readFLACHeader(data []byte, blockSize int) (flacHeader, bool) {
	if len(data) < 6 || data[0] != 0xff || data[1]&0xfe != 0xf8 {
		return flacHeader{}, false
	}
	var padded [17]byte // the longest header, and a byte to spare
	copy(padded[:], data)

	// The frame's number is coded as UTF-8 codes a character.
	ones := min(bits.LeadingZeros8(^padded[4]), 7)
	h := flacHeader{firstSample: uint64(padded[4] & (0x7f >> ones)), size: 4 + max(1, ones)}
	for _, b := range padded[5:h.size] {
		h.firstSample = h.firstSample<<6 | uint64(b&0x3f)
	}
	if padded[1]&1 == 0 {
		h.firstSample *= uint64(blockSize)
	}

	sizeCode, rateCode := int(padded[2]>>4), padded[2]&15
	switch {
	case sizeCode == 0:
		return h, false
	case sizeCode == 1:
		h.samples = 192
	case sizeCode <= 5:
		h.samples = 144 << sizeCode
	case sizeCode == 6:
		h.samples = 1 + int(padded[h.size])
		h.size++
	case sizeCode == 7:
		h.samples = 1 + int(binary.BigEndian.Uint16(padded[h.size:]))
		h.size += 2
	default:
		h.samples = 1 << sizeCode
	}
	switch rateCode {
	case 12:
		h.size++
	case 13, 14:
		h.size += 2
	}
	h.size++
	return h, h.size+2 <= len(data) && crc8(padded[:h.size]) == 0
}

// saltFLAC decodes the first frame, salts it as a WAV is salted, and stores it again without compression.
func saltFLAC(data []byte, rng *rand.Rand) []byte {
	f, err := readFLAC(data)
	if err != nil || f.depth%8 != 0 || f.depth > 24 {
		return nil
	}
	h, first := f.firstFrame(data)
	if first == nil {
		return nil
	}
	channels := decodeFLACFrame(first, h, f.depth)
	if channels == nil {
		return nil
	}
	var body []byte
	for _, channel := range channels {
		const verbatim = 1 << 1
		body = append(body, verbatim)
		for i, sample := range channel.Samples {
			if i < saltedSamples {
				sample ^= rng.Int32N(2) << max(0, f.depth-16)
			}
			for shift := f.depth - 8; shift >= 0; shift -= 8 {
				body = append(body, byte(sample>>shift))
			}
		}
	}
	header := slices.Clone(first[:h.size])
	header[3] = byte(len(channels)-1)<<4 | header[3]&15 // Each channel now stands alone.
	replaced := sealFLACFrame(header, body)

	salted := slices.Concat(data[:f.frames], replaced, data[f.frames+len(first):])
	clear(salted[f.info+4 : f.info+10])              // The sizes of frames are now unknown,
	clear(salted[f.info+18 : f.info+streamInfoSize]) // and so is the samples' digest.
	f.moveSeekPoints(salted, len(replaced)-len(first))
	return salted
}

// firstFrame returns the bytes up to where their checksum holds and another frame begins, or nil.
func (f flacFile) firstFrame(data []byte) (flacHeader, []byte) {
	data = data[f.frames:]
	h, found := readFLACHeader(data, f.blockSize)
	if !found {
		return h, nil
	}
	sum := crc16(0, data[:h.size+1])
	for end := h.size + 2; end <= min(len(data), maxFLACFrame); end++ {
		sum = crc16(sum, data[end-1:end])
		if sum != 0 {
			continue
		}
		if _, follows := readFLACHeader(data[end:], f.blockSize); follows || end == len(data) {
			return h, data[:end]
		}
	}
	return h, nil
}

// decodeFLACFrame returns nil for a frame that is damaged.
func decodeFLACFrame(data []byte, h flacHeader, depth int) (channels []*frame.Subframe) {
	defer func() {
		if recover() != nil { // The library trusts the sizes in a frame.
			channels = nil
		}
	}()
	// The library writes to the log when it meets some sample rates, so it is not told the rate.
	header := slices.Clone(data[:h.size])
	if header[2]&15 < 12 {
		header[2] &^= 15
	}
	decoded, err := frame.New(bytes.NewReader(sealFLACFrame(header, data[h.size:len(data)-2])))
	if err != nil {
		return nil
	}
	decoded.BitsPerSample = uint8(depth)
	if decoded.Parse() != nil {
		return nil
	}
	return decoded.Subframes
}

// sealFLACFrame joins a header and a body, and gives each its checksum.
func sealFLACFrame(header, body []byte) []byte {
	last := len(header) - 1
	header[last] = crc8(header[:last])
	whole := slices.Concat(header, body)
	return binary.BigEndian.AppendUint16(whole, crc16(0, whole))
}

// moveSeekPoints keeps the seek table true after the first frame has grown.
func (f flacFile) moveSeekPoints(data []byte, by int) {
	const seekTable, pointSize = 3, 18
	for at := f.info - 4; at+4 <= f.frames; {
		header := binary.BigEndian.Uint32(data[at:])
		end := min(at+4+int(header&0xffffff), f.frames)
		for point := at + 4; header>>24&0x7f == seekTable && point+pointSize <= end; point += pointSize {
			if offset := binary.BigEndian.Uint64(data[point+8:]); offset > 0 {
				binary.BigEndian.PutUint64(data[point+8:], offset+uint64(by))
			}
		}
		at = end
	}
}

func crc8(data []byte) byte {
	var sum byte
	for _, b := range data {
		sum ^= b
		for range 8 {
			sum = sum<<1 ^ 7*(sum>>7)
		}
	}
	return sum
}
