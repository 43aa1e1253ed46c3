package cli_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// editResults changes what a stored run says of itself.
func editResults(t *testing.T, out string, edit func(*results.Results)) {
	t.Helper()
	r, err := store.ReadResults(out)
	if err != nil {
		t.Fatal(err)
	}
	edit(r)
	if err := (&store.Folder{Dir: out}).SaveJSON(store.ResultsFile, r); err != nil {
		t.Fatal(err)
	}
}

func TestResumeUnderAnotherSLOSendsNothing(t *testing.T) {
	server, url := spyOn(t, clitest.Engine(t))
	out := filepath.Join(t.TempDir(), "run")
	again := func(flags ...string) *clitest.Process {
		return run(t, url, append(flags, "--rate", "500", "--requests", "6", "--out", out, "--json")...).Wait()
	}
	first := again().Want(0).Results().Cells[0]
	sent := len(server.seen())

	missed := again("--slo", "ttft_p50=1us").Want(3, "no cell met the SLO", "1 kept cells were judged again").
		Results().Cells[0]
	if missed.SLO.Met || *missed.SLO.Limits[0].Value != first.TTFTFromDue.P50 {
		t.Errorf("%+v", missed.SLO)
	}
	clitest.WantReplayable(t, out)
	if met := again("--slo", "ttft_p50=1m").Want(0).Results().Cells[0]; met.SLO.Good != 6 {
		t.Errorf("%+v", met.SLO)
	}
	clitest.WantSame(t, "with no SLO again, the cell", again().Want(0).Results().Cells[0], first)
	if len(server.seen()) != sent {
		t.Error("a kept cell was measured again")
	}
}

func TestASearchResumesOnlyUnderItsOwnSLO(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	out := filepath.Join(t.TempDir(), "run")
	search := func(slo string) *clitest.Process {
		return run(t, url, "--search", "concurrency", "--requests", "2", "--slo", slo, "--out", out).Wait()
	}
	search("e2e_p50=1m").Want(0)
	search("e2e_p50=2m").Want(2, "another plan", "e2e_p50: 2m")
}

func greyPNG(grey uint8) []byte {
	picture := image.NewGray(image.Rect(0, 0, 8, 8))
	picture.SetGray(0, 0, color.Gray{Y: grey})
	var data bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&data, picture) // so that all have one size
	return data.Bytes()
}

func TestResumeRefusesChangedFiles(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	rows := strings.Repeat(`{"prompt": "`+strings.Repeat("word ", 50)+`"}`+"\n", 5000)
	for _, c := range []struct {
		key, file     string
		before, after []byte
	}{
		{"dataset", "rows.jsonl", []byte(rows + `{"prompt": "one"}`), []byte(rows + `{"prompt": "two"}`)},
		{"images", "a.png", greyPNG(1), greyPNG(2)},
	} {
		dir := t.TempDir()
		path, given := filepath.Join(dir, c.file), dir
		if c.key == "dataset" {
			given = path
		}
		out := filepath.Join(t.TempDir(), "run")
		again := func(data []byte) *clitest.Process {
			write(t, path, data)
			return run(t, url, "--"+c.key, given, "--requests", "1", "--out", out).Wait()
		}
		again(c.before).Want(0)
		again(c.after).Want(2, "its "+c.key+" "+given+" has changed")
		again(c.before).Want(0, "Nothing is measured")
	}
}

func TestResumeRefusesOtherHardwareAndKeepsItsLabel(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	for message, change := range map[string]func(*telemetry.Hardware){
		"999 CPUs, and now has": func(h *telemetry.Hardware) { h.CPUs = 999 },
		`the GPUs ["Other"]`:    func(h *telemetry.Hardware) { h.GPUs = []telemetry.GPU{{Name: "Other"}} },
		"1 MiB of memory":       func(h *telemetry.Hardware) { h.MemoryMiB = 1 },
	} {
		out := filepath.Join(t.TempDir(), "run")
		run(t, url, "--requests", "1", "--out", out).Wait().Want(0)
		editResults(t, out, func(r *results.Results) { change(&r.Run.Hosts[0].Hardware) })
		before, _ := store.ReadResults(out)
		run(t, url, "--requests", "1", "--out", out).Wait().Want(2, "other hardware: the host local had "+message)
		after, _ := store.ReadResults(out)
		clitest.WantSame(t, "the refused run", after, before)
	}
}

func TestResumeRefusesAnotherVersionOfTheServer(t *testing.T) {
	var version atomic.Value
	engine := clitest.Engine(t)
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/version" {
			_ = store.EncodeJSON(w, map[string]any{"version": version.Load()})
			return
		}
		engine.ServeHTTP(w, r)
	}))
	out := filepath.Join(t.TempDir(), "run")
	version.Store("1.0")
	run(t, url, "--requests", "1", "--out", out).Wait().Want(0)
	version.Store("2.0")
	run(t, url, "--requests", "1", "--out", out).Wait().Want(2, "version 1.0 of the server, which is now version 2.0")
}

// unfinishedRun copies a run that the first release was killed in, as if that had been on this machine.
func unfinishedRun(t *testing.T) (out, planFile string) {
	inputs, out := filepath.Join(t.TempDir(), "inputs"), filepath.Join(t.TempDir(), "run")
	for _, dir := range []string{inputs, out} {
		if err := os.CopyFS(dir, os.DirFS("testdata/schema1-unfinished")); err != nil {
			t.Fatal(err)
		}
	}
	here := cellsHost(t)
	editResults(t, out, func(r *results.Results) { r.Run.Hosts[0].Hardware = here })
	return out, filepath.Join(inputs, store.PlanFile)
}

// cellsHost is this machine as the program sees it.
func cellsHost(t *testing.T) telemetry.Hardware {
	p := run(t, clitest.Serve(t, clitest.Engine(t)), "--requests", "1", "--json")
	return p.Wait().Want(0).Results().Run.Hosts[0].Hardware
}

func TestARunThatTheFirstReleaseLeftUnfinishedResumes(t *testing.T) {
	for _, slo := range [][]string{nil, {"--slo", "e2e_max=1m"}} {
		server, url := spyOn(t, clitest.Engine(t))
		out, planFile := unfinishedRun(t)
		before, _ := store.ReadResults(out)
		args := append([]string{"run", planFile, "--url", url, "--out", out, "--json"}, slo...)
		r := clitest.Run(t, args...).Want(0, "the finished cells are kept, 1 in all").Results()
		// The second cell has 6 requests, and the third 4 after a warm-up of 2.
		if len(r.Cells) != 3 || !r.Run.Complete || r.Run.ID != before.Run.ID || len(server.seen()) != 12 {
			t.Fatalf("%d cells, after %d requests: %+v", len(r.Cells), len(server.seen()), r.Run)
		}
		kept := r.Cells[0]
		clitest.WantSame(t, "the kept cell's TTFT", kept.TTFT, before.Cells[0].TTFT)
		clitest.WantSame(t, "the kept cell's SLO", kept.SLO.Asked(), r.Cells[2].SLO.Asked())
		clitest.Run(t, args...).Want(0, "Nothing is measured")
	}
	out, planFile := unfinishedRun(t)
	write(t, filepath.Join(filepath.Dir(planFile), "rows.jsonl"), bytes.Repeat([]byte(`{"prompt": "other"}`+"\n"), 8))
	clitest.Run(t, "run", planFile, "--url", clitest.Serve(t, clitest.Engine(t)), "--out", out).Want(2, "another plan")
}
