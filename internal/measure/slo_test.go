package measure

import (
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

func TestLimits(t *testing.T) {
	// Of threeReplies, which take one second, good are those that each keep the limit.
	for _, c := range []struct {
		limit string
		value string
		met   bool
		good  int
	}{
		{"ttft_p50=200ms", "200", true, 2},
		{"ttft_p50=199ms", "200", false, 1},
		{"ttft_p75=500ms", "400", true, 2},
		{"ttft_mean=250ms", "300", false, 2},
		{"ttft_max=600ms", "600", true, 3},
		{"ttfat_p50=210ms", "220", false, 1},
		{"tpot_max=10ms", "20", false, 2},
		{"itl_p50=15ms", "15", true, 1}, // A request is held to its longest gap.
		{"e2e_p90=100ms", "560", false, 0},
	} {
		t.Run(c.limit, func(t *testing.T) {
			spec := chat()
			spec.SLO = sloOf(t, c.limit)
			slo := resultOf(spec, threeReplies()...).SLO
			wantJSON(t, "value", slo.Limits[0].Value, c.value)
			if slo.Met != c.met || slo.Limits[0].Met != c.met || slo.Good != c.good || *slo.Goodput != float64(c.good) {
				t.Errorf("%+v with a goodput of %v", slo, *slo.Goodput)
			}
		})
	}
}

func TestErrorRateIsALimit(t *testing.T) {
	// One of four requests fails. A cancelled one does not count.
	records := append(threeReplies(), failure(record.Timeout, 0, 500), failure(record.Cancelled, 900, 1000))
	spec := chat()
	spec.SLO = sloOf(t, "e2e_max=1s")
	spec.SLO.MaxErrorRate = 0.25
	wantJSON(t, "SLO", resultOf(spec, records...).SLO,
		`{"met":true,"limits":[{"name":"e2e_max","limit":1000,"value":640,"met":true},`+
			`{"name":"error_rate","limit":0.25,"value":0.25,"met":true}],"good_requests":3,"goodput_per_s":3}`)

	spec.SLO.MaxErrorRate = 0.24
	wantJSON(t, "met with too many failures", resultOf(spec, records...).SLO.Met, "false")
}

func TestOpenLoopIsHeldToLimitsFromTheDueTime(t *testing.T) {
	records := oneSlot(2)
	hold(records[1], 200*ms)
	spec := chat()
	spec.SLO = sloOf(t, "ttft_max=300ms")
	wantJSON(t, "closed loop", resultOf(spec, records...).SLO.Limits[0],
		`{"name":"ttft_max","limit":300,"value":200,"met":true}`)

	paced(&spec)
	slo := resultOf(spec, records...).SLO
	wantJSON(t, "open loop", slo.Limits[0], `{"name":"ttft_max","limit":300,"value":400,"met":false}`)
	wantJSON(t, "one good request in 1 s", slo.Goodput, "1")
}

func TestSLOIsMissedIfTheServerDidNotKeepUp(t *testing.T) {
	const every = 100 * time.Millisecond
	spec := pacedChat()
	spec.Load.Duration = 10 * time.Second
	spec.SLO = sloOf(t, "ttft_max=1m")
	level := queueing(every, [4]record.Micros{800, 800, 800, 800})
	growing := queueing(every, [4]record.Micros{200, 400, 600, 800})

	wantJSON(t, "a level queue", resultOf(spec, level...).SLO.Met, "true")
	wantJSON(t, "a growing queue", resultOf(spec, growing...).SLO.Met, "false")
	wantJSON(t, "an unsent request", meterOf(spec, record.Outcome{Unsent: 1}, level...).Result().SLO.Met, "false")
}

func TestLimitOnAMissingLatency(t *testing.T) {
	oneToken := reply(400, 100)
	unstreamed := &record.Record{End: 500 * ms, Output: 11}
	spec := chat()
	spec.SLO = sloOf(t, "tpot_max=20ms")

	wantJSON(t, "good, with a reply of one token", resultOf(spec, steady(0), oneToken).SLO.Good, "2")
	wantJSON(t, "good, with a reply that was not streamed", resultOf(spec, steady(0), unstreamed).SLO.Good, "1")
	wantJSON(t, "no samples at all", resultOf(spec, oneToken).SLO,
		`{"met":false,"limits":[{"name":"tpot_max","limit":20,"value":null,"met":false},`+
			`{"name":"error_rate","limit":0,"value":0,"met":true}],"good_requests":0,"goodput_per_s":0}`)
}

func TestGoodputAppliesEveryLimitToEachRequest(t *testing.T) {
	cell := chat()
	ttft, _ := metric.NewLimit("ttft_p50", 200e6)
	itl, _ := metric.NewLimit("itl_p50", 20e6)
	cell.SLO = &SLO{Limits: []metric.Limit{ttft, itl}}
	m := New(cell)
	for i := range 10 {
		r := steady(i)
		switch i {
		case 0:
			r.First++
		case 1:
			r.Gaps[3]++
		}
		m.Add(r)
	}
	m.EndRepeat(record.Outcome{})
	slo := m.Result().SLO
	if !slo.Met || slo.Good != 8 || *slo.Goodput != 2 {
		t.Errorf("%+v", slo)
	}
}
