package vllmbench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A leftOut is a flag of vLLM's that nothing here answers to.
type leftOut struct {
	name     string
	isSwitch bool
	why      string
}

// harmless flags change no figure, so a script that has them still runs.
var harmless = []leftOut{
	{"trust-remote-code", true, "no code of a model's is run"},
	{"tokenizer-mode", false, "the tokenizer is read from its tokenizer.json, or else the server counts"},
	{"skip-tokenizer-init", true, "a run needs no tokenizer of its own"},
	{"use-beam-search", true, "vLLM's own client does not send it either"},
	{"request-id-prefix", false, "the server names the requests"},
	{"disable-shuffle", true, "the seed fixes which rows are sent, and their order"},
	{"enable-multimodal-chat", true, "images always go as parts of a chat message"},
	{"plot-timeline", true, "the run folder's report.html has the charts"},
	{"plot-dataset-stats", true, "the run folder's report.html has the charts"},
}

// refused flags would change the load in a way that we do not.
var refused = []leftOut{
	{"blazedit-min-distance", false, "the Blazedit datasets' prompts are built by vLLM's own code"},
	{"blazedit-max-distance", false, "the Blazedit datasets' prompts are built by vLLM's own code"},
	{"no-reranker", true, "to embed queries and documents, use the dataset random with --random-batch-size"},
}

func (o *options) declareLeftOut() {
	declare := func(flags []leftOut, lead string) {
		for _, flag := range flags {
			if flag.isSwitch {
				o.flags.Bool(flag.name, false, lead+flag.why)
			} else {
				o.flags.String(flag.name, "", lead+flag.why)
			}
		}
	}
	declare(harmless, "no effect: ")
	declare(refused, "refused: ")
}

func (o *options) checkRefused() error {
	for _, flag := range refused {
		if o.flags.Changed(flag.name) {
			return fmt.Errorf("--%s: not supported: %s", flag.name, flag.why)
		}
	}
	return nil
}

func (o *options) ignore(flag, why string) {
	o.notes = append(o.notes, fmt.Sprintf("--%s has no effect: %s.", flag, why))
}

// ignoreUnless notes the named flags unless they apply. Scripts often spell defaults out, so those pass unsaid.
func (o *options) ignoreUnless(apply bool, why string, names ...string) {
	for _, name := range names {
		if !apply && o.isSet(name) {
			o.ignore(name, why)
		}
	}
}

// noteIgnored notes each flag that is harmless, or that the other flags leave without effect, as they do in vLLM.
func (o *options) noteIgnored() {
	for _, flag := range harmless {
		o.ignoreUnless(false, flag.why, flag.name)
	}
	own := datasetKinds[o.dataset]
	o.flags.VisitAll(func(flag *pflag.Flag) {
		begins := func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) }
		for _, other := range datasetKinds {
			if slices.ContainsFunc(other.flags, begins) {
				o.ignoreUnless(slices.ContainsFunc(own.flags, begins), "the dataset is "+o.dataset, flag.Name)
				return
			}
		}
	})
	ramped := o.ramp != ""
	o.ignoreUnless(own.needsPath != "", "the dataset is "+o.dataset, "dataset-path")
	o.ignoreUnless(o.baseURL == "", "--base-url is given", "host", "port")
	o.ignoreUnless(o.generates(), "the backend generates nothing", append(samplingFlags, "ignore-eos")...)
	o.ignoreUnless(o.generates() || o.dataset != "random", "the backend generates nothing", "random-output-len")
	o.ignoreUnless(!o.generates(), "only embeddings and rerank take batches", "random-batch-size")
	o.ignoreUnless(o.api() == "completions", "only completions take it", "logprobs")
	o.ignoreUnless(o.api() == "chat", "no chat template is used", "chat-template-kwargs")
	o.ignoreUnless(ramped, "it needs --ramp-up-strategy", "ramp-up-start-rps", "ramp-up-end-rps")
	o.ignoreUnless(ramped || o.paced(), "it needs a finite --request-rate", "burstiness")
	o.ignoreUnless(o.saving(), "it needs --save-result", "save-detailed", "result-dir", "result-filename")
	if o.api() != backends[o.backend].api {
		o.notes = append(o.notes, "vLLM's client would put the chat template round these prompts. They go to the "+
			"chat endpoint, where the server does that; --skip-chat-template sends them bare.")
	}
}
