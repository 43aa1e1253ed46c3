// Package workload makes what is sent, lazily and from a seed. It knows nothing of time or HTTP.
package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
)

// An Item is one request, and what is known of it.
type Item struct {
	api.Request
	// Tokens is the prompt's length as far as the client can tell, and Counted says that a tokenizer told it.
	Tokens  int
	Counted bool
	// AskedInput is the length that the workload set for it, or 0.
	AskedInput int
	// Reusable is how much of the prompt's start an earlier item had too.
	Reusable int
	// Fresh, if set, says that all but this many tokens at the prompt's end are reusable, whatever its template adds.
	Fresh int
	// Previous is the length that the server gave the prompt which this one extends, or 0.
	Previous int
	// Pause is the recorded time from the reply before this turn.
	Pause    time.Duration
	Images   int
	ImageHit bool
	// Question is what the reply is checked against.
	Question record.Question
	// Texts is how many are to be embedded or ranked, and batchTokens is the length of a row's documents.
	Texts       int
	batchTokens int
	// Audio describes its sound, if it has one. The request's record takes it over.
	Audio *record.Audio
	// Next are a conversation's later turns, each with only its own message and tokens.
	Next []Item
}

// ReusableOf returns Reusable for a prompt that the server counted as that many tokens.
// Where the item's own length is an estimate, only the share that is reusable can be believed.
func (i Item) ReusableOf(input int) int {
	switch {
	case i.Previous > 0:
		return min(i.Reusable, input)
	case i.Fresh > 0:
		return max(0, input-i.Fresh)
	case i.Counted || i.AskedInput > 0 || i.Images > 0 || i.Audio != nil || i.Tokens == 0:
		return i.Reusable
	}
	return i.Reusable * input / i.Tokens
}

// A Spec is the part of a cell that its workload depends on.
type Spec struct {
	plan.Workload
	API       string
	Generates bool // the protocol has output
	Stream    bool
	// Models are those that the server lists, where it lists several. A row that names one is sent to it.
	Models []string
	// Managed says that inferbench starts the server, so that the models which a log names are not this server's.
	Managed  bool
	Speed    float64
	Dir      string
	Seed     int
	Requests int           // 0 where only time ends the cell
	Span     time.Duration // how much of a trace is needed; 0 for all

	schemas grade.Schemas // those of the rows that have been read
}

// SpecOf returns a cell's spec. Cells with the same one can share a workload.
func SpecOf(c plan.Cell) Spec {
	s := Spec{
		Workload:  c.Workload,
		API:       c.Server.API,
		Stream:    c.Server.Stream,
		Generates: api.Lookup(c.Server.API).Generates,
		Managed:   c.Server.Managed(),
		Speed:     cmp.Or(c.Load.Speed, 1),
		Dir:       c.Dir,
		Seed:      c.Seed,
		Requests:  c.Load.Requests,
	}
	if c.Load.Replay {
		s.Span = time.Duration(min(float64(c.Load.Duration)*c.Load.Speed, 1<<62))
	}
	return s
}

func (s *Spec) protocol() *api.Protocol { return api.Lookup(s.API) }

// A Workload is ready to make items.
type Workload struct {
	spec       Spec
	vocabulary *Vocabulary
	spool      spool
	rows       *rows
	images     []sourceImage
	clips      []sourceClip
	trace      *trace
	agents     *agents
	body       []byte
	omitted    omissions
	// sizes are the requests of each session, where those are not the plan's one number of turns.
	sizes       []int
	allRequests int
}

const maxBody = 256 << 20

// Open reads and checks whatever the workload needs, so that nothing fails once load is being sent.
func Open(ctx context.Context, spec Spec, v *Vocabulary, h *hub.Client) (*Workload, error) {
	w := &Workload{spec: spec, vocabulary: v}
	if err := w.openSources(ctx, h); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Workload) openSources(ctx context.Context, h *hub.Client) error {
	spec := w.spec
	items := w.items(spec.Requests)
	if spec.Images != "" {
		// Requests that repeat an image repeat their text too, so fewer rows are needed.
		items = distinct(items, spec.ImageHitRate)
	}
	if spec.clipSource() != "" {
		if items > 0 {
			items = distinct(items, spec.AudioHitRate)
		}
		if err := w.openClips(ctx, h, items); err != nil {
			return err
		}
	}
	var err error
	switch {
	case spec.protocol().Transcribes: // Its dataset is the sounds.
	case spec.Body != "":
		w.body, err = readBody(spec.path(spec.Body))
	case spec.Trace != "":
		err = w.openFiles(ctx, h, []string{spec.Trace}, items)
	case spec.Dataset != "":
		err = w.openFiles(ctx, h, append([]string{spec.Dataset}, spec.MoreDatasets...), items*spec.textsPerItem())
	case spec.Agents():
		err = w.openAgents()
	case spec.Prompt != "":
		err = w.openPrompt()
	}
	if err != nil {
		return err
	}
	if spec.Images == "" || spec.Images == plan.SyntheticImages {
		return nil
	}
	return w.openImages(ctx, h, items*spec.ImagesPerRequest)
}

