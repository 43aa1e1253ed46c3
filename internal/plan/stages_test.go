package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestStages(t *testing.T) {
	for _, stages := range []string{
		`"5:30s,5..20:1m,0:10s"`,
		`[{rate: 5, duration: 30s}, {rate: 5, ramp_to: 20, duration: 60s}, "0:10s"]`,
	} {
		cell := onlyCell(t, aServer+"load: {stages: "+stages+"}")
		if cell.Name != "stages=5:30s,5..20:1m,0:10s" || cell.Load.Duration != 100*time.Second {
			t.Errorf("%s is %s, for %v", stages, cell.Name, cell.Load.Duration)
		}
	}
	cut := onlyCell(t, aServer+`load: {stages: "0..20:1m,9:1s", duration: 30s}`).Load
	if got := cut.Course.plain(); got != "0..10:30s" {
		t.Errorf("cut off, the stages are %s", got)
	}
}

func TestBadStagesAndCancellations(t *testing.T) {
	for load, want := range map[string]string{
		`stages: "5"`:     `"5" is not a rate from 0 to 1000000 and a time`,
		`stages: "-1:5s"`: "is not a rate",
		`stages: "0:5s"`:  "nothing would be sent",
		`stages: []`:      "nothing would be sent",
		`stages: [{rate: 1, duration: 1s, burst: 2}]`: "a stage has a rate and a duration",
		`stages: "1:5s", rate: 2`:                     "rate: cannot go with stages",
		`stages: "1:5s", duration: 6s`:                "is longer than the 5s",
		`stages: "0:5s,1:5s", duration: 5s`:           "ends before any rate",
		`stages: "1:5s", rate_series: f`:              "cannot go with stages",
		`cancel_after: 1s`:                            "needs cancel_rate",
		`cancel_rate: 10`:                             "from 0 to 1",
		`cancel_rate: 0.1, cancel_after: 1h`:          "shorter than the timeout",
	} {
		wantErrors(t, map[string]string{aServer + "load: {" + load + "}": want})
	}
}

func seriesOf(t *testing.T, text string) (Stages, error) {
	path := filepath.Join(t.TempDir(), "series")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readSeries(path)
}

func TestRateSeries(t *testing.T) {
	for _, text := range []string{
		`{"points": [{"time_s": 0, "qps": 1.5}, {"time_s": 10, "qps": 4}, {"time_s": 10, "qps": 9},` +
			`{"qps": 9, "time_s": 70}]}`,
		"[[5, 1.5], [15, 4], [15, 9], [75, 9]]",
		"[0, 1.5]\n\n[10, 4]\n{\"time\": 10, \"rate\": 9}\n[70, 9]\n",
		"\ufeffQPS,note,Time_S\r\n1.5,a,0\r\n,,\r\n4,,10\r\n9,,10\r\n9,,70\r\n",
		"# exported\nTime S,qps\n0,1.5\n10,4\n10,9\n70,9",
		"sep=;\n0;1,5\n10;4\n10;9\n70;9",
		"timestamp\trps\n2026-01-01T00:00:00Z\t1.5\n2026-01-01 00:00:10\t4\n1767225610\t9\n1767225670\t9\n",
	} {
		stages, err := seriesOf(t, text)
		if got := stages.plain(); err != nil || got != "1.5..4:10s,9:1m" {
			t.Errorf("%q gave %s: %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                         "needs two points",
		"0,1\n5,2\n4,2":            `series:3: the time "4" is before`,
		"0,1\n#REF!,2\n9,3":        "series:2:",
		"0,1\n5,fast":              `series:2: "fast" is not a rate`,
		"0,1\n5,1,5":               "line 2 has 3 columns",
		"when,load\n0,1":           `this one has "when, load"`,
		"[[0, 1],\n[1, -1]]":       `series:2: "-1" is not a rate`,
		`{"points": [[0,1],[1,1]]`: "not JSON",
		`{"rates": 1}`:             "no list of points",
		"0;1,5\n5;1.200":           "line 2: 1.200 may be thousands",
		"0,0\n5,0":                 "nothing would be sent",
	} {
		if _, err := seriesOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestALongSeriesIsReportedInFewerStages(t *testing.T) {
	var text strings.Builder
	for second := range 1001 {
		fmt.Fprintf(&text, "%d,%d\n", second, second)
	}
	stages, err := seriesOf(t, text.String())
	reported := stages.Reported()
	if err != nil || len(reported) != MaxStages || reported[1].From != 30 || reported.Duration() != stages.Duration() {
		t.Errorf("%s: %v", reported.plain(), err)
	}
}
