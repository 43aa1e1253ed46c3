package vllmbench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"

	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
)

// An hfDataset is how vLLM reads one dataset of Hugging Face's.
// The zero value reads the rows by their shape, as 'inferbench run --dataset' does.
type hfDataset struct {
	config, split string
	outputLength  int
	templated     bool
	imageColumn   string
	keys          plan.Values
	// refusal says why the dataset cannot be sent.
	refusal string
}

var (
	mathProblems = hfDataset{keys: plan.Values{
		"prompt_column": "problem", "output_column": "solution", "max_input_tokens": 2048, "max_total_tokens": 32000,
	}}
	codeEdits = hfDataset{refusal: "its prompts are built by vLLM's own code"}
	speech    = hfDataset{refusal: "it is sound: use 'inferbench run --api transcription --audio hf:…'"}
)

var hfDatasets = map[string]hfDataset{
	"lmarena-ai/VisionArena-Chat": {
		outputLength: 128, imageColumn: "images", keys: plan.Values{"prompt": "{conversation.0.0.content}"},
	},
	"lmarena-ai/vision-arena-bench-v0.1": {
		outputLength: 128, imageColumn: "images", keys: plan.Values{"prompt": "{turns.0.0.content}"},
	},
	"Lin-Chen/MMStar": {
		config: "val", split: "val", outputLength: 128, imageColumn: "image",
		keys: plan.Values{"prompt_column": "question"},
	},
	"lmms-lab/LLaVA-OneVision-Data": {imageColumn: "image"},
	"philschmid/mt-bench":           {outputLength: 256, templated: true, keys: plan.Values{"prompt": "{turns.0}"}},
	"likaixin/InstructCoder": {outputLength: 200, templated: true, keys: plan.Values{
		"prompt": "{input}\n\n{instruction} Answer with the code alone, and give no explanation of it.",
	}},
	"openai/gsm8k": {
		config: "main", outputLength: 256, templated: true, keys: plan.Values{"prompt_column": "question"},
	},
	"AI-MO/aimo-validation-aime": mathProblems,
	"AI-MO/NuminaMath-1.5":       mathProblems,
	"AI-MO/NuminaMath-CoT":       mathProblems,
	"zed-industries/zeta":        codeEdits,
	"vdaita/edit_5k_char":        codeEdits,
	"vdaita/edit_10k_char":       codeEdits,
	"yale-nlp/MMVU":              {refusal: "it is video"},
	"openslr/librispeech_asr":    speech,
	"facebook/voxpopuli":         speech,
	"LIUM/tedlium":               speech,
	"edinburghcstr/ami":          speech,
	"speechcolab/gigaspeech":     speech,
	"kensho/spgispeech":          speech,
}

func (o *options) hfDataset() hfDataset { return hfDatasets[cmp.Or(o.text("hf-name"), o.datasetPath)] }

// hfSplit returns the split as the Hub names it, or "" where the path is a local copy.
func (o *options) hfSplit() string {
	if _, err := os.Stat(o.datasetPath); err == nil {
		return ""
	}
	d := o.hfDataset()
	config := cmp.Or(o.text("hf-subset"), d.config, "default")
	return path.Join(o.datasetPath, config, cmp.Or(o.text("hf-split"), d.split, "train"))
}

func (o *options) setHF(v plan.Values) error {
	d := o.hfDataset()
	if d.refusal != "" {
		return fmt.Errorf("--dataset-path: %s is not supported, since %s", o.datasetPath, d.refusal)
	}
	source := o.datasetPath
	if split := o.hfSplit(); split != "" {
		source = cmp.Or(o.prepared, "hf:"+split)
	}
	o.setRows(v, source, cmp.Or(o.number("hf-output-len"), d.outputLength))
	maps.Copy(v, d.keys)
	if d.imageColumn == "" {
		return nil
	}
	if o.api() != "chat" {
		return fmt.Errorf("--backend: %s has images, which need openai-chat", o.datasetPath)
	}
	v["images"] = source
	v["image_column"] = d.imageColumn
	return nil
}

// fetchFirstFile does what vLLM's streaming does: of a split that may be a hundred gigabytes, it reads the start.
func (o *options) fetchFirstFile(ctx context.Context) (string, error) {
	split := o.hfSplit()
	if split == "" || o.isSet("no-stream") {
		return "", nil
	}
	return hub.FromEnv().FirstFile(ctx, split)
}