// openFiles reads a trace or a dataset. A dataset of recorded sessions is read as a trace is, without its times.
func (w *Workload) openFiles(ctx context.Context, h *hub.Client, names []string, items int) error {
	var paths []string
	for _, name := range names {
		files, err := w.spec.rowFiles(ctx, h, name)
		if err != nil {
			return err
		}
		paths = append(paths, files...)
	}
	if w.spec.Trace != "" {
		return w.openTrace(ctx, paths)
	}
	if !w.spec.holdsSessions(paths[0]) {
		return w.openDataset(ctx, paths, items)
	}
	if key := w.spec.rowKey(); key != "" {
		return fmt.Errorf("%s is recorded traffic, which is sent as it is, so it cannot go with --%s", names[0], key)
	}
	return w.openTrace(ctx, paths)
}

// holdsSessions leaves it to the reader to name a fault in the file.
func (s *Spec) holdsSessions(path string) bool {
	for row, err := range dataset.Rows(path) {
		return err == nil && s.Prompt+s.PromptColumn == "" && playsSessions(s, columnsOf(row.JSON))
	}
	return false
}

// Close releases the workload's temporary file.
func (w *Workload) Close() { w.spool.close() }

func readBody(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && info.Size() > maxBody {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxBody>>20)
	}
	return os.ReadFile(path)
}

func (s Spec) path(name string) string { return plan.Cell{Dir: s.Dir}.Path(name) }

var namedDatasets = map[string]string{
	"sharegpt":  "hf:anon8231489123/ShareGPT_Vicuna_unfiltered/ShareGPT_V3_unfiltered_cleaned_split.json",
	"ultrachat": "hf:HuggingFaceH4/ultrachat_200k/default/train_sft",
}

// Fetched reports whether a dataset's name stands for one on Hugging Face.
func Fetched(name string) bool {
	_, onHub := hubName(name)
	return onHub
}

// hubName returns what a dataset is called on Hugging Face, and reports whether it is there.
func hubName(name string) (string, bool) {
	return strings.CutPrefix(cmp.Or(namedDatasets[name], name), "hf:")
}

// files returns the local files that a name stands for, and fetches them if need be.
func (s Spec) files(ctx context.Context, h *hub.Client, name string) ([]string, error) {
	remote, onHub := hubName(name)
	if !onHub {
		return []string{s.path(name)}, nil
	}
	archive, member := dataset.Zipped(remote)
	if member == "" {
		return h.Dataset(ctx, remote)
	}
	paths, err := h.Dataset(ctx, archive)
	if err != nil {
		return nil, err
	}
	return []string{paths[0] + "/" + member}, nil
}

// rowFiles is files for a trace or a dataset, whose name may be that of a folder of them.
func (s Spec) rowFiles(ctx context.Context, h *hub.Client, name string) ([]string, error) {
	if Fetched(name) {
		return s.files(ctx, h, name)
	}
	return dataset.Files(s.path(name))
}

// items returns the most items that it can take to make that many requests.
func (w *Workload) items(requests int) int {
	return (requests + w.spec.Turns.Min - 1) / w.spec.Turns.Min
}

// A Draw says which of the workload's possible sequences is meant.
type Draw struct {
	// Salt changes the start of each prompt. It must differ between cells and repeats; empty is off.
	Salt   string
	Warmup bool
	// Requests is how many are wanted, or 0 where only time ends them.
	Requests int
	// Probe numbers a search's probes from 1. Each draws lengths of its own, so that it is fresh evidence.
	Probe int
	// SaveReplies says that replies are kept with their prompts.
	SaveReplies bool
	// ColdField is the field that keeps a request out of the server's cache, where there is one.
	ColdField string
	// Encoded, if set, is told how many of the images are ready.
	Encoded func(done, total int)
}

// generator returns random numbers that depend only on a label and an index.
func generator(label string, index int) *rand.Rand {
	sum := sha256.Sum256(binary.AppendVarint([]byte(label), int64(index)))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}
