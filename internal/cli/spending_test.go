package cli_test

import (
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
)

// paidRun returns the arguments of a run on a provider, at its prices.
func paidRun(url string, more ...string) []string {
	price := fmt.Sprint(clitest.USDPerMillion)
	return append([]string{
		"run", "--url", url, "--model", "m", "--input-tokens", "8", "--output-tokens", "100",
		"--usd-per-million-input", price, "--usd-per-million-output", price,
	}, more...)
}

func sameUSD(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func TestTheCapStopsARunAndAHigherOneResumesIt(t *testing.T) {
	provider := new(clitest.Provider)
	out := filepath.Join(t.TempDir(), "run")
	args := paidRun(clitest.Serve(t, provider), "--requests", "5,50,6", "--out", out, "--json", "--max-usd")

	r := clitest.Run(t, append(args, "3")...).Want(1, "--max-usd").Results()
	if spent := r.Run.Spend; !spent.Capped || !sameUSD(spent.USD, provider.Billed()) || spent.USD > 3 || spent.USD < 2 {
		t.Errorf("%+v, with a bill of $%g", spent, provider.Billed())
	}
	if !r.Cells[0].Finished || !r.Cells[1].HasWarning("spending_cap") || !r.Cells[2].HasWarning("not_run") {
		t.Errorf("%+v", r.Cells)
	}
	if sum := r.Cells[0].SpentUSD + r.Cells[1].SpentUSD; !sameUSD(sum, provider.Billed()) {
		t.Errorf("the cells spent $%g of $%g", sum, provider.Billed())
	}
	clitest.WantReplayable(t, out)
	clitest.Run(t, "report", out, "--format", "markdown").Want(0, "on tokens, under a cap of")

	sent := len(provider.Bodies())
	clitest.Run(t, append(args, "3")...).Want(2, "Raise --max-usd")
	if len(provider.Bodies()) != sent {
		t.Error("a run that had reached its cap sent more")
	}

	resumed := clitest.Run(t, append(args, "20")...).Want(0).Results()
	if !sameUSD(resumed.Run.Spend.USD, provider.Billed()) || !resumed.Cells[0].Started.Equal(r.Cells[0].Started) {
		t.Errorf("%+v, with a bill of $%g", resumed.Run.Spend, provider.Billed())
	}
}

func TestTheCapHoldsThroughKills(t *testing.T) {
	reached := make(chan struct{})
	provider := &clitest.Provider{Took: func(r *http.Request, number int) {
		if number == 30 || number == 60 {
			reached <- struct{}{}
			<-r.Context().Done()
		}
	}}
	args := paidRun(clitest.Serve(t, provider), "--duration", "10m", "--max-usd", "10", "--out", t.TempDir())
	for range 2 {
		p := clitest.Command(t, args...).Start()
		clitest.Await(t, "a request to hang", func() bool {
			select {
			case <-reached:
				return true
			default:
				return false
			}
		})
		if err := p.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		p.Wait()
	}
	clitest.Run(t, args...).Want(1, "under a cap of $10.00. Of that")
	if bill := provider.Billed(); bill > 10 || bill < 8 {
		t.Errorf("the bill is $%g", bill)
	}
}

func TestAClassPaysItsOwnModelsPrice(t *testing.T) {
	prices := clitest.File(t, "prices.yml", `
token_based:
  cheap: {input-per-1k-tokens: 0, output-per-1k-tokens: 1}
  dear: {input-per-1k-tokens: 0, output-per-1k-tokens: 50}
`)
	file := clitest.File(t, "plan.yaml", fmt.Sprintf(`
pricing: %q
server: {url: %q, model: cheap}
workload: {output_tokens: 10, mix: [{name: a, weight: 3}, {name: b, model: dear}]}
load: {requests: 8, warmup: 0}
`, prices, clitest.Serve(t, new(clitest.Provider))))
	const want = 6*0.01 + 2*0.5
	estimate := gjson.Get(clitest.Run(t, "plan", file, "--json").Want(0).Out, "cells.0.estimated_usd").Num
	out := filepath.Join(t.TempDir(), "out")
	ran := clitest.Run(t, "run", file, "--json", "--out", out).Want(0)
	spent := ran.Results().Run.Spend.USD
	if !sameUSD(estimate, want) || !sameUSD(spent, want) {
		t.Errorf("estimated $%g and spent $%g, want $%g", estimate, spent, want)
	}

	report := func(flags ...string) *clitest.Process {
		return clitest.Run(t, append([]string{"report", out, "--format", "json"}, flags...)...).Want(0)
	}
	halved := clitest.File(t, "new.yml", "token_based: {dear: {output-per-1k-tokens: 25}}")
	for name, c := range map[string]struct {
		printed    *clitest.Process
		cell, a, b float64
	}{
		"as run":      {ran, 132.5, 10, 500},
		"another SLO": {report("--slo", "e2e_p99=1m"), 132.5, 10, 500},
		"a target":    {report("--target-rate", "1"), 132.5, 10, 500},
		"new prices":  {report("--pricing", halved), 70, 10, 250},
	} {
		cell := c.printed.Results().Cells[0]
		whole, a, b := *cell.Cost.Ranked(), *cell.Classes[0].Cost.Thousand, *cell.Classes[1].Cost.Thousand
		if max(math.Abs(whole-c.cell), math.Abs(a-c.a), math.Abs(b-c.b)) > 0.001 { // Stored rates are rounded.
			t.Errorf("%s: 1,000 requests cost $%g, and the classes' $%g and $%g", name, whole, a, b)
		}
		if !slices.Contains(cell.Flags, "--pricing") {
			t.Errorf("%s: %q would measure it again at one price", name, cell.Flags)
		}
	}
	if hourly := report("--usd-per-hour", "1").Results().Cells[0].Cost; hourly.ClassPrices != nil {
		t.Errorf("by the hour, the classes pay %v", hourly.ClassPrices)
	}
}

func TestPlanEstimatesTheCost(t *testing.T) {
	file := clitest.File(t, "plan.yaml", `
server: {url: "http://127.0.0.1:1", model: m, usd_per_million_input: 10, usd_per_million_output: 100}
workload: {input_tokens: 1000, output_tokens: 100}
load: [{requests: 90, warmup: 10}, {rate: 5, duration: 40s, warmup: 0}, {concurrency: 2, duration: 1m}]
repeat: 2
max_usd: 5
`)
	clitest.Run(t, "plan", file).Want(0, "$4.00", "$8.00", "$20.00 per 1,000", "about $12.00", "will stop the run")
}

func TestACapThatCannotHoldSaysSo(t *testing.T) {
	provider := new(clitest.Provider)
	url := clitest.Serve(t, provider)
	const noLimit = `{"max_tokens":null,"max_completion_tokens":null}`
	clitest.Run(t, paidRun(url, "--max-usd", "1", "--extra-body", noLimit)...).Want(2, "takes away the output limit")
	if len(provider.Bodies()) > 0 {
		t.Error("requests with no limit were sent under a cap")
	}
	clitest.Run(t, "run", "--url", url, "--model", "m", "--requests", "1", "--max-usd", "1", "--quiet").
		Want(0, "--max-usd can do nothing")
}
