package report

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/results"
)

func TestTheCheapestHostSaysWhenItsLeadIsInDoubt(t *testing.T) {
	host := func(name string, usd, high float64) results.Tuned {
		search := &results.Search{Capacity: new(10.0), Interval: &results.Interval{Low: 10, High: &high}}
		best := &results.Choice{Name: "n=1", RequestsPerS: new(10.0), USDPerThousand: &usd, Search: search}
		return results.Tuned{Host: name, Best: best}
	}
	hosts := []results.Tuned{host("a", 1, 12), host("close", 1.1, 12), host("far", 1.3, 12)}
	got := BestHost(&results.Results{Tuning: &results.Tuning{Host: "a", Hosts: hosts}})
	if !strings.HasPrefix(got, "The cheapest host is a") || !strings.Contains(got, "Its lead over close is within") {
		t.Error(got)
	}
}

func TestAGainWithinTheNoiseIsNotClaimed(t *testing.T) {
	best := &results.Choice{
		Name: "the defaults", Defaults: true, Checked: true, Rival: "n=2",
		Gain: &results.Gain{Change: 0.04, Low: -0.02, High: 0.1, Confidence: 0.95, Rounds: 6},
	}
	r := &results.Results{Tuning: &results.Tuning{Hosts: []results.Tuned{{Complete: true, Best: best}}}}
	a := TuningAnswers(r)[0]
	if a.Sentence != nothingBetter || !strings.Contains(a.Details[0], "n=2, measured +4.0% (95% interval: -2.0% to") {
		t.Errorf("%+v", a)
	}
}
