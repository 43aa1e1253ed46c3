package metric

import (
	"testing"
	"time"
)

func TestNewLimit(t *testing.T) {
	for statistic, want := range map[string]Limit{
		"p99":   {Name: "ttft_p99", Latency: TTFT, Percentile: 99},
		"p5":    {Name: "ttfat_p5", Latency: TTFAT, Percentile: 5},
		"p99.9": {Name: "itl_p99.9", Latency: ITL, Percentile: 99.9},
		"max":   {Name: "e2e_max", Latency: E2E, Percentile: 100},
		"mean":  {Name: "tpot_mean", Latency: TPOT, Mean: true, Percentile: 100},
	} {
		want.Max = time.Second
		got, err := NewLimit(want.Name, time.Second)
		if err != nil || got != want || got.Statistic() != statistic {
			t.Errorf("got %+v with the statistic %q, %v; want %+v", got, got.Statistic(), err, want)
		}
	}
}

func TestNamesThatAreNoLimit(t *testing.T) {
	const advice = " is not a limit: use error_rate, or one of ttft, ttfat, tpot, itl, e2e, ttfa, rtf and underrun " +
		"with _mean, _max or a percentile, such as ttft_p99, or a share of quality, such as accuracy"
	for _, name := range []string{
		"", "ttft", "ttft_p", "ttft_p100", "ttft_p99.", "ttft_min", "TTFT_p99", "my_ttft_p99", "ttft_from_due_p99",
	} {
		_, err := NewLimit(name, time.Second)
		if err == nil || err.Error() != `"`+name+`"`+advice {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestLimitAsText(t *testing.T) {
	var limit Limit
	err := limit.UnmarshalText([]byte("itl_p99.9=1500us"))
	want := Limit{Name: "itl_p99.9", Latency: ITL, Percentile: 99.9, Max: 1500 * time.Microsecond}
	if err != nil || limit != want {
		t.Errorf("read %+v, %v", limit, err)
	}
	text, err := want.MarshalText()
	if err != nil || string(text) != "itl_p99.9=1.5ms" {
		t.Errorf("wrote %q, %v", text, err)
	}
	for _, text := range []string{"ttft_p99", "ttft_p99=500", "ttft=500ms"} {
		if err := limit.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
