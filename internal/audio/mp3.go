package audio

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"
)

// saltedFrames is how many frames of an MP3 each carry a bit of the salt. A file with under half as many has none.
const saltedFrames = 48

// mp3Bitrates are in kilobits a second, for MPEG 1 and for the later versions.
var mp3Bitrates = [2][16]int{
	{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
	{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
}

// An mp3Frame is a frame of layer III.
type mp3Frame struct {
	at, size      int
	rate, samples int
	checked       bool // a checksum follows the header
	// The side information starts at side. Within it, that of the first piece of sound starts at the bit granule.
	side, sideSize, granule int
}

// readMP3Frame reports whether a frame's header stands at a place. The frame may run past the end of data.
func readMP3Frame(data []byte, at int) (mp3Frame, bool) {
	if at+4 > len(data) {
		return mp3Frame{}, false
	}
	header := int(binary.BigEndian.Uint32(data[at:]))
	version, layer, rateCode := header>>19&3, header>>17&3, header>>10&3
	if header>>21 != 0x7ff || version == 1 || layer != 1 || rateCode == 3 {
		return mp3Frame{}, false
	}
	channels := 2
	if header>>6&3 == 3 {
		channels = 1
	}
	f := mp3Frame{at: at, side: at + 4, checked: header>>16&1 == 0}
	if f.checked {
		f.side += 2
	}
	f.rate = [3]int{11025, 12000, 8000}[rateCode] << max(0, version-1)
	bitrate := mp3Bitrates[1][header>>12&15]
	f.samples, f.sideSize, f.granule = 576, 1+8*channels, 8+channels
	if version == 3 {
		bitrate = mp3Bitrates[0][header>>12&15]
		f.samples, f.sideSize, f.granule = 1152, 2+15*channels, 16+2*channels
	}
	f.size = f.samples*bitrate*125/f.rate + header>>9&1
	return f, bitrate > 0 && f.side+f.sideSize <= at+f.size
}

// firstMP3Frame skips tags and their padding. Only a frame that another follows is believed.
func firstMP3Frame(data []byte) (mp3Frame, bool) {
	at := 0
	for tagSize(data[at:]) > 0 {
		at += tagSize(data[at:])
	}
	for at < len(data) && data[at] == 0 {
		at++
	}
	f, found := readMP3Frame(data, at)
	if !found {
		return f, false
	}
	_, follows := readMP3Frame(data, at+f.size)
	return f, follows
}

// mp3Length counts the frames, since the bit rate may vary. It leaves out the padding that the encoder declares.
func mp3Length(data []byte) (time.Duration, error) {
	first, _ := firstMP3Frame(data)
	frames, end := 0, first.at
	for {
		end += tagSize(data[end:]) // Files that were joined have tags between them.
		f, found := readMP3Frame(data, end)
		if !found {
			break
		}
		end += f.size
		if end > len(data) {
			return 0, errCutShort
		}
		frames++
	}
	if rest := len(data) - end; rest > 4096 && !holds(data, end, "APETAGEX") {
		return 0, errors.New("its frames break off before its end")
	}
	declared, padding, found := first.summary(data)
	if found {
		frames--
	}
	if frames < declared {
		return 0, errCutShort
	}
	return lengthOf(uint64(max(0, frames*first.samples-padding)), first.rate), nil
}

// summary reads the frame without sound in which an encoder describes the file, if this is one.
func (f mp3Frame) summary(data []byte) (frames, padding int, found bool) {
	tag := data[f.at+4+f.sideSize : f.at+f.size]
	if len(tag) < 12 || !holds(tag, 0, "Xing") && !holds(tag, 0, "Info") {
		return 0, 0, false
	}
	flags := tag[7]
	if flags&1 == 1 {
		frames = int(binary.BigEndian.Uint32(tag[8:]))
	}
	const allFields, delays = 15, 141
	if flags&allFields == allFields && len(tag) >= delays+3 {
		packed := int(binary.BigEndian.Uint32(tag[delays-1:]))
		padding = packed>>12&0xfff + packed&0xfff
	}
	return frames, padding, true
}

// saltMP3 gives a random lowest bit to the gain of the first frames that are not silent.
// That makes some hundredths of a second 1.5 dB louder or softer, and needs no decoding.
func saltMP3(data []byte, rng *rand.Rand) []byte {
	var audible []mp3Frame
	f, found := firstMP3Frame(data)
	for found && f.at+f.size <= len(data) && len(audible) < saltedFrames {
		codedBits := binary.BigEndian.Uint32(data[f.side+f.granule/8:]) << (f.granule % 8) >> 20
		if codedBits > 0 {
			audible = append(audible, f)
		}
		f, found = readMP3Frame(data, f.at+f.size)
	}
	if len(audible) < saltedFrames/2 {
		return nil
	}
	for _, f := range audible {
		side := data[f.side : f.side+f.sideSize]
		gainEnd := f.granule + 28
		side[gainEnd/8] ^= byte(rng.IntN(2)) << (7 - gainEnd%8)
		if f.checked {
			binary.BigEndian.PutUint16(data[f.at+4:], crc16(crc16(0xffff, data[f.at+2:f.at+4]), side))
		}
	}
	return data
}
