package report

import (
	"fmt"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/witness"
)

func TestAccountTable(t *testing.T) {
	timed := results.Cell{Account: &witness.Account{
		Queue: witness.Pair{Server: new(20.5)},
		TTFT:  witness.Pair{Ours: new(100.0), Server: new(95.5)},
	}}
	counted := results.Cell{Account: &witness.Account{Requests: witness.Pair{Ours: new(1.0), Server: new(1.0)}}}
	if _, columns := accountTable([]results.Cell{counted, {}}, nil); columns != nil {
		t.Errorf("servers that gave no times have the columns %v", columns)
	}
	var got []string
	_, columns := accountTable([]results.Cell{timed, {}}, nil)
	for _, c := range columns {
		got = append(got, fmt.Sprintf("%s %s %s %s", c.Title, c.Unit, c.Rows[0].Value, c.Rows[1].Value))
	}
	if want := []string{"queue server 20.5 -", "TTFT ours 100 -", "TTFT server 95.5 -"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
