//go:build unix

package fleet_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/shard"
)

// A pod is a folder that already has the program. Meddle, if set, stands between a shard and the operator.
type pod struct {
	machine
	meddle func(cancel func(), stdout io.Writer) io.Writer
}

func (p pod) Paths() (binary, dir string) {
	binary, _ = os.Executable()
	return binary, p.home
}

func (p pod) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if p.meddle != nil && argv[1] == shard.Word {
		stdout = p.meddle(cancel, stdout)
	}
	return p.machine.Exec(ctx, argv, stdin, stdout)
}

type pods struct {
	*lender
	pod
	all    []fleet.Machine
	meddle func(cancel func(), stdout io.Writer) io.Writer // with shard 2
}

func (p *pods) Members() []fleet.Machine                   { return p.all }
func (p *pods) Check(context.Context) (fleet.Offer, error) { return fleet.Offer{}, nil }

func (p *pods) Acquire(_ context.Context, lease *fleet.Lease) (fleet.Machine, error) {
	p.t.Cleanup(func() { _ = os.Remove(lease.FinishedFlag()) })
	for i := range lease.Shards {
		if p.pod = (pod{machine: machine{p.lender, p.t.TempDir()}}); i == 2 {
			p.pod.meddle = p.meddle
		}
		p.all = append(p.all, p.pod)
	}
	return p, nil
}

func (p *pods) measure(values plan.Values) results.Cell {
	values["output_tokens"], values["kubernetes"], values["shards"] = 2, map[string]any{}, 4
	made, err := plan.Of(values)
	if err != nil {
		p.t.Fatal(err)
	}
	kinds := map[string]fleet.Kind{"kubernetes": func(plan.Host, string) fleet.Host { return p }}
	c, err := campaign.Prepare(p.t.Context(), made, campaign.Options{Out: filepath.Join(p.t.TempDir(), "run"), Watcher: silence{}, Kinds: kinds})
	if err != nil {
		p.t.Fatal(err)
	}
	defer c.Close()
	r, err := c.Run(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	return r.Cells[0]
}

func TestShardsSendWhatOneClientWould(t *testing.T) {
	for _, load := range []plan.Values{{"concurrency": 10}, {"rate": 500}} {
		var mu sync.Mutex
		var sent int
		images, engine := map[string]bool{}, clitest.Engine(t)
		load["url"] = clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if image := regexp.MustCompile(`base64,[^"]+`).Find(body); image != nil {
				mu.Lock()
				images[string(image)], sent = true, sent+1
				mu.Unlock()
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			engine.ServeHTTP(w, r)
		}))
		load["requests"], load["warmup"], load["images"], load["image_size"], load["image_hit_rate"] = 203, 3, "synthetic", 16, 0.3
		c := (&pods{lender: newLender(t)}).measure(load)
		if c.Requests != (measure.Requests{Sent: 203, OK: 203, Warmup: 3}) || sent != 206 || c.Images.Distinct != 142 || len(images) != 142+2 {
			t.Fatalf("%+v, %+v; the server had %d requests with %d images; %+v", c.Requests, c.Images, sent, len(images), c.Warnings)
		}
		if c.Shards.Count != 4 || c.Shards.SkewMS <= 0 || c.Params["model"] != "sim" || c.TTFT.Count != 203 || !c.Finished || c.Telemetry["running"].Max == nil {
			t.Errorf("%+v", c)
		}
	}
}

type onStart struct {
	io.Writer
	do func()
}

func (w onStart) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(`"Started"`)) {
		w.do()
	}
	return w.Writer.Write(p)
}

func TestLostOrLateShardMakesTheCellInvalid(t *testing.T) {
	for code, meddle := range map[string]func(func(), io.Writer) io.Writer{
		"shard_lost": func(kill func(), w io.Writer) io.Writer { return onStart{w, kill} },
		"shard_late": func(_ func(), w io.Writer) io.Writer {
			return onStart{w, func() { time.Sleep(2100 * time.Millisecond) }}
		},
	} {
		c := (&pods{lender: newLender(t), meddle: meddle}).measure(plan.Values{"url": clitest.Serve(t, clitest.Engine(t)), "concurrency": 4, "duration": "10m"})
		if w := c.Warnings[0]; c.Verdict != measure.Invalid || c.Finished || w.Code != code || !strings.HasPrefix(w.Message, "shard 2 of 4") {
			t.Error(fmt.Sprint(c.Warnings))
		}
	}
}
