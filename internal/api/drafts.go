package api

import (
	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/record"
)

// draftFields has each server's names for the draft tokens accepted and proposed, and for the steps that checked them.
var draftFields = []struct{ accepted, proposed, steps string }{
	{"num_accepted_draft_tokens", "num_draft_tokens", "num_spec_steps"},       // vLLM
	{"total_accepted_draft_tokens", "total_draft_tokens", "num_spec_steps"},   // TensorRT-LLM
	{"spec_num_correct_drafts", "spec_num_proposed_drafts", "spec_verify_ct"}, // SGLang
	{accepted: "draft_n_accepted", proposed: "draft_n"},                       // llama.cpp
}

// readDrafts takes what a reply says of speculative decoding, if the object says anything.
func (r *Reply) readDrafts(stats gjson.Result) {
	if !stats.IsObject() {
		return
	}
	for _, names := range draftFields {
		var drafts record.Drafts
		readCount(&drafts.Proposed, stats.Get(names.proposed))
		if drafts.Proposed == 0 {
			continue
		}
		readCount(&drafts.Accepted, stats.Get(names.accepted))
		if names.steps != "" {
			readCount(&drafts.Steps, stats.Get(names.steps))
		}
		r.Drafts = drafts
		return
	}
}
