//go:build soak && linux

package cli_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/cli"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
)

var (
	soakStreams  = flag.Int("streams", 10000, "how many streams the soak holds")
	soakDuration = flag.Duration("duration", 10*time.Minute, "how long it holds them")
)

// A footprint is what this process holds.
type footprint struct {
	live, resident    float64 // MiB; live is the heap and stacks that survive a collection
	goroutines, files int
}

func (f footprint) String() string {
	return fmt.Sprintf("%.1f MiB live, %.1f MiB resident, %d goroutines, %d descriptors",
		f.live, f.resident, f.goroutines, f.files)
}

func takeFootprint(t *testing.T) footprint {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Fatal(err)
	}
	pages, _ := strconv.Atoi(strings.Fields(string(statm))[1])
	return footprint{
		live:       float64(memory.HeapAlloc+memory.StackInuse) / (1 << 20),
		resident:   float64(pages*os.Getpagesize()) / (1 << 20),
		goroutines: runtime.NumGoroutine(),
		files:      len(files),
	}
}

// slowSim serves from another process, so that none of its memory is counted. A stream gets 200 tokens in a soak.
func slowSim(t *testing.T) string {
	p := clitest.Command(t, "sim", "--port", "0", "--max-batch", strconv.Itoa(*soakStreams), "--cache-tokens", "0",
		"--step", (*soakDuration / 200).String(), "--step-per-sequence", "0", "--prefill-per-token", "0")
	// A soak outlasts clitest's limit on a hung process.
	p.Cancel = nil
	p.WaitDelay = 0
	p.Stdout = nil // StdoutPipe needs it unset
	out, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.Start()
	t.Cleanup(func() {
		_ = p.Process.Kill()
		p.Wait()
	})
	var url string
	if _, err := fmt.Fscanln(out, &url); err != nil {
		t.Fatal(err)
	}
	return url
}

// startRun starts a run in this process. The channel gives its cell, if it has one, and is closed when the run ends.
func startRun(t *testing.T, url string, streams int, flags ...string) <-chan results.Cell {
	// Sim takes in only so many prompt tokens a step. With longer prompts, most requests would queue and not stream.
	args := append([]string{
		"run", "--url", url, "--concurrency", strconv.Itoa(streams), "--warmup", "0",
		"--input-tokens", "1", "--salt", "off", "--out", t.TempDir(), "--quiet", "--json",
	}, flags...)
	done := make(chan results.Cell, 1)
	go func() {
		defer close(done)
		var out, log bytes.Buffer
		code := cli.Execute(t.Context(), args, &out, &log)
		var r results.Results
		if code != 0 || json.Unmarshal(out.Bytes(), &r) != nil {
			t.Errorf("exit code %d\n%s", code, &log)
		}
		if len(r.Cells) > 0 {
			done <- r.Cells[0]
		}
	}()
	return done
}

func TestSoak(t *testing.T) {
	url := slowSim(t)
	streams := *soakStreams
	// A first run starts what lasts as long as the process, such as the network poller.
	<-startRun(t, url, 1, "--requests", "1", "--output-tokens", "1")
	before := takeFootprint(t)

	const samples = 40
	interval := *soakDuration / samples
	var live, resident []float64
	done := startRun(t, url, streams, "--duration", soakDuration.String(), "--output-tokens", "2..20")
	tick := time.Tick(interval)
	for i := 1; i < samples && !t.Failed(); i++ {
		<-tick
		now := takeFootprint(t)
		t.Logf("%v: %s", interval*time.Duration(i), now)
		if i < samples/4 {
			continue // connections are opening, and buffers reaching their size
		}
		sockets := now.files - before.files
		if sockets < streams*99/100 || sockets > streams+20 || now.goroutines > before.goroutines+streams+50 {
			t.Errorf("%d streams take %s", streams, now)
		}
		live = append(live, now.live)
		resident = append(resident, now.resident)
	}
	if t.Failed() {
		return
	}
	wantFlat(t, "live", live, 0.03)
	wantFlat(t, "resident", resident, 0.10)

	cell := <-done
	inFlight := cell.Load.MeanInFlight
	held := inFlight != nil && *inFlight >= 0.85*float64(streams)
	if cell.Requests.Failed > 0 || cell.Requests.OK < 10*streams || !held {
		t.Fatalf("the streams were not held: %+v, %+v", cell.Requests, cell.Errors)
	}
	t.Logf("%d requests, %d tokens, %.0f in flight on average, counting the drain",
		cell.Requests.OK, cell.Tokens.Output, *inFlight)
	wantNoLeak(t, before, slices.Max(live)/10)
}

// wantNoLeak gives the process ten seconds to return to its earlier footprint, give or take slackMiB of memory.
func wantNoLeak(t *testing.T, before footprint, slackMiB float64) {
	leaks := func(now footprint) bool {
		return now.goroutines > before.goroutines || now.files > before.files || now.live > before.live+slackMiB
	}
	after := takeFootprint(t)
	deadline := time.Now().Add(10 * time.Second)
	for leaks(after) && time.Now().Before(deadline) {
		time.Sleep(time.Second)
		after = takeFootprint(t)
	}
	t.Logf("before: %s\nafter: %s", before, after)
	if leaks(after) {
		t.Error("the run left something behind")
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
	}
}

// wantFlat compares the median of the last third of the samples with that of the first.
func wantFlat(t *testing.T, what string, mib []float64, growth float64) {
	third := len(mib) / 3
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[third/2] }
	early, late := median(mib[:third]), median(mib[len(mib)-third:])
	t.Logf("%s memory went from %.1f to %.1f MiB", what, early, late)
	if late > early*(1+growth) {
		t.Errorf("%s memory grew by more than %.0f%%", what, 100*growth)
	}
}
