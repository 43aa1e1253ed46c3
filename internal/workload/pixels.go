package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif" // decodes
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"

	_ "golang.org/x/image/bmp"  // decodes
	_ "golang.org/x/image/webp" // decodes

	"github.com/inferbench/inferbench/internal/plan"
)

const (
	defaultQuality = 90
	// The salt is noise in a corner of this many pixels a side, which is enough to survive JPEG compression.
	saltPixels = 16
)

// render writes one of the sequence's images, and returns its format.
func (s *Sequence) render(to io.Writer, index int) (string, error) {
	if s.w.images == nil {
		pixels := noise(s.w.spec.ImageSize, s.rng("image", index))
		return s.renderPixels(to, index, pixels, "jpeg")
	}
	source := s.w.images[index%len(s.w.images)]
	data, err := s.w.read(source)
	if err != nil {
		return "", err
	}
	unchanged := !s.saltsImages() && s.w.spec.ImageQuality == 0
	if unchanged && (source.format == "jpeg" || source.format == "png") {
		_, err := to.Write(data)
		return source.format, err
	}
	pixels, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("%s: %w", source.name, err)
	}
	return s.renderPixels(to, index, pixels, source.format)
}

// saltsImages holds for a warm-up even with the salt off, because that must not send the measured images.
func (s *Sequence) saltsImages() bool { return s.draw.Salt != "" || s.draw.Warmup }

// renderPixels salts and writes an image, and returns its format. That is JPEG if the source was, or if a quality
// is set, and otherwise PNG.
func (s *Sequence) renderPixels(to io.Writer, index int, pixels image.Image, sourceFormat string) (string, error) {
	if s.saltsImages() {
		salt := generator(fmt.Sprint(s.draw.Salt, s.draw.Warmup, "image"), index)
		pixels = saltCorner(pixels, salt)
	}
	quality := s.w.spec.ImageQuality
	if sourceFormat != "jpeg" && quality == 0 {
		encoder := png.Encoder{CompressionLevel: png.BestSpeed}
		return "png", encoder.Encode(to, pixels)
	}
	return "jpeg", jpeg.Encode(to, opaque(pixels), &jpeg.Options{Quality: cmp.Or(quality, defaultQuality)})
}

func noise(size plan.Size, rng *rand.Rand) image.Image {
	m := image.NewYCbCr(image.Rect(0, 0, size.Width, size.Height), image.YCbCrSubsampleRatio420)
	for _, plane := range [][]byte{m.Y, m.Cb, m.Cr} {
		for i := range plane {
			plane[i] = byte(96 + rng.Uint64()%64)
		}
	}
	return m
}

// saltCorner changes pixels, not metadata, because engines cache by what they decode.
func saltCorner(m image.Image, salt *rand.Rand) image.Image {
	m, setGrey := writable(m)
	square := image.Rect(0, 0, saltPixels, saltPixels).Add(m.Bounds().Min)
	corner := m.Bounds().Intersect(square)
	for y := corner.Min.Y; y < corner.Max.Y; y++ {
		for x := corner.Min.X; x < corner.Max.X; x++ {
			setGrey(x, y, byte(salt.Uint64()))
		}
	}
	return m
}

// writable returns an image that can hold any grey, and a way to set one. It copies m only if it must.
func writable(m image.Image) (image.Image, func(x, y int, grey byte)) {
	if planes, ok := m.(*image.YCbCr); ok {
		return planes, func(x, y int, grey byte) { planes.Y[planes.YOffset(x, y)] = grey }
	}
	canvas, settable := m.(draw.Image)
	_, fewColours := m.(*image.Paletted)
	if !settable || fewColours {
		canvas = image.NewNRGBA(m.Bounds())
		draw.Draw(canvas, m.Bounds(), m, m.Bounds().Min, draw.Src)
	}
	return canvas, func(x, y int, grey byte) { canvas.Set(x, y, color.Gray{Y: grey}) }
}

// opaque drops an alpha channel, where the JPEG encoder would blend it with black.
func opaque(m image.Image) image.Image {
	if n, ok := m.(*image.NRGBA); ok {
		return (*image.RGBA)(n)
	}
	return m
}
