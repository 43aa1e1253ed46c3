package workload

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"image"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
)

const (
	maxImageBytes = 64 << 20
	// warmupSets is the most sets of images that a warm-up goes round.
	warmupSets = 64
	// pixelsAtOnce bounds the memory of images that are being encoded side by side.
	pixelsAtOnce = 24_000_000
)

// A picture is an image of the user's, in its own file or in the spool.
type picture struct {
	name, path string
	data       blob
	format     string
	pixels     int
	sum        [sha256.Size]byte // of its bytes, once it is drawn
}

// inspect reads only an image's header.
func inspect(found dataset.Image) (picture, error) {
	p := picture{name: found.Name, path: found.Path}
	var source io.ReadSeeker = bytes.NewReader(found.Data)
	if p.path != "" {
		file, err := os.Open(p.path)
		if err != nil {
			return p, err
		}
		defer file.Close()
		source = file
	}
	config, format, err := image.DecodeConfig(source)
	if err != nil {
		return p, fmt.Errorf("%s is not a JPEG, PNG, GIF, WebP or BMP image: %w", p.name, err)
	}
	if size, _ := source.Seek(0, io.SeekEnd); size > maxImageBytes {
		return p, fmt.Errorf("%s is over the limit of %d MiB", p.name, maxImageBytes>>20)
	}
	if p.format, p.pixels = format, config.Width*config.Height; p.pixels > plan.MaxPixels {
		return p, fmt.Errorf("%s has %dx%d pixels, and the limit is %d in all", p.name, config.Width, config.Height, plan.MaxPixels)
	}
	return p, nil
}

func (w *Workload) read(p picture) ([]byte, error) {
	if p.path != "" {
		return os.ReadFile(p.path)
	}
	return w.spool.get(p.data)
}

// openImages draws that many images, no two of them the same file.
func (w *Workload) openImages(ctx context.Context, h *hub.Client, count int) error {
	paths, err := w.spec.files(ctx, h, w.spec.Images)
	if err != nil {
		return err
	}
	scan := func(offer offer[picture]) error {
		for _, path := range paths {
			for found, err := range dataset.Images(path, w.spec.ImageColumn) {
				if err = cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
				p, err := inspect(found)
				if err != nil {
					return err
				}
				err = offer(func() (_ picture, err error) {
					if p.path == "" {
						p.data, err = w.spool.put(found.Data)
					}
					return p, err
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
	seen := map[[sha256.Size]byte]bool{}
	err = sample(w.spec.Seed, count+count/20+8, scan, func(p picture) (bool, error) {
		data, err := w.read(p)
		if err == nil && !bytes.HasSuffix(data, []byte("\xff\xd9")) && !bytes.HasSuffix(data, []byte("IEND\xaeB`\x82")) {
			// It does not end as a whole JPEG or PNG does, so only decoding tells.
			if _, _, err = image.Decode(bytes.NewReader(data)); err != nil {
				err = fmt.Errorf("%s: %w", p.name, err)
			}
		}
		p.sum = sha256.Sum256(data)
		if !seen[p.sum] {
			seen[p.sum] = true
			w.pictures = append(w.pictures, p)
		}
		return len(w.pictures) == count, cmp.Or(err, ctx.Err())
	})
	if err == nil && len(w.pictures) < count {
		err = fmt.Errorf("%s has %d distinct images, and %d are needed\nLower --requests, or raise --image-hit-rate", w.spec.Images, len(w.pictures), count)
	}
	return err
}

// ImagesDigest identifies the contents and the order of the user's images that were drawn. It is "" if there are none.
func (w *Workload) ImagesDigest() string {
	if len(w.pictures) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, p := range w.pictures {
		digest.Write(p.sum[:])
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// An encodedImage is ready to send, in base 64.
type encodedImage struct {
	mime string
	data blob
}

// encodeImages does all the work on images before the load starts, which then only reads them back.
func (s *Sequence) encodeImages(ctx context.Context) error {
	sets, spec := s.sets.groups, &s.w.spec
	if s.draw.Warmup {
		sets = min(cmp.Or(sets, warmupSets), warmupSets)
	}
	s.images = make([]encodedImage, sets*spec.ImagesPerRequest)
	largest := spec.ImageSize.Width * spec.ImageSize.Height
	for _, p := range s.w.pictures {
		largest = max(largest, p.pixels)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var next, done atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), max(1, pixelsAtOnce/largest)) {
		workers.Go(func() {
			var buffer bytes.Buffer
			for i := int(next.Add(1)) - 1; i < len(s.images) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := s.encodeImage(i, &buffer); err != nil {
					fail(err)
				} else if s.draw.Encoded != nil {
					s.draw.Encoded(int(done.Add(1)), len(s.images))
				}
			}
		})
	}
	workers.Wait()
	debug.FreeOSMemory() // the load should not collect this garbage, nor pile its own on top
	return context.Cause(ctx)
}

func (s *Sequence) encodeImage(index int, buffer *bytes.Buffer) error {
	buffer.Reset()
	encoder := base64.NewEncoder(base64.StdEncoding, buffer)
	format, err := s.render(encoder, index)
	if err = cmp.Or(err, encoder.Close()); err != nil {
		return err
	}
	s.images[index].mime = "image/" + format
	s.images[index].data, err = s.encoded.put(buffer.Bytes())
	return err
}

func (s *Sequence) imageSet(set int) (images []api.Part, err error) {
	count := s.w.spec.ImagesPerRequest
	for _, e := range s.images[set*count%len(s.images):][:count] {
		data, err := s.encoded.get(e.data)
		if err != nil {
			return nil, err
		}
		images = append(images, api.Part{Kind: api.ImagePart, Media: api.Media{MIME: e.mime, Base64: data}})
	}
	return images, nil
}
