package vllmbench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// A datasetKind is one value of --dataset-name.
type datasetKind struct {
	// flags begin the names of the flags that only this dataset, or few others, use.
	flags []string
	// needsPath says what --dataset-path names, for a dataset that is read.
	needsPath string
	set       func(o *options, v plan.Values) error
}

var datasetKinds = map[string]datasetKind{
	"random":    {flags: append(randomFlags, "random-batch-size"), set: (*options).setRandom},
	"random-mm": {flags: append(randomFlags, "random-mm-"), set: (*options).setRandomImages},
	"random-rerank": {
		flags: []string{"random-input-len", "random-range-ratio", "random-batch-size"}, set: (*options).setRandomRerank,
	},
	"prefix_repetition": {flags: []string{"prefix-repetition-"}, set: (*options).setPrefixRepetition},
	"sharegpt":          {flags: []string{"sharegpt-"}, needsPath: "the ShareGPT file", set: (*options).setShareGPT},
	"burstgpt":          {needsPath: "BurstGPT's CSV file", set: (*options).setBurstGPT},
	"hf":                {flags: []string{"hf-"}, needsPath: "a dataset on Hugging Face", set: (*options).setHF},
	"custom": {
		flags: []string{"custom-"}, needsPath: "a JSONL file of prompts", set: (*options).setCustom,
	},
	"sonnet": {
		flags: []string{"sonnet-"}, needsPath: "the poem's text file", set: (*options).setSonnet,
	},
	"spec_bench": {
		flags: []string{"spec-bench-"}, needsPath: "its question.jsonl", set: (*options).setSpecBench,
	},
	"speed_bench": {
		flags: []string{"speed-bench-"}, needsPath: "its folder", set: (*options).setSpeedBench,
	},
}

var randomFlags = []string{"random-input-len", "random-output-len", "random-range-ratio", "random-prefix-len"}

func datasetNames() string { return strings.Join(slices.Sorted(maps.Keys(datasetKinds)), ", ") }

func (o *options) declareDatasets() {
	p := o.flags
	p.StringVar(&o.dataset, "dataset-name", "random", "one of "+datasetNames())
	p.StringVar(&o.datasetPath, "dataset-path", "", "the dataset's `file` or folder, or its id on Hugging Face")
	p.Bool("no-oversample", false, "refuse a dataset with fewer rows than prompts, in place of reusing them")
	p.Bool("skip-chat-template", false, "send the prompts to the backend as they are")
	p.Bool("custom-skip-chat-template", false, "an older name of --skip-chat-template")
	p.Int("input-len", 0, "stands for --random-input-len or --sonnet-input-len")
	p.Int("output-len", 0, "stands for the dataset's own flag, such as --random-output-len")

	p.Int("random-input-len", 1024, "tokens in a prompt, with the tokenizer's special ones")
	p.Int("random-output-len", 128, "tokens in a reply")
	p.Float64Var(&o.rangeRatio, "random-range-ratio", 0, "vary both lengths by up to this share, either way")
	p.Int("random-prefix-len", 0, "tokens of a shared prefix before each prompt")
	p.Int("random-batch-size", 1, "prompts in each request to embed or to rerank")
	p.Int("random-mm-base-items-per-request", 1, "images in a request")
	p.Float64("random-mm-num-mm-items-range-ratio", 0, "vary their number by up to this share, either way")
	p.Var(&o.mediaLimits, "random-mm-limit-mm-per-prompt", `the most of each kind, such as {"image": 3, "video": 0}`)
	p.String("random-mm-bucket-config", defaultBuckets, "the images' (height, width, frames), each with its weight")

	p.Int("prefix-repetition-prefix-len", 256, "tokens of each shared prefix")
	p.Int("prefix-repetition-suffix-len", 256, "tokens that follow it")
	p.Int("prefix-repetition-num-prefixes", 10, "different prefixes")
	p.Int("prefix-repetition-output-len", 128, "tokens in a reply")

	p.Int("sharegpt-output-len", 0, "tokens in a reply (default: the row's own)")
	p.Int("custom-output-len", 256, "tokens in a reply; -1 takes each row's output_tokens")
	p.Int("sonnet-input-len", 550, "the most tokens in a prompt")
	p.Int("sonnet-output-len", 150, "tokens in a reply")
	p.Int("sonnet-prefix-len", 200, "tokens that all prompts begin with")
	p.Int("spec-bench-output-len", 256, "tokens in a reply")
	p.String("spec-bench-category", "", "take only the rows of this category")
	p.Int("speed-bench-output-len", 4096, "tokens in a reply")
	p.String("speed-bench-category", "", "take only the rows of this category")
	p.String("speed-bench-dataset-subset", "qualitative", "the file in its folder, such as throughput_8k")

	p.String("hf-subset", "", "the dataset's config")
	p.String("hf-split", "", "its split (default train)")
	p.String("hf-name", "", "its id, where --dataset-path is a local copy")
	p.Int("hf-output-len", 0, "tokens in a reply (default: the dataset's own)")
	p.Bool("no-stream", false, "draw from the whole split, and not only from its first file")
}

// lengthFlag returns the name of the dataset's own flag for a length, where side is input or output.
func (o *options) lengthFlag(side string) string {
	family := strings.ReplaceAll(o.dataset, "_", "-")
	if strings.HasPrefix(family, "random") {
		family = "random"
	}
	return family + "-" + side + "-len"
}

