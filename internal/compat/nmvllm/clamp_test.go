package nmvllm

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestLimitOf(t *testing.T) {
	tests := []struct {
		config string
		want   int // 0 for an error
	}{
		{`{"max_position_embeddings": 2048, "rope_scaling": null}`, 2048},
		{`{"n_positions": 1024, "seq_length": 512}`, 512},
		{`{"text_config": {"max_position_embeddings": 8192}}`, 8192},
		{`{"max_seq_len": 100, "rope_scaling": {"type": "linear", "factor": 4}}`, 400},
		{`{"max_seq_len": 100, "rope_scaling": {"rope_type": "llama3", "factor": 8}}`, 100},
		{`{"max_seq_len": 100,
			"rope_parameters": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 50}}`, 200},
		{`{}`, 0},
	}
	for _, test := range tests {
		got, err := limitOf(gjson.Parse(test.config))
		wantError := test.want == 0
		if got != test.want || (err != nil) != wantError {
			t.Errorf("%s: got %d, %v; want %d", test.config, got, err, test.want)
		}
	}
}
