package workload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"image"
	"io"
	"os"

	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
)

const maxImageBytes = 64 << 20

// A sourceImage is an image of the user's, in its own file or in the spool.
type sourceImage struct {
	name, path string
	data       blob
	format     string
	pixels     int
	sum        [sha256.Size]byte // of its bytes, once it is drawn
}

// inspect checks an image's format and size. It reads only the header.
func inspect(found dataset.Image) (sourceImage, error) {
	img := sourceImage{name: found.Name, path: found.Path}
	var source io.ReadSeeker = bytes.NewReader(found.Data)
	if img.path != "" {
		file, err := os.Open(img.path)
		if err != nil {
			return img, err
		}
		defer file.Close()
		source = file
	}
	config, format, err := image.DecodeConfig(source)
	if err != nil {
		return img, fmt.Errorf("%s is not a JPEG, PNG, GIF, WebP or BMP image: %w", img.name, err)
	}
	size, _ := source.Seek(0, io.SeekEnd)
	if size > maxImageBytes {
		return img, fmt.Errorf("%s is over the limit of %d MiB", img.name, maxImageBytes>>20)
	}
	img.format = format
	img.pixels = config.Width * config.Height
	if img.pixels > plan.MaxPixels {
		return img, fmt.Errorf("%s has %dx%d pixels, and the limit is %d in all",
			img.name, config.Width, config.Height, plan.MaxPixels)
	}
	return img, nil
}

func (w *Workload) read(img sourceImage) ([]byte, error) {
	if img.path != "" {
		return os.ReadFile(img.path)
	}
	return w.spool.get(img.data)
}

// openImages draws that many images, no two of them the same file.
func (w *Workload) openImages(ctx context.Context, h *hub.Client, count int) error {
	paths, err := w.spec.files(ctx, h, w.spec.Images)
	if err != nil {
		return err
	}
	scan := func(offer offer[sourceImage]) error { return w.scanImages(ctx, paths, offer) }
	seen := map[[sha256.Size]byte]bool{}
	take := func(img sourceImage) (bool, error) {
		data, err := w.read(img)
		if err != nil {
			return false, err
		}
		if err := checkWhole(data); err != nil {
			return false, fmt.Errorf("%s: %w", img.name, err)
		}
		img.sum = sha256.Sum256(data)
		if !seen[img.sum] {
			seen[img.sum] = true
			w.images = append(w.images, img)
		}
		return len(w.images) == count, ctx.Err()
	}
	window := count + count/20 + 8 // A few to spare save a second pass where some are copies.
	if err := sample(w.spec.Seed, window, scan, take); err != nil {
		return err
	}
	if len(w.images) < count {
		return fmt.Errorf("%s has %d distinct images, and %d are needed\nLower --requests, or raise --image-hit-rate",
			w.spec.Images, len(w.images), count)
	}
	return nil
}

// scanImages inspects and offers every image under the paths.
func (w *Workload) scanImages(ctx context.Context, paths []string, offer offer[sourceImage]) error {
	for _, path := range paths {
		for found, err := range dataset.Images(path, w.spec.ImageColumn) {
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			img, err := inspect(found)
			if err != nil {
				return err
			}
			load := func() (sourceImage, error) { return w.keepImage(img, found.Data) }
			if err := offer(load); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepImage puts an image into the spool, unless it has a file of its own.
func (w *Workload) keepImage(img sourceImage, data []byte) (sourceImage, error) {
	if img.path != "" {
		return img, nil
	}
	var err error
	img.data, err = w.spool.put(data)
	return img, err
}

// checkWhole finds an image that is cut short. It decodes only one that does not end as a whole JPEG or PNG does.
func checkWhole(data []byte) error {
	const jpegEnd, pngEnd = "\xff\xd9", "IEND\xaeB`\x82"
	if bytes.HasSuffix(data, []byte(jpegEnd)) || bytes.HasSuffix(data, []byte(pngEnd)) {
		return nil
	}
	_, _, err := image.Decode(bytes.NewReader(data))
	return err
}

// ImagesDigest identifies the contents and the order of the user's images that were drawn. It is "" if there are none.
func (w *Workload) ImagesDigest() string {
	if len(w.images) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, img := range w.images {
		digest.Write(img.sum[:])
	}
	return hex.EncodeToString(digest.Sum(nil))
}
