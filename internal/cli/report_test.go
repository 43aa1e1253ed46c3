package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/sim"
	"github.com/inferbench/inferbench/internal/store"
)

func TestCheapestCellIsTheAnswer(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	dir := filepath.Dir(clitest.File(t, "prices.yaml", "dear: 1000000\n"))
	file := filepath.Join(dir, "p.yaml")
	out := filepath.Join(dir, "run")
	text := `
hosts: [{name: dear}, {name: cheap, usd_per_hour: 3.6}, {name: unpriced}]
pricing: prices.yaml
server: {url: ` + url + `}
load: {requests: 3}
workload: {output_tokens: 4}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, "run", file, "--out", out, "--target-rate", "1e6").
		Want(0, "The cheapest cell is host=cheap", "machines and $", "1 other cell has an unknown price", "unknown")
	r, err := store.ReadResults(out)
	if err != nil {
		t.Fatal(err)
	}
	cheap, unpriced := r.Cells[1], r.Cells[2]
	wantUSD := 1000 / *cheap.Throughput.Output // $3.60 an hour is $1,000 for a million seconds
	if math.Abs(*cheap.Cost.MillionOutput/wantUSD-1) > 1e-9 || unpriced.Cost.MillionOutput != nil {
		t.Errorf("%+v, and with no price %+v", cheap.Cost, unpriced.Cost)
	}
	page, _ := os.ReadFile(filepath.Join(out, store.ReportFile))
	if !strings.Contains(string(page), "The cheapest cell is host=cheap") {
		t.Error("the run's report lacks the answer")
	}
	prices := clitest.File(t, "p.yml", "unpriced: 0.000001")
	clitest.Run(t, "report", out, "--format", "text", "--pricing", prices).
		Want(0, "The cheapest cell is host=unpriced")
}

func TestHostileTextStaysText(t *testing.T) {
	const model = "=1+1 a|b </script> @me"
	out := filepath.Join(t.TempDir(), "run")
	url := clitest.Serve(t, clitest.Engine(t, func(c *sim.Config) { c.Model = model }))
	run(t, url, "--requests", "3", "--repeat", "2", "--out", out).Wait().Want(0)
	clitest.Run(t, "report", out, "--format", "markdown").Want(0, `=1+1 a\|b \</script\> @&#8203;me`)
	table := clitest.Run(t, "report", out, "--format", "csv").Want(0).Out
	rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	header, first := rows[0], rows[1]
	if first[slices.Index(header, "model")] != "'"+model || first[slices.Index(header, "ok")] != "6" {
		t.Error(rows)
	}
	if page := clitest.Run(t, "report", out).Want(0, "<html").Out; strings.Contains(page, "b </script>") {
		t.Error("the page has the model's name as markup")
	}
	for format, unit := range map[string]string{
		"gha-bigger":  "unit:tok/s",
		"gha-smaller": "unit:ms",
		"cloudwatch":  "Unit:Milliseconds",
	} {
		p := clitest.Run(t, "report", out, "--format", format).Want(0)
		var entries []map[string]any
		err := json.Unmarshal([]byte(p.Out), &entries)
		if err != nil || !strings.Contains(fmt.Sprint(entries), unit) {
			t.Errorf("%s: %v %v", format, err, entries)
		}
	}
}

func TestWhatIsNoRun(t *testing.T) {
	for message, path := range map[string]string{
		"holds no run":     filepath.Dir(clitest.File(t, "other.json", "{}")),
		"is cut off":       filepath.Dir(clitest.File(t, "results.json", `{"schema": 1, "cells": [`)),
		"use a newer one":  clitest.File(t, "results.json", `{"schema": 2, "cells": 7}`),
		"it has no schema": clitest.File(t, "a.json", `{}`),
	} {
		clitest.Run(t, "report", path).Want(2, message)
		clitest.Run(t, "compare", path, path).Want(2, message)
	}
}

