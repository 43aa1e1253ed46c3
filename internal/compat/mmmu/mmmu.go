// Package mmmu is a drop-in for mmmu_bench.py: the throughput of a vision model on
// MMMU-Pro's screenshots, with a chosen share of them repeated.
package mmmu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
)

// Tool is 'inferbench as mmmu-bench'.
var Tool = compat.Tool{
	Name: name, Short: short, Main: run,
	Example: "--url http://localhost:8000 --num-prompts 1000 --image-hit-rate 0.3",
}

const (
	name  = "mmmu-bench"
	short = "mmmu_bench.py: a vision model's throughput at an image hit rate"

	// prompt is MMMU-Pro's instruction for questions that are all in the image.
	prompt = "Answer with the option letter from the given choices directly. " +
		"The last line of your response should be of the following format: " +
		"'Answer: $LETTER' (without quotes) where LETTER is one of options."
	// defaultConcurrency is twice vLLM's largest default batch, so that requests always wait for a free place in it.
	defaultConcurrency = 2048
)

type options struct {
	url, model, tokenizer, images, out       string
	prompts, outputLen, seed, maxConcurrency int
	hitRate                                  float64
	serverDefaults                           bool
	// engineFlags are the flags that the script hands to vLLM.
	engineFlags []argparse.Arg
}

func parse(args []string, help io.Writer) (options, error) {
	var o options
	p := argparse.New(name, "A drop-in for "+short+".\nWithout --url it starts vLLM, and gives it every other flag.")
	p.StringVar(&o.url, "url", "", "a running server's address (default: start vLLM)")
	p.IntVar(&o.prompts, "num-prompts", 1000, "requests to send")
	p.IntVar(&o.outputLen, "output-len", 128, "the most tokens in a reply")
	p.Float64Var(&o.hitRate, "image-hit-rate", 0, "the share of requests that repeat an earlier one's image")
	p.StringVar(&o.model, "model", "", "the model to start, or its name at --url (default there: the first listed)")
	p.StringVar(&o.tokenizer, "tokenizer", "",
		"a tokenizer's path or id, for vLLM, or for a server at --url that reports no token counts")
	p.IntVar(&o.seed, "seed", 0, "fixes which images are drawn")
	p.StringVar(&o.images, "images", "hf:MMMU/MMMU_Pro/vision/test",
		"a folder of images, a Parquet file, an hf: dataset, or synthetic")
	p.IntVar(&o.maxConcurrency, "max-concurrency", defaultConcurrency,
		"the most requests in flight; a large --max-num-seqs raises the default to twice its value")
	p.BoolVar(&o.serverDefaults, "server-defaults", false,
		"leave vLLM the batch size and generation config of 'vllm serve'")
	p.StringVar(&o.out, "out", "", "the run `folder` (default runs/<time>)")
	p.Own("url", "images", "max-concurrency", "server-defaults", "out")
	others, err := p.Read(args, help)
	o.engineFlags = others
	if !p.Changed("max-concurrency") {
		o.maxConcurrency = max(o.maxConcurrency, 2*o.sequences())
	}
	return o, err
}

func run(ctx context.Context, args []string, env compat.Env) error {
	o, err := parse(args, env.Out)
	if err != nil {
		return err
	}
	p, err := o.plan()
	if err != nil {
		return err
	}
	r, err := env.Run(ctx, p, compat.Options{Out: o.out})
	if err != nil {
		return err
	}
	if len(r.Cells) == 0 || r.Cells[0].Throughput.Requests == nil {
		return nil // There is no figure, and the run has said why.
	}
	cell := r.Cells[0]
	images, err := imagesAnswered(r.Dir, cell)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(env.Out, "Total %d requests with %d unique images\nThroughput: %.2f req/s\n",
		cell.Requests.OK, images, *cell.Throughput.Requests)
	return err
}

func (o options) plan() (*plan.Plan, error) {
	if o.images == "" {
		return nil, errors.New("--images: is empty")
	}
	v := plan.Values{
		"api":          "chat",
		"stream":       false,
		"length_field": "max_tokens",
		"extra_body":   map[string]any{"temperature": 0.01},

		"seed":           o.seed,
		"prompt":         prompt,
		"salt_text":      false,
		"output_tokens":  o.outputLen,
		"ignore_eos":     false,
		"images":         o.images,
		"image_quality":  75,
		"image_hit_rate": o.hitRate,

		"requests":    o.prompts,
		"rate":        "inf",
		"concurrency": o.maxConcurrency,
		"warmup":      0,
		// The script sends one batch with no time limit, in which the last request waits for all the others.
		"timeout": "6h",
	}
	if err := o.setServer(v); err != nil {
		return nil, err
	}
	theirFlags := map[string]string{
		"--requests":        "--num-prompts",
		"--output-tokens":   "--output-len",
		"--concurrency":     "--max-concurrency",
		"--tensor-parallel": "--tensor-parallel-size",
	}
	return argparse.Plan(theirFlags, v)
}

// imagesAnswered counts the distinct images of the completed requests. An image's repeats follow it directly.
func imagesAnswered(runDir string, cell results.Cell) (int, error) {
	var all []*record.Record
	_, err := replay.Cell(runDir, cell, replay.Options{Each: func(r *record.Record) { all = append(all, r) }})
	if err != nil {
		return 0, err
	}
	slices.SortFunc(all, func(a, b *record.Record) int { return cmp.Compare(a.Index, b.Index) })
	var images int
	var counted bool // the image of the request in hand
	for _, r := range all {
		if !r.ImageHit {
			counted = false
		}
		if r.Error == "" && !counted {
			images++
			counted = true
		}
	}
	return images, nil
}
