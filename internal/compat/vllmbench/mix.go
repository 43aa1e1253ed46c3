package vllmbench

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// What vLLM draws for each request, an adapter or the images' number and size, is a class of a mix here.

const defaultBuckets = "{(256, 256, 1): 0.5, (720, 1280, 1): 0.5}"

// bucketForm is one entry of a Python dictionary, whose key may be in quotes.
var bucketForm = regexp.MustCompile(`["']?\(\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\)["']?\s*:\s*([\d.eE+-]+)`)

// A bucket is one size of image, and its share of them.
type bucket struct {
	size  string
	share float64
}

func (o *options) readBuckets() ([]bucket, error) {
	text := o.text("random-mm-bucket-config")
	if strings.Trim(bucketForm.ReplaceAllString(text, ""), "{}, \t\n") != "" {
		return nil, fmt.Errorf("must be like %s", defaultBuckets)
	}
	var buckets []bucket
	var total float64
	for _, entry := range bucketForm.FindAllStringSubmatch(text, -1) {
		height, width, isVideo := entry[1], entry[2], entry[3] != "1"
		weight, err := strconv.ParseFloat(entry[4], 64)
		switch {
		case err != nil || weight < 0:
			return nil, fmt.Errorf("%q is not a weight", entry[4])
		case weight == 0, isVideo && o.mediaLimit("video", 0) == 0:
			continue
		case isVideo:
			return nil, errors.New("video is not supported: give buckets of one frame")
		}
		buckets = append(buckets, bucket{width + "x" + height, weight})
		total += weight
	}
	if buckets == nil {
		return nil, errors.New("has no size of image")
	}
	for i := range buckets {
		buckets[i].share /= total
	}
	return buckets, nil
}

func (o *options) mediaLimit(kind string, otherwise int) int {
	if limit, given := o.mediaLimits[kind].(int64); given {
		return int(limit)
	}
	return otherwise
}

func (o *options) setRandomImages(v plan.Values) error {
	if o.api() != "chat" {
		return errors.New("--backend: random-mm has images, which need openai-chat")
	}
	buckets, err := o.readBuckets()
	if err != nil {
		return fmt.Errorf("--random-mm-bucket-config: %w", err)
	}
	base := float64(o.number("random-mm-base-items-per-request"))
	ratio, _ := o.flags.GetFloat64("random-mm-num-mm-items-range-ratio")
	if !(ratio >= 0 && ratio <= 1) {
		return errors.New("--random-mm-num-mm-items-range-ratio: must be from 0 to 1")
	}
	fewest := int(math.Floor(base * (1 - ratio)))
	most := min(int(math.Ceil(base*(1+ratio))), o.mediaLimit("image", 255))
	if fewest < 0 || fewest > most || most > 100 {
		return errors.New("--random-mm-base-items-per-request: must be from 0 to 100, and within the limit of images")
	}

	var classes []any
	for count := fewest; count <= most; count++ {
		if count == 0 {
			classes = append(classes, map[string]any{"name": "text"})
			continue
		}
		for _, b := range buckets {
			classes = append(classes, map[string]any{
				"name": fmt.Sprintf("%d-of-%s", count, b.size), "weight": b.share,
				"images": plan.SyntheticImages, "image_size": b.size, "images_per_request": count,
			})
		}
	}
	v["mix"] = classes
	return o.setRandom(v)
}

// setAdapters gives each LoRA adapter an equal share of each class.
func (o *options) setAdapters(v plan.Values) {
	if o.adapters == nil {
		return
	}
	classes, mixed := v["mix"].([]any)
	if !mixed {
		classes = []any{map[string]any{}}
	}
	var all []any
	for i, adapter := range o.adapters {
		for _, class := range classes {
			own := maps.Clone(class.(map[string]any))
			name := fmt.Sprint("lora-", i+1)
			if mixed {
				name += fmt.Sprint("-", own["name"])
			}
			own["name"] = name
			own["model"] = adapter
			all = append(all, own)
		}
	}
	v["mix"] = all
}
