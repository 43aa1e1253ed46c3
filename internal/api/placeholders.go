package api

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strconv"
	"unsafe"
)

// Images, sounds and long texts are large, so they do not pass through the JSON encoder. A body is encoded with a
// placeholder for each, and is then cut at the placeholders.

// mark brackets a part's number while the JSON around it is encoded.
// It is random and never leaves the process, so no prompt can hold it.
var mark = []byte(rand.Text())

// liftLargeParts returns a copy of r with placeholders for its large parts, and the bytes that they stand for.
func liftLargeParts(r Request) (Request, [][]byte) {
	var lifted [][]byte
	r.Messages = slices.Clone(r.Messages)
	for i, m := range r.Messages {
		parts := slices.Clone(m.Parts)
		for j, part := range parts {
			if isLongAndPlain(part) {
				parts[j].Text = string(slices.Concat(mark, []byte(strconv.Itoa(len(lifted))), mark))
				lifted = append(lifted, unsafe.Slice(unsafe.StringData(part.Text), len(part.Text)))
			}
			if part.Kind == ImagePart || part.Kind == AudioPart {
				parts[j].Media.Base64 = slices.Concat(mark, []byte(strconv.Itoa(len(lifted))), mark)
				lifted = append(lifted, part.Media.Base64)
			}
		}
		r.Messages[i].Parts = parts
	}
	return r, lifted
}

// spliceLargeParts cuts data at its placeholders, and puts what was lifted in their places.
func spliceLargeParts(data []byte, lifted [][]byte) Body {
	if len(lifted) == 0 {
		return Body{data}
	}
	body := bytes.Split(data, mark)
	for i := 1; i < len(body); i += 2 {
		n, _ := strconv.Atoi(string(body[i])) // liftLargeParts wrote it
		body[i] = lifted[n]
	}
	return body
}
