package api_test

import (
	"testing"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

func TestRepliesTellOfSpeculativeDecoding(t *testing.T) {
	all := record.Drafts{Accepted: 6, Proposed: 10, Steps: 4}
	for message, want := range map[string]record.Drafts{
		`{"metrics":{"speculative_decoding":
			{"num_accepted_draft_tokens":6,"num_draft_tokens":10,"num_spec_steps":4}}}`: all,
		`{"choices":[{"speculative_decoding":
			{"total_accepted_draft_tokens":6,"total_draft_tokens":10,"num_spec_steps":4}}]}`: all,
		`{"sglext":{"spec_tokens_details":
			{"spec_num_correct_drafts":6,"spec_num_proposed_drafts":10,"spec_verify_ct":4}}}`: all,
		`{"timings":{"draft_n":10,"draft_n_accepted":6}}`: {Accepted: 6, Proposed: 10},
		`{"timings":{"cache_n":3},"metrics":null}`:        {},
	} {
		var r api.Reply
		r.Reset()
		if err := api.Lookup("chat").Read(&r, []byte(message)); err != nil || r.Drafts != want {
			t.Errorf("%s: got %+v, %v", message, r.Drafts, err)
		}
	}
}
