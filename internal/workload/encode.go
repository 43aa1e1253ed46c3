package workload

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/inferbench/inferbench/internal/api"
)

const (
	// warmupSets is the most sets of images that a warm-up has. It reuses them if it needs more.
	warmupSets = 64
	// pixelsAtOnce bounds the memory of images that are being encoded side by side.
	pixelsAtOnce = 24_000_000
)

// An encodedImage is ready to send, in base 64.
type encodedImage struct {
	mime string
	data blob
}

// encodeImages does all the work on images before the load starts, which then only reads them back.
func (s *Sequence) encodeImages(ctx context.Context) error {
	sets := s.imageSets.groups
	if s.draw.Warmup {
		sets = min(cmp.Or(sets, warmupSets), warmupSets)
	}
	s.images = make([]encodedImage, sets*s.w.spec.ImagesPerRequest)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var taken, done atomic.Int64
	work := func() {
		var buffer bytes.Buffer
		for ctx.Err() == nil {
			index := int(taken.Add(1)) - 1
			if index >= len(s.images) {
				return
			}
			if err := s.encodeImage(index, &buffer); err != nil {
				fail(err)
				return
			}
			if s.draw.Encoded != nil {
				s.draw.Encoded(int(done.Add(1)), len(s.images))
			}
		}
	}
	var workers sync.WaitGroup
	for range s.w.encoders() {
		workers.Go(work)
	}
	workers.Wait()
	debug.FreeOSMemory() // The load should neither collect this garbage nor pile its own on top.
	return context.Cause(ctx)
}

// encoders returns how many images may be encoded side by side.
func (w *Workload) encoders() int {
	largest := w.spec.ImageSize.Width * w.spec.ImageSize.Height
	for _, img := range w.images {
		largest = max(largest, img.pixels)
	}
	return min(runtime.GOMAXPROCS(0), max(1, pixelsAtOnce/largest))
}

func (s *Sequence) encodeImage(index int, buffer *bytes.Buffer) error {
	buffer.Reset()
	encoder := base64.NewEncoder(base64.StdEncoding, buffer)
	format, err := s.render(encoder, index)
	if err != nil {
		return err
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	s.images[index].mime = "image/" + format
	s.images[index].data, err = s.encoded.put(buffer.Bytes())
	return err
}

// imageSet reads back the images of one request.
func (s *Sequence) imageSet(set int) ([]api.Part, error) {
	count := s.w.spec.ImagesPerRequest
	first := set * count % len(s.images)
	var images []api.Part
	for _, e := range s.images[first : first+count] {
		data, err := s.encoded.get(e.data)
		if err != nil {
			return nil, err
		}
		images = append(images, api.Part{Kind: api.ImagePart, Media: api.Media{MIME: e.mime, Base64: data}})
	}
	return images, nil
}
