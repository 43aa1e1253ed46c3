package cost

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
)

func TestOf(t *testing.T) {
	f := &measure.Figures{Throughput: measure.Throughput{Requests: new(10.0), Output: new(1000.0), Total: new(4000.0)}}
	for price, want := range map[Price]string{
		{PerHour: 7.2}: `"usd_per_million_output_tokens":2,"usd_per_million_total_tokens":0.5,` +
			`"usd_per_thousand_requests":0.2,"target_rate":25,"target_machines":3,"target_usd_per_hour":21.6}`,
		{Input: 1, Output: 5}: `"usd_per_million_output_tokens":8,"usd_per_million_total_tokens":2,` +
			`"usd_per_thousand_requests":0.8,"target_rate":25,"target_usd_per_hour":72}`,
		{}: `"usd_per_million_output_tokens":null,"usd_per_million_total_tokens":null,` +
			`"usd_per_thousand_requests":null,"target_rate":25,"target_machines":3}`,
	} {
		got, _ := json.Marshal(Of(f, price, 25, Evidence{Held: true}))
		if !strings.HasSuffix(string(got), want) {
			t.Errorf("got %s, want it to end in %s", got, want)
		}
	}
	if c := Of(f, Price{PerHour: 1}, 100, Evidence{Offered: 9.7}); *c.TargetMachines != 11 {
		t.Errorf("%d machines of capacity 9.7 for 100", *c.TargetMachines)
	}
	if c := Of(&measure.Figures{}, Price{PerHour: 1}, 1, Evidence{}); c.Thousand != nil || c.TargetMachines != nil {
		t.Errorf("no work has the cost %+v", c)
	}
}

func TestCachedInputHasItsOwnPrice(t *testing.T) {
	f := &measure.Figures{
		Tokens:     measure.Tokens{Input: 4000, Cached: new(int64(3000))},
		Throughput: measure.Throughput{Requests: new(1.0), Input: new(1000.0)},
	}
	for price, want := range map[Price]float64{{Input: 4}: 4, {Input: 4, CachedInput: 1}: 1.75} {
		if got := *Of(f, price, 0, Evidence{}).Thousand; math.Abs(got-want) > 1e-9 {
			t.Errorf("%+v: 1,000 requests cost %v, want %v", price, got, want)
		}
	}
}

func TestLists(t *testing.T) {
	read := func(text string) (List, error) {
		path := filepath.Join(t.TempDir(), "p.yml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadList(path)
	}
	l, err := read(`pricing:
  instance_based: {g5.xlarge: 1, g5.xlarge: 1.5, none: }
  token_based:
    a.b-v1:0: {input-per-1k-tokens: 0.003, cached-input-per-1k-tokens: 0.001, output-per-1k-tokens: 0.015}`)
	if err != nil {
		t.Fatal(err)
	}
	if got := l.Find("none", "G5.xlarge"); got.PerHour != 1.5 || !strings.HasSuffix(got.Source, "p.yml") {
		t.Errorf("the instance's price is %+v", got)
	}
	if got := l.Find("a.b-v1:0"); got.PerHour != 0 || got.Input != 3 || got.CachedInput != 1 || got.Output != 15 {
		t.Errorf("the model's price is %+v", got)
	}

	l, err = read("\ufeffbox: $2\r\n")
	if err != nil || l.Find("box").PerHour != 2 {
		t.Error(l, err)
	}

	_, err = read("a: 1\nb: 1,5")
	if err == nil || !strings.Contains(err.Error(), `p.yml:2: b: "1,5"`) {
		t.Error(err)
	}
}
