// Package vllmbench is a drop-in for 'vllm bench serve': its flags become a plan,
// and the run's records become its summary and its result file.
package vllmbench

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
)

// Tool is 'inferbench as vllm-bench-serve'.
var Tool = compat.Tool{
	Name: name, Short: short, Main: run,
	Example: "--base-url http://localhost:8000 --num-prompts 200 --save-result",
}

const (
	name  = "vllm-bench-serve"
	short = "vllm bench serve: its flags, summary and result JSON"
)

func run(ctx context.Context, args []string, env compat.Env) error {
	o, err := parse(args, env.Out)
	if err != nil {
		return err
	}
	// The plan is first made without its tokenizer and files, so that bad flags are reported before any download.
	if _, err := o.plan(); err != nil {
		return err
	}
	for _, note := range o.notes {
		fmt.Fprintln(env.Log, note)
	}
	if err := o.prepare(ctx, env.Log); err != nil {
		return err
	}
	p, err := o.plan()
	if err != nil {
		return err
	}
	if err := o.prepareFile(); err != nil {
		return err
	}
	if err := o.awaitServer(ctx, env.Log); err != nil {
		return err
	}
	if o.ramp == "exponential" {
		fmt.Fprintln(env.Log, "This ramp is exponential in time. "+
			"vLLM's is in the request's number, and stays longer at the low rates.")
	}
	stopProfile, err := o.startProfile(ctx, env.Log)
	if err != nil {
		return err
	}
	defer stopProfile()
	r, err := env.Run(ctx, p, compat.Options{Out: o.out, Label: o.label, Quiet: o.quiet})
	if err != nil {
		return err
	}
	return o.report(r, time.Now(), env)
}

// prepare finds the tokenizer, and makes or fetches the dataset's file.
func (o *options) prepare(ctx context.Context, log io.Writer) error {
	var err error
	o.tok, err = o.findTokenizer(ctx, log)
	switch {
	case err != nil:
	case o.dataset == "sonnet":
		o.prepared, err = o.writeSonnets()
	case o.dataset == "hf":
		o.prepared, err = o.fetchFirstFile(ctx)
	}
	return err
}

// report prints the summary of the measured cell, and saves its result if that was asked for.
func (o *options) report(r *compat.Run, ended time.Time, env compat.Env) error {
	measured := 0
	if o.warmups > 0 {
		measured = 1 // The warm-up's cell comes first.
	}
	if len(r.Cells) <= measured || r.Cells[measured].Dir == "" {
		return nil // The cell never started, and the run has said why.
	}
	cell := r.Cells[measured]
	f, err := o.replay(cell, r.Dir)
	if err != nil {
		return err
	}
	result := o.result(f, ended)
	o.printSummary(env.Out, result)
	if !o.saving() {
		return nil
	}
	return o.save(result, o.resultPath(o.modelID(cell), ended), env.Log)
}
