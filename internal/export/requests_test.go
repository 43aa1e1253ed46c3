package export

import (
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

func TestAParameterKeepsItsSpelling(t *testing.T) {
	for _, c := range []struct {
		value any
		kind  kind
	}{
		{"3.10", text}, {"007", text}, {"1e3", text}, {"nan", text}, {"12345678901234567891", text},
		{2.5, decimal}, {"inf", decimal},
	} {
		cell := &results.Cell{Params: plan.Params{"model": c.value}}
		column := paramColumn("model", []*results.Cell{cell})
		got := csvText(column.of(&request{cell: cell}))
		if got != plan.Format(c.value) || column.kind != c.kind {
			t.Errorf("%v became %s, of the kind %d", c.value, got, column.kind)
		}
	}
}
