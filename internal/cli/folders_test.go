package cli_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// The folders schema1-mixed and schema1-tuning are as the second release wrote them, but for the paths of the machine
// that they were made on. They must never be edited.

// wantKept checks that today's type keeps each name and value of the stored files that match a pattern.
func wantKept[T any](t *testing.T, pattern string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Errorf("no file matches %s", pattern)
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		for values := json.NewDecoder(strings.NewReader(string(text))); values.More(); {
			var raw json.RawMessage
			var typed T
			var stored, kept any
			if err := values.Decode(&raw); err != nil {
				t.Fatal(path, err)
			}
			readErr := json.Unmarshal(raw, &typed)
			again, _ := json.Marshal(&typed)
			if err := errors.Join(readErr, json.Unmarshal(raw, &stored), json.Unmarshal(again, &kept)); err != nil {
				t.Fatal(path, err)
			}
			wantWithin(t, path, stored, kept)
		}
	}
}

func TestTheSecondReleasesFilesKeepEveryValue(t *testing.T) {
	const runs = "testdata/schema1-[mt]*/"
	const cells = runs + "cells/*/"
	wantKept[results.Results](t, runs+"results.json")
	wantKept[results.Cell](t, cells+"cell.json")
	wantKept[measure.Spec](t, cells+"spec.json")
	wantKept[measure.Detail](t, cells+"detail.json")
	wantKept[record.Record](t, cells+"requests.jsonl")
	wantKept[record.GradeLine](t, cells+"grades.jsonl")
	wantKept[record.ReplyLine](t, cells+"replies.jsonl")
	wantKept[results.Outcome](t, cells+"outcomes.jsonl")
	wantKept[telemetry.Sample](t, cells+"telemetry.jsonl")
}

func TestTheSecondReleasesFoldersOpen(t *testing.T) {
	mixed := copyOf(t, "testdata/schema1-mixed", t.TempDir())
	clitest.Run(t, "report", mixed, "--format", "text").
		Want(0, "Capacity: concurrency 3", "By class", "0.0 (0.0 to 49.0)", "$0.0204 per 1,000 requests")
	if page := clitest.Run(t, "report", mixed).Want(0).Out; strings.Contains(page, "cut off or damaged") {
		t.Error("a cell's detail or telemetry no longer opens")
	}
	clitest.Run(t, "report", mixed, "--slo", "e2e_p50=1us", "--format", "text").Want(0, "missed")
	clitest.Run(t, "compare", mixed, mixed).Want(4, "3+3", "capacity")
	clitest.Run(t, "grade", mixed, "--grade", "exact").Want(0, "accuracy")
	clitest.Run(t, "report", copyOf(t, "testdata/schema1-tuning", t.TempDir()), "--format", "text").
		Want(0, "Nothing was shown to beat the defaults", "+3.5%")
}

func TestARunOfTheSecondReleaseResumes(t *testing.T) {
	out := copyOf(t, "testdata/schema1-mixed", t.TempDir())
	here := cellsHost(t)
	editResults(t, out, func(r *results.Results) { r.Run.Hosts[0].Hardware = here })
	before, _ := store.ReadResults(out)
	planFile, _ := filepath.Abs("testdata/schema1-mixed/plan.yaml")
	server, url := spyOn(t, clitest.Engine(t))
	r := clitest.Run(t, "run", planFile, "--url", url, "--out", out, "--json").Want(0).Results()
	if len(r.Cells) != len(before.Cells) || len(server.seen()) != 0 {
		t.Errorf("%d cells became %d, after %d requests", len(before.Cells), len(r.Cells), len(server.seen()))
	}
	clitest.WantSame(t, "the search", r.Searches, before.Searches)
}
