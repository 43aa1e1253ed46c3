package replay

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// request is number i of one slot: 11 tokens, the first after 200 ms and then one every 20 ms.
func request(i int) *record.Record {
	sent := record.Micros(i) * 400e3
	r := &record.Record{Index: i, Due: sent, Sent: sent, First: sent + 200e3, End: sent + 400e3, Input: 128, Output: 11}
	for range 10 {
		r.Gaps = append(r.Gaps, 20e3)
	}
	return r
}

// folded gives a fold 100 requests, which take 40 s, for each outcome.
func folded(repeats int, outcomes ...results.Outcome) results.Cell {
	cell := plan.Default()
	cell.Repeat = repeats
	fold := NewFold(results.SpecOf(cell))
	for _, outcome := range outcomes {
		for i := range 100 {
			_ = fold.Record(request(i))
			fold.Sample(telemetry.Sample{At: request(i).Sent, Values: map[string]float64{"gpu_watts": 55}})
		}
		_ = fold.EndRepeat(outcome)
	}
	result := results.Cell{Dir: "cell"}
	fold.Fill(&result, "run")
	return result
}

func TestFoldJoinsRecordsSamplesAndLogs(t *testing.T) {
	c := folded(2,
		results.Outcome{Logged: map[string][]float64{telemetry.QueueMS: {1, 2}}},
		results.Outcome{Logged: map[string][]float64{telemetry.QueueMS: {9}}})
	// 55 W at 27.5 tokens a second
	if *c.JoulesPerOutputToken != 2 || *c.Telemetry[telemetry.QueueMS].Mean != 4 || !c.Finished || len(c.Warnings) > 0 {
		t.Errorf("%v J a token, %+v, %+v", *c.JoulesPerOutputToken, c.Telemetry, c.Warnings)
	}
}

func TestShardsThatStartApartMakeTheCellSuspect(t *testing.T) {
	skewed := func(ms float64) results.Outcome {
		return results.Outcome{Shards: &results.Shards{Count: 2, SkewMS: ms}}
	}
	if c := folded(2, skewed(400), skewed(1)); c.Verdict != measure.Valid || c.Shards.SkewMS != 400 {
		t.Errorf("at 1%% of a repeat: %+v, %+v", c.Shards, c.Warnings)
	}
	if c := folded(2, skewed(1), skewed(401)); c.Verdict != measure.Suspect || !c.HasWarning("shard_skew") {
		t.Errorf("past 1%% of a repeat: %+v", c.Warnings)
	}
}

func TestWhatLeavesACellUnfinished(t *testing.T) {
	found := func(verdict measure.Verdict) results.Outcome {
		finding := results.Finding{Warning: measure.Warning{Code: "found", Verdict: verdict}, Log: "server.log"}
		return results.Outcome{Findings: []results.Finding{finding}}
	}
	for name, c := range map[string]results.Cell{
		"a missing repeat":   folded(2, results.Outcome{}),
		"an interrupt":       folded(1, results.Outcome{Outcome: record.Outcome{Interrupted: true}}),
		"an invalid finding": folded(1, found(measure.Invalid)),
	} {
		if c.Finished {
			t.Errorf("a cell with %s is finished", name)
		}
	}
	c := folded(2, found(measure.Suspect), found(measure.Suspect))
	if !c.Finished || len(c.Warnings) != 1 || c.Warnings[0].Fix != "See "+filepath.Join("run", "cell", "server.log") {
		t.Errorf("%+v", c.Warnings)
	}
}

// storeMillion stores a cell of two repeats and a million requests in all, each with 32 tokens at uneven gaps.
func storeMillion(b *testing.B) (runDir string, stored results.Cell) {
	const repeats, requests = 2, 500_000
	cell := plan.Default()
	cell.Repeat = repeats
	folder := &store.Folder{Dir: b.TempDir()}
	files, err := folder.CreateCellFiles("cell", results.SpecOf(cell))
	if err != nil {
		b.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for repeat := range repeats {
		for i := range requests {
			sent := record.Micros(i) * 1e3
			r := &record.Record{Repeat: repeat, Index: i, Due: sent, Sent: sent + 20, Input: 128, Output: 32}
			r.First = r.Sent + record.Micros(rng.ExpFloat64()*200e3)
			r.Answer, r.End = r.First, r.First
			for range 31 {
				gap := record.Micros(5e3 + rng.ExpFloat64()*20e3)
				r.Gaps = append(r.Gaps, gap)
				r.End += gap
			}
			_ = files.Record(r) // Close returns its error.
		}
		_ = files.EndRepeat(results.Outcome{Repeat: repeat})
	}
	if err := files.Close(); err != nil {
		b.Fatal(err)
	}
	stored = results.Cell{Dir: "cell"}
	stored.Requests = measure.Requests{Sent: repeats * requests, OK: repeats * requests}
	stored.Repeats = make([]measure.Figures, repeats)
	return folder.Dir, stored
}

// BenchmarkRejudge reports the time to judge a million records by a new SLO, against the time to decode them,
// and all the memory that the process has taken from the system.
func BenchmarkRejudge(b *testing.B) {
	runDir, stored := storeMillion(b)
	slo, _ := plan.ParseSLO("ttft_p99=500ms,tpot_p50=30ms")
	var decoding, judging time.Duration
	for b.Loop() {
		start := time.Now()
		if err := store.ReadRecords(filepath.Join(runDir, stored.Dir), func(*record.Record) {}); err != nil {
			b.Fatal(err)
		}
		decoding += time.Since(start)

		start = time.Now()
		again, err := Cell(runDir, stored, Under(results.SLOOf(slo)))
		if err != nil || again.SLO.Good == 0 {
			b.Fatal(err)
		}
		judging += time.Since(start)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(judging)/float64(decoding), "×decoding")
	b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
}
