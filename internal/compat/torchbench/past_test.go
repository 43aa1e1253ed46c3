package torchbench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
)

// OldReport returns a report with fewer columns than today's, in another order.
func OldReport(throughput, p50 float64) string {
	const header = "Benchmark,Batch size,Model,Requests,TS failed requests," +
		"TS throughput,TS latency P50,cpu_percentage_mean"
	return fmt.Sprintf(header+"\r\nAB,4,[.mar](file:///m.mar),1000,0,%v,%v,0.0\r\n", throughput, p50)
}

var (
	plainReport = OldReport(2345.5, 4)
	// semicolonReport is the same report, as a spreadsheet saves it where the decimal mark is a comma.
	semicolonReport = strings.NewReplacer(",", ";", "5.5", "5,5", "0.0", "0,0").Replace(plainReport)
)

func TestReportsAreReadHoweverTheyWereSaved(t *testing.T) {
	for _, text := range []string{
		plainReport,
		"\ufeff" + plainReport,
		semicolonReport,
		"sep=;\n" + semicolonReport + ";;\n",
		strings.ReplaceAll(plainReport, ",", "\t"),
		strings.ReplaceAll(plainReport, ",", ", "),
		strings.ReplaceAll(plainReport, "\n", ""),
	} {
		inFolder(t, map[string]string{
			"run/cell/" + reportFile: text,
			"run/" + summaryFile:     "# Date: 2022-03-22 04:27:24\n",
		})
		runs, err := Reader("run/cell/" + reportFile)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		c := runs[0].Cells[0]
		if c.Name != "cell" || c.Verdict != measure.Valid || c.Started.Year() != 2022 {
			t.Errorf("%q is %+v", text, c)
		}
		if *c.Throughput.Requests != 2345.5 || c.E2E.P50 != 4 || c.Requests.OK != 1000 {
			t.Errorf("%q has the figures %+v", text, c.Figures)
		}
		if c.Params["model"] != "file:///m.mar" || c.Params["torchserve.batch_size"] != 4.0 {
			t.Errorf("%q has the params %v", text, c.Params)
		}
	}
}

func TestBadReports(t *testing.T) {
	tests := []struct{ text, want string }{
		{"", "no header"},
		{plainReport[:len(plainReport)-12], "6 values for its 8 columns"},
		{plainReport + plainReport, "3 rows"},
		{strings.Replace(plainReport, "2345.5", "NaN", 1), `TS throughput: "NaN"`},
		{strings.Replace(plainReport, "2345.5", `"2,345"`, 1), "one decimal mark"},
		{strings.Replace(semicolonReport, "1000", "1.000", 1), `Requests: "1.000"`},
		{strings.Replace(plainReport, "1000,0", "1000,2000", 1), "below TS failed requests"},
	}
	for _, test := range tests {
		inFolder(t, map[string]string{reportFile: test.text})
		_, err := Reader(reportFile)
		wantError(t, err, test.want)
	}
}

func TestValidation(t *testing.T) {
	files := map[string]string{}
	for path, text := range map[string]string{
		"past/0/a": OldReport(90, 10),
		"past/1/a": OldReport(110, 10),
		"new/a":    OldReport(69, 14),

		"past/0/edge": OldReport(100, 10), // The run that lacks this cell must not halve its mean.
		"new/edge":    OldReport(70, 13),

		"past/1/faster": OldReport(100, 10),
		"new/faster":    OldReport(900, 1),

		"past/1/gone": OldReport(1, 1),
		"new/new":     OldReport(1, 1),
	} {
		files[path+"/"+reportFile] = text
	}
	inFolder(t, files)
	var out, log strings.Builder
	args := strings.Fields("--input-artifacts-dir past --input-report-dir new")
	err := validate(t.Context(), args, compat.Env{Out: &out, Log: &log})
	const want = `Error while validating TS throughput for model: a, Expected value: 100.00, Observed value: 69.00
Error while validating TS latency P50 for model: a, Expected value: 10.00, Observed value: 14.00
Model edge successfully validated
Model faster successfully validated
Model new has no past run, so it was not validated
`
	if !errors.Is(err, compat.ErrRegression) || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
	if !strings.Contains(log.String(), "gone is in the latest past run") {
		t.Errorf("the log is:\n%s", &log)
	}

	validateWith := func(flag, value string) error { return validate(t.Context(), append(args, flag, value), silent) }
	if err := validateWith("--deviation", "0.4"); !errors.Is(err, compat.ErrUndecided) {
		t.Errorf("with a cell missing: %v", err)
	}
	WriteFiles(t, "past/2/a", map[string]string{reportFile: OldReport(100, 10)})
	if err := validateWith("--deviation", "0.4"); err != nil {
		t.Errorf("with a cell that was dropped before the latest run: %v", err)
	}
	wantError(t, validateWith("--input-artifacts-dir", "psat"), "--input-artifacts-dir: ")
	wantError(t, validateWith("--input-report-dir", "none"), "no report was generated")
	wantError(t, validateWith("--input-artifacts-dir", "past/0"), "is one run")
}

func TestARisenErrorRateFails(t *testing.T) {
	withFailures := func(n int) string {
		return strings.Replace(OldReport(100, 10), "1000,0", fmt.Sprint("1000,", n), 1)
	}
	tests := []struct {
		before, now int
		fails       bool
	}{
		{0, 0, false},
		{0, 1, true},
		{10, 12, false},
		{10, 20, true},
		{10, 0, false},
	}
	for _, test := range tests {
		inFolder(t, map[string]string{
			"past/0/a/" + reportFile: withFailures(test.before),
			"new/a/" + reportFile:    withFailures(test.now),
		})
		err := validate(t.Context(), strings.Fields("--input-artifacts-dir past --input-report-dir new"), silent)
		if errors.Is(err, compat.ErrRegression) != test.fails {
			t.Errorf("from %d failures to %d: %v", test.before, test.now, err)
		}
	}
}

func TestTheStoreKeepsTheLatest29Runs(t *testing.T) {
	inFolder(t, map[string]string{"store/0/notes.txt": "mine"})
	for night := 1; night <= 33; night++ {
		WriteFiles(t, "new/cell", map[string]string{reportFile: OldReport(float64(night), 1)})
		if err := update(t.Context(), strings.Fields("--input_dir new --output_dir store"), silent); err != nil {
			t.Fatal(err)
		}
	}
	if _, free := readRing("store"); free != 3 {
		t.Errorf("the free id is %d", free)
	}
	if _, err := os.Stat("store/0/notes.txt"); err != nil {
		t.Error(err)
	}

	// Give every folder the same time, as a download would.
	folders, _ := filepath.Glob("store/*")
	for _, folder := range folders {
		if err := os.Chtimes(folder, time.Time{}, time.Unix(1e9, 0)); err != nil {
			t.Fatal(err)
		}
	}
	runs, err := archive.Read([]string{"store"}, []archive.Reader{Reader})
	if len(runs) != 29 {
		t.Fatalf("got %d runs and %v", len(runs), err)
	}
	for i, r := range runs {
		if night := *r.Cells[0].Throughput.Requests; night != float64(i+5) {
			t.Errorf("run %d is of night %v", i, night)
		}
	}
}
