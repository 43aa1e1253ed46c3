package fmbench

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
)

func FuzzConfigsAreFilledOrRefused(f *testing.F) {
	f.Add(`general: {{name: "{name}"}} # {unused}
report: {{latency_budget: 2, error_rate_budget: 0.1}}
datasets:
  filters: [{{payload_file: &p a.jsonl, min_length_in_tokens: 1, max_length_in_tokens: 500}}]
  max_iters_per_combination: 9
experiments:
- {{name: e, instance_count: , payload_files: [*p], concurrency_levels: [1, 2]}}
`, "a/b")
	f.Fuzz(func(t *testing.T, text, name string) {
		b, err := Parse("c.yml", text, map[string]string{"name": name})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "c.yml") {
				t.Errorf("%q names no file", err)
			}
			return
		}
		isFolderName := b.Name != "" && !strings.ContainsAny(b.Name, `/\`)
		isFilled := !strings.Contains(b.Name, pyconfig.Unfilled("{unused}"))
		hasBudget := b.budgets.latency >= 0 // false for NaN too
		if !isFolderName || !isFilled || !hasBudget {
			t.Errorf("%+v", b)
		}
		for _, e := range b.experiments {
			for _, concurrency := range e.concurrencies {
				n := b.requests(10, concurrency)
				if concurrency < 1 || n < concurrency || n%concurrency != 0 || e.instances < 1 {
					t.Errorf("%d requests at concurrency %d, on %d instances", n, concurrency, e.instances)
				}
			}
		}
	})
}