// spreadLengths gives --input-len and --output-len to the dataset's own flags.
func (o *options) spreadLengths() error {
	for _, side := range []string{"input", "output"} {
		general := o.flags.Lookup(side + "-len")
		switch {
		case !general.Changed:
		case o.flags.Lookup(o.lengthFlag(side)) == nil:
			o.ignore(general.Name, "the dataset gives that length")
		default:
			if err := o.flags.Set(o.lengthFlag(side), general.Value.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

// templated reports whether vLLM's client would have put a chat template round the prompts.
func (o *options) templated() bool {
	if o.isSet("skip-chat-template") || o.isSet("custom-skip-chat-template") {
		return false
	}
	if o.dataset == "hf" {
		return o.hfDataset().templated
	}
	return slices.Contains([]string{"custom", "sonnet", "spec_bench", "speed_bench"}, o.dataset)
}

func (o *options) setRandom(v plan.Values) error {
	length := o.number("random-input-len")
	if length <= o.tok.special {
		return fmt.Errorf("--random-input-len: must be above the %d special tokens that the tokenizer adds",
			o.tok.special)
	}
	v["input_tokens"] = o.lengthsAround(length - o.tok.special)
	if o.generates() {
		v["output_tokens"] = o.lengthsAround(o.number("random-output-len"))
	} else {
		o.setBatch(v)
	}
	if prefix := o.number("random-prefix-len"); prefix != 0 {
		v["prefix_tokens"] = prefix
	}
	return nil
}

// setBatch shares the prompts among requests, whose last is filled up.
func (o *options) setBatch(v plan.Values) {
	size := o.number("random-batch-size")
	if size != 1 || o.api() == "rerank" {
		v["batch_size"] = size
		v["requests"] = (o.prompts + size - 1) / max(1, size)
	}
}

// setRandomRerank halves the length between the query and each document, which a separator joins.
func (o *options) setRandomRerank(v plan.Values) error {
	length := o.number("random-input-len")
	query := length/2 - 1
	if query < 1 {
		return errors.New("--random-input-len: must be 4 or more, to hold a query and a document")
	}
	v["query_tokens"] = query
	v["input_tokens"] = o.lengthsAround(length - query - 1)
	o.setBatch(v)
	return nil
}

// lengthsAround returns the lengths within the range ratio of n, as a plan writes them.
func (o *options) lengthsAround(n int) any {
	if o.rangeRatio == 0 {
		return n
	}
	shortest := max(1, math.Floor(float64(n)*(1-o.rangeRatio)))
	longest := math.Ceil(float64(n) * (1 + o.rangeRatio))
	return fmt.Sprintf("%.0f..%.0f", shortest, longest)
}

func (o *options) setPrefixRepetition(v plan.Values) error {
	prefixes := o.number("prefix-repetition-num-prefixes")
	if prefixes < 1 || prefixes > o.prompts {
		return errors.New("--prefix-repetition-num-prefixes: must be from 1 to --num-prompts")
	}
	requests := o.prompts / prefixes * prefixes // Each prefix has as many.
	// An adapter's requests share nothing with another's.
	cold := min(requests, prefixes*max(1, len(o.adapters)))
	v["requests"] = requests
	v["prefix_tokens"] = o.number("prefix-repetition-prefix-len")
	v["prefix_hit_rate"] = 1 - float64(cold)/float64(requests)
	v["hit_order"] = "shuffled"
	v["input_tokens"] = o.number("prefix-repetition-suffix-len")
	v["output_tokens"] = o.number("prefix-repetition-output-len")
	v["ignore_eos"] = o.ignoreEOS
	return nil
}

// setRows reads the prompts from a file. A length of 0 or less leaves that of the reply to each row.
func (o *options) setRows(v plan.Values, file string, outputLength int) {
	v["dataset"] = file
	v["reuse_rows"] = !o.isSet("no-oversample")
	if !o.generates() {
		return
	}
	v["ignore_eos"] = o.ignoreEOS
	if outputLength > 0 {
		v["output_tokens"] = outputLength
	}
}

func (o *options) setShareGPT(v plan.Values) error {
	o.setRows(v, o.datasetPath, o.number("sharegpt-output-len"))
	return nil
}

func (o *options) setBurstGPT(v plan.Values) error {
	o.setRows(v, o.datasetPath, 0)
	v["where"] = map[string]any{"Model": "GPT-4"}
	return nil
}

func (o *options) setCustom(v plan.Values) error {
	o.setRows(v, o.datasetPath, o.number("custom-output-len"))
	v["prompt_column"] = "prompt"
	return nil
}

func (o *options) setSonnet(v plan.Values) error {
	o.setRows(v, cmp.Or(o.prepared, o.datasetPath), o.number("sonnet-output-len"))
	return nil
}

func (o *options) setSpecBench(v plan.Values) error {
	o.setRows(v, o.datasetPath, o.number("spec-bench-output-len"))
	v["prompt"] = "{turns.0}"
	setCategory(v, o.text("spec-bench-category"))
	return nil
}

func (o *options) setSpeedBench(v plan.Values) error {
	file := filepath.Join(o.datasetPath, o.text("speed-bench-dataset-subset")+".jsonl")
	o.setRows(v, file, o.number("speed-bench-output-len"))
	v["prompt"] = "{messages.0.content}"
	setCategory(v, o.text("speed-bench-category"))
	return nil
}

func setCategory(v plan.Values, category string) {
	if category != "" {
		v["where"] = map[string]any{"category": category}
	}
}
