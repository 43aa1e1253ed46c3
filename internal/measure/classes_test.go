package measure

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// mixOf returns a mix in which one request of each 50 is of the class "few".
func mixOf(spec Spec, records []*record.Record) Spec {
	spec.Classes = []ClassSpec{
		{Name: "many", Share: 0.98, Workload: spec.Workload},
		{Name: "few", Share: 0.02, Workload: spec.Workload},
	}
	for i, r := range records {
		r.MixClass = "many"
		if i%50 == 0 {
			r.MixClass = "few"
		}
	}
	return spec
}

func TestASmallClassIsJudgedByItself(t *testing.T) {
	records := oneSlot(200)
	spec := mixOf(chat(), records)
	for _, r := range records {
		if r.MixClass == "few" {
			r.AskedOutput = 100
		}
	}
	r := resultOf(spec, records...)
	said := func(w Warning) bool { return strings.HasPrefix(w.Message, "class few: 4 of 4 replies stopped early") }
	if r.Verdict != Suspect || r.Class("many").Verdict != Valid || !slices.ContainsFunc(r.Warnings, said) {
		t.Errorf("%s: %+v", r.Verdict, r.Warnings)
	}
	wantJSON(t, "its rate over the whole time", r.Class("few").Throughput.Requests, "0.05")

	spec.Classes[1].Workload.IgnoreEOS = false
	if r := resultOf(spec, records...); r.Verdict != Valid {
		t.Errorf("a class that may stop early did: %+v", r.Warnings)
	}
}

func TestAMixMeetsItsSLOOnlyIfEveryClassDoes(t *testing.T) {
	records := oneSlot(200)
	spec := mixOf(chat(), records)
	spec.Probe = true
	for _, r := range records {
		if r.MixClass == "few" {
			r.First += 150 * ms
		}
	}
	spec.SLO = sloOf(t, "ttft_p50=300ms")
	r := resultOf(spec, records...)
	wantJSON(t, "met", []bool{r.SLO.Met, r.Class("many").SLO.Met, r.Class("few").SLO.Met}, "[false,true,false]")
	wantJSON(t, "the limit", r.SLO.Limits[2], `{"name":"few/ttft_p50","limit":300,"value":350,"met":false}`)
	wantJSON(t, "its blocks", r.Blocks[2].Name, `"few/ttft_p50"`)
	wantJSON(t, "good requests", r.SLO.Good, "196")

	spec.SLO.Classes = map[string]*SLO{"few": sloOf(t, "ttft_p50=400ms")}
	if r := resultOf(spec, records...); !r.SLO.Met || !r.SLO.Asked().OfClass("few").Equal(spec.SLO.OfClass("few")) {
		t.Errorf("with a limit of its own: %+v", r.SLO)
	}
}

func TestAStageHasTheWaitsOfItsArrivalsAndTheWorkOfItsTime(t *testing.T) {
	spec := pacedChat()
	spec.SLO = sloOf(t, "ttft_p50=1s")
	spec.Load.Ramped, spec.Load.Duration = true, 30*time.Second
	spec.Load.Stages = []StageSpec{{20 * time.Second, 10}, {5 * time.Second, 10}, {5 * time.Second, 0}}
	records := arrivals(250, 100*time.Millisecond)
	for i, r := range records {
		r.Stage = 1 + i/200
		r.StagedDue = r.Due
		if r.Stage == 2 { // These are answered only in the pause.
			r.First += 4800 * ms
			r.End = r.First + 1
		}
		r.Shift(7e6) // as after a warm-up
	}
	r := resultOf(spec, records...)
	var got [][]float64
	for _, s := range r.Stages {
		got = append(got, []float64{float64(s.Requests.OK), *s.Throughput.Requests})
	}
	// Of the first stage's requests, 2.5 are answered in the second.
	wantJSON(t, "requests and their rate", got, "[[200,9.875],[50,0.5],[0,10]]")
	wantJSON(t, "SLOs", []any{r.SLO.Met, r.Stages[0].SLO.Met, r.Stages[1].SLO.Met, r.Stages[2].SLO},
		"[true,true,false,null]")
	wantJSON(t, "goodput", []any{r.Stages[0].SLO.Goodput, r.Stages[1].SLO.Goodput}, "[9.875,0.5]")
	mixed := resultOf(mixOf(spec, records), records...)
	wantJSON(t, "a mix's goodput", mixed.Stages[1].SLO.Goodput, "0.5")
	last := r.Warnings[len(r.Warnings)-1]
	if last.Code != "stage_missed_slo" || !strings.HasSuffix(last.Message, ": 2") {
		t.Errorf("%+v", r.Warnings)
	}
}

func TestPlannedCancellationsAreNeitherErrorsNorWork(t *testing.T) {
	spec := chat()
	spec.SLO = sloOf(t, "ttft_p50=1s")
	records := oneSlot(200)
	for _, r := range records[:100] {
		r.Error, r.OnPurpose = record.Cancelled, true
	}
	r := resultOf(spec, records...)
	if r.Verdict != Valid || !r.SLO.Met || r.Requests.Failed != 0 || r.Requests.OnPurpose != 100 || r.Steady == nil {
		t.Errorf("%+v", r)
	}
	wantJSON(t, "the rate", r.Throughput.Requests, "1.25")
}

func TestCancellingOnlyTheSlowIsSuspect(t *testing.T) {
	for _, c := range []struct {
		chosen, cancelled int
		want              Verdict
	}{{20, 5, Valid}, {200, 1, Valid}, {200, 20, Suspect}, {100, 50, Suspect}, {200, 200, Suspect}} {
		records := oneSlot(200)
		for i, r := range records[:c.chosen] {
			r.ToCancel = true
			if i < c.cancelled {
				r.Error, r.OnPurpose = record.Cancelled, true
			}
		}
		if r := resultOf(chat(), records...); r.Verdict != c.want {
			t.Errorf("%+v: %+v", c, r.Warnings)
		}
	}
}

func TestAShortStageOfALongCellIsNotSmeared(t *testing.T) {
	spec := pacedChat()
	spec.Load.Ramped, spec.Load.Duration = true, time.Hour+time.Second
	spec.Load.Stages = []StageSpec{{time.Hour, 0}, {time.Second, 100}}
	records := arrivals(100, 10*time.Millisecond)
	for _, r := range records {
		r.First, r.End, r.Gaps = r.Sent+ms, r.Sent+2*ms, []record.Micros{ms}
		r.Shift(record.From(time.Hour))
		r.Stage, r.StagedDue = 2, r.Due
	}
	stages := resultOf(spec, records...).Stages
	wantJSON(t, "rates", []any{stages[0].Throughput.Requests, stages[1].Throughput.Requests}, "[0,100]")
	wantJSON(t, "in flight", stages[1].Load.MeanInFlight, "0.2")
}