// vllmResults writes result files of vllm bench serve, a night apart.
func vllmResults(t *testing.T, month time.Month, ttfts ...float64) string {
	dir := t.TempDir()
	for i, ttft := range ttfts {
		text := fmt.Sprintf(`{"date": "2025%02d%02d-120000", "backend": "openai", "model_id": "m",
			"num_prompts": 10, "request_rate": "inf", "duration": 2, "completed": 10,
			"total_input_tokens": 100, "total_output_tokens": 100,
			"request_throughput": 5, "output_throughput": 50, "median_ttft_ms": %v}`, month, i+1, ttft)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestGateOnAnotherToolsHistory(t *testing.T) {
	history := vllmResults(t, time.January, 100, 101, 99, 100, 102, 98)
	clitest.Run(t, "compare", history, vllmResults(t, time.February, 101)).Want(0, "No regression")
	clitest.Run(t, "compare", history, filepath.Join(history, "0.json")).Want(4, "no run from before")
	slow := vllmResults(t, time.February, 120)
	clitest.Run(t, "compare", history, slow).Want(3, "+20.0%", "worse")
	clitest.Run(t, "compare", history, slow, "--format", "markdown").Want(3, "**worse**")
	clitest.Run(t, "compare", history, slow, "--json", "--threshold", "25%").Want(0, `"outcome": "pass"`)
	clitest.Run(t, "compare", "missing", "missing", "--format", "bogus").Want(2, `--format: "bogus" is not`)
	clitest.Run(t, "compare", history, slow, "--threshold", "5").Want(2, "such as 5%")
	clitest.Run(t, "compare", filepath.Join(history, "0.json"), slow).Want(4, "at least 3 a side")
	for _, format := range []string{"html", "csv", "markdown", "text", "cloudwatch"} {
		p := clitest.Run(t, "report", history, slow, "--format", format).Want(0, "120")
		if format != "html" && strings.Contains(p.Out, "NaN") {
			t.Errorf("%s:\n%s", format, p.Out)
		}
	}
}

// The folder is as a release wrote it. It must never be edited: a new schema adds another beside it.
func TestSchema1AlwaysOpens(t *testing.T) {
	dir, _ := filepath.Abs("testdata/schema1")
	clitest.Run(t, "report", dir, "--format", "text").
		Want(0, "Capacity: concurrency 3", "$0.00404 per 1,000 requests", "the queue is full")
	clitest.Run(t, "report", dir, "--format", "csv").Want(0, ",549.602962,", ",6.0195,")
	clitest.Run(t, "compare", dir, dir).Want(0, "3+3", "capacity")
	if page := clitest.Run(t, "report", dir).Want(0, "running").Out; strings.Contains(page, "cut off or damaged") {
		t.Error("a cell's detail or telemetry no longer opens")
	}

	// Every field that it has must keep its name and its value, and every cell its identity.
	r, err := store.ReadResults(dir)
	if err != nil {
		t.Fatal(err)
	}
	var stored, kept any
	text, _ := os.ReadFile(filepath.Join(dir, store.ResultsFile))
	again, _ := json.Marshal(r)
	if err := errors.Join(json.Unmarshal(text, &stored), json.Unmarshal(again, &kept)); err != nil {
		t.Fatal(err)
	}
	// That release did not know the simulated engine by its URL.
	stored.(map[string]any)["run"].(map[string]any)["simulated"] = true
	wantWithin(t, "results", stored, kept)
	clitest.Run(t, "plan", filepath.Join(dir, store.PlanFile), "--model", "sim", "--json").
		Want(0, r.Cells[0].ID, r.Cells[1].ID, r.Searches[0].ID)
	all := records(t, filepath.Join(dir, r.Cells[0].Dir))
	if len(all) != 18 || all[17].Output != 4 || len(all[17].Gaps) != 3 {
		t.Errorf("%d records, the last %+v", len(all), all[len(all)-1])
	}
}

// wantWithin checks that every value of the decoded JSON in stored is also in kept, at the same path.
func wantWithin(t *testing.T, path string, stored, kept any) {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for name, v := range stored {
			if _, has := fields[name]; !has {
				t.Errorf("%s.%s is gone", path, name)
			}
			wantWithin(t, path+"."+name, v, fields[name])
		}
	case []any:
		items, _ := kept.([]any)
		for i, v := range stored {
			if i >= len(items) {
				t.Fatalf("%s is shorter", path)
			}
			wantWithin(t, fmt.Sprint(path, ".", i), v, items[i])
		}
	default:
		if stored != kept {
			t.Errorf("%s was %v, and is %v", path, stored, kept)
		}
	}
}

func TestTheSimulatedEngineIsKnownByItsURL(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	run := clitest.Run(t, "run", "--url", url, "--requests", "4", "--output-tokens", "2", "--out", "out")
	run.Want(0, "SIMULATED")
	clitest.Run(t, "report", filepath.Join(run.Dir, "out")).Want(0, "come from a simulated engine")
}

func TestTheCommandThatMeasuresAgainHasTheNewPrice(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	url := clitest.Serve(t, clitest.Engine(t))
	run := []string{"run", "--url", url, "--requests", "4", "--output-tokens", "2", "--out", dir}
	clitest.Run(t, append(run, "--usd-per-hour", "1")...).Want(0)
	for _, command := range [][]string{{"report", dir}, run} {
		r := clitest.Run(t, append(command, "--usd-per-hour", "2.5", "--json")...).Want(0).Results()
		flags := strings.Join(r.Cells[0].Flags, " ")
		if !strings.Contains(flags, "--usd-per-hour 2.5") || strings.Count(flags, "--usd") != 1 {
			t.Errorf("after %s the flags are %s", command[0], flags)
		}
	}
}
