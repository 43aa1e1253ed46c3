//go:build unix

package fleet_test

import (
	"io"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

func oneOf(rng *rand.Rand, choices ...plan.Values) plan.Values {
	return choices[rng.IntN(len(choices))]
}

// endlessPlan returns a plan that only its cap can end.
func endlessPlan(rng *rand.Rand, url string) plan.Values {
	values := plan.Values{
		"url": url, "model": "m", "input_tokens": "4..40", "output_tokens": "20..200", "repeat": 1 + rng.IntN(2),
		"usd_per_million_input": clitest.USDPerMillion, "usd_per_million_output": clitest.USDPerMillion,
		"warmup": 4 * rng.IntN(3), "requests": []int{8, 100_000}, "telemetry": false,
	}
	maps.Copy(values, oneOf(rng,
		plan.Values{"concurrency": 4 + rng.IntN(30)},
		plan.Values{"rate": 2000},
		plan.Values{"rate": 2000, "concurrency": 8},
		plan.Values{"concurrency": 4, "interleave": true, "repeat": 2}))
	maps.Copy(values, oneOf(rng,
		plan.Values{},
		plan.Values{"turns": 2},
		plan.Values{"extra_body": map[string]any{"n": 3}},
		plan.Values{"extra_body": map[string]any{"max_tokens": 400}}))
	return values
}

// The provider keeps its own bill, so the test does not rest on what the program believes that it has spent.
func TestSpendingNeverPassesTheCap(t *testing.T) {
	const seeds = 36
	var usedHalf int
	for seed := range uint64(seeds) {
		rng := rand.New(rand.NewPCG(seed, 0))
		provider := &clitest.Provider{Faults: rand.New(rand.NewPCG(seed, 1))}
		values := endlessPlan(rng, clitest.Serve(t, provider))
		out := newRunDir(t)
		var limit float64
		for range 2 { // The second run resumes the first, under a higher cap.
			limit += 2 + 30*rng.Float64()
			values["max_usd"] = limit
			spent := runAtSomeSite(t, seed, out, values).Run.Spend
			bill := provider.Billed()
			if bill > limit || spent.USD > limit+1e-9 || spent.USD < bill-1e-9 {
				t.Errorf("seed %d: a bill of $%g under a cap of $%g, counted as %+v", seed, bill, limit, spent)
			}
		}
		if provider.Billed() > limit/2 {
			usedHalf++
		}
	}
	if usedHalf < seeds/4 {
		t.Errorf("only %d of %d runs were billed half of their cap", usedHalf, seeds)
	}
}

// runAtSomeSite runs most seeds in this process, since the other sites start processes.
func runAtSomeSite(t *testing.T, seed uint64, out string, values plan.Values) *results.Results {
	var host fleet.Host
	var kind string
	switch seed {
	case 0, 1:
		kind, host = "ssh", newMockHost(t)
		values["ssh.address"] = []string{"a", "b"}[:seed+1]
		values["usd_per_hour"] = 0.001
	case 2, 3, 4:
		cluster := &mockCluster{mockHost: newMockHost(t)}
		if seed == 4 {
			cluster.interceptShard2 = func(kill func(), w io.Writer) io.Writer { return onStart{w, kill} }
		}
		kind, host = "kubernetes", cluster
		values["kubernetes"] = map[string]any{}
		values["shards"] = 3
	}
	return runOn(t, kind, host, out, values)
}
