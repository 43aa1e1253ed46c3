package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/audio"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/record"
)

const maxClipBytes = 128 << 20

// A sourceClip is a sound of the user's, in its own file or in the spool.
type sourceClip struct {
	audio.Clip
	name, path string
	data       blob
	row        string            // what the dataset says of it, as JSON
	sum        [sha256.Size]byte // of its bytes, once it is drawn
	question   record.Question   // what its transcript is checked against
}

// clipSource returns the name of the sounds, which a transcription may give as its dataset.
func (s *Spec) clipSource() string {
	if s.protocol().Transcribes {
		return cmp.Or(s.Audio, s.Dataset)
	}
	return s.Audio
}

// openClips draws and checks up to that many sounds, or those of a cell that time ends.
func (w *Workload) openClips(ctx context.Context, h *hub.Client, count int) error {
	source := w.spec.clipSource()
	paths, err := w.spec.files(ctx, h, source)
	if err != nil {
		return err
	}
	count = cmp.Or(count, timedRows)
	scan := func(offer offer[sourceClip]) error { return w.scanClips(ctx, paths, offer) }
	take := func(clip sourceClip) (bool, error) {
		if err := w.inspectClip(&clip); err != nil {
			return false, fmt.Errorf("%s: %w", clip.name, err)
		}
		w.clips = append(w.clips, clip)
		return len(w.clips) == count, ctx.Err()
	}
	if err := sample(w.spec.Seed, count, scan, take); err != nil {
		return err
	}
	if w.clips == nil {
		return fmt.Errorf("%s has no audio (%s)", source, strings.Join(audio.Extensions, ", "))
	}
	return nil
}

// scanClips offers every sound under the paths. The plan's where is about a transcription's rows, or else the prompts'.
func (w *Workload) scanClips(ctx context.Context, paths []string, offer offer[sourceClip]) error {
	filtered := w.spec.protocol().Transcribes
	for _, path := range paths {
		for found, err := range dataset.Clips(path, w.spec.AudioColumn) {
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if filtered && !w.omitted.where.keeps(columnsOf(found.Row), w.spec.Where) {
				continue
			}
			if err := offer(func() (sourceClip, error) { return w.keepClip(found) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepClip puts a sound into the spool, unless it has a file of its own.
func (w *Workload) keepClip(found dataset.Clip) (sourceClip, error) {
	clip := sourceClip{name: found.Name, path: found.Path, row: strings.Clone(found.Row)}
	if clip.path != "" {
		return clip, nil
	}
	var err error
	clip.data, err = w.spool.put(found.Data)
	return clip, err
}

func (w *Workload) inspectClip(clip *sourceClip) error {
	data, err := w.readClip(clip)
	if err != nil {
		return err
	}
	clip.sum = sha256.Sum256(data)
	clip.Clip, err = audio.Inspect(data)
	if err != nil || !w.spec.protocol().Transcribes {
		return err
	}
	return clip.readQuestion(&w.spec)
}

// readQuestion finds what the sound's transcript is checked against.
func (c *sourceClip) readQuestion(spec *Spec) error {
	r := row{spec: spec, all: columnsOf(c.row)}
	if err := checkAnswerColumns(spec, r.all); err != nil {
		return err
	}
	q, err := r.answers()
	q.RowID = hex.EncodeToString(c.sum[:8])
	q.Prompt = cmp.Or(q.Prompt, r.all.peek("file_name").Str, c.name)
	c.question = q
	return err
}

// readClip returns bytes that the caller may change.
func (w *Workload) readClip(clip *sourceClip) ([]byte, error) {
	if clip.path == "" {
		return w.spool.get(clip.data)
	}
	info, err := os.Stat(clip.path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("this is not a file")
	case info.Size() > maxClipBytes:
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxClipBytes>>20)
	}
	return os.ReadFile(clip.path)
}

// ClipsDigest identifies the contents and the order of the sounds that were drawn. It is "" if there are none.
func (w *Workload) ClipsDigest() string {
	if len(w.clips) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, clip := range w.clips {
		digest.Write(clip.sum[:])
		digest.Write([]byte(clip.row))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// transcription returns the item that asks for a sound's text.
func (s *Sequence) transcription(index int) (Item, error) {
	item := Item{Request: userSays(s.w.spec.Prompt)}
	err := s.addSound(&item, index)
	return item, err
}

// addSound puts a sound after an item's text. Where the clips run out they are used again, each time with another salt.
func (s *Sequence) addSound(item *Item, index int) error {
	sound, hit := s.sounds.of(index)
	clip := &s.w.clips[sound%len(s.w.clips)]
	data, err := s.w.readClip(clip)
	if err != nil {
		return fmt.Errorf("%s: %w", clip.name, err)
	}
	salted := false
	if s.draw.Salt != "" || s.draw.Warmup { // Even with the salt off, a warm-up must not send the measured sounds.
		data, salted = clip.Salt(data, generator(fmt.Sprint(s.draw.Salt, s.draw.Warmup, "audio"), sound))
	}
	media := api.Media{MIME: clip.MIME, Format: clip.Name, Seconds: clip.Length.Seconds()}
	if s.w.spec.protocol().Transcribes {
		media.Data = data
	} else {
		media.Base64 = base64.StdEncoding.AppendEncode(nil, data)
	}
	last := &item.Messages[len(item.Messages)-1]
	last.Parts = append(slices.Clip(last.Parts), api.Part{Kind: api.AudioPart, Media: media})
	if s.w.spec.protocol().Transcribes {
		item.Question = clip.question
		item.Question.KeptCold = salted
	}
	item.Audio = &record.Audio{Length: record.From(clip.Length), Hit: hit, Unsalted: !salted}
	return nil
}

// speech returns the item that asks to have a prompt read out. Its servers need not count tokens, so none are expected.
func (s *Sequence) speech(index int) (Item, error) {
	item, err := s.prompted(index)
	return Item{Request: item.Request}, err
}
