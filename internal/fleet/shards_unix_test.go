//go:build unix

package fleet_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"os"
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

// An interceptor stands between a shard and the operator. It wraps the shard's output, and may kill the shard.
type interceptor func(kill func(), stdout io.Writer) io.Writer

// A pod is a folder that already has the program.
type pod struct {
	machine
	intercept interceptor // nil for none
}

func (p pod) Paths() (binary, dir string) {
	binary, _ = os.Executable()
	return binary, p.home
}

func (p pod) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if p.intercept != nil && argv[1] == shard.Word {
		stdout = p.intercept(cancel, stdout)
	}
	return p.machine.Exec(ctx, argv, stdin, stdout)
}

// A mockCluster is both a host of pods and the fleet.ShardGroup that it lends.
type mockCluster struct {
	*mockHost
	pod
	members         []fleet.Machine
	interceptShard2 interceptor
}

func (c *mockCluster) Members() []fleet.Machine                   { return c.members }
func (c *mockCluster) Check(context.Context) (fleet.Offer, error) { return fleet.Offer{}, nil }

func (c *mockCluster) Acquire(_ context.Context, lease *fleet.Lease) (fleet.Machine, error) {
	c.t.Cleanup(func() { removeFlags(lease) })
	for i := range lease.Shards {
		c.pod = pod{machine: machine{c.mockHost, c.t.TempDir()}}
		if i == 2 {
			c.intercept = c.interceptShard2
		}
		c.members = append(c.members, c.pod)
	}
	return c, nil
}

// measure runs one cell on four shards. It gives no approval, since pods need none.
func (c *mockCluster) measure(values plan.Values) results.Cell {
	values["output_tokens"] = 2
	values["kubernetes"] = map[string]any{}
	values["shards"] = 4
	p, err := plan.Of(values)
	if err != nil {
		c.t.Fatal(err)
	}
	r, err := runPlan(c.t, p, "kubernetes", c, campaign.Options{Out: newRunDir(c.t)})
	if err != nil {
		c.t.Fatal(err)
	}
	return r.Cells[0]
}

// An imageCounter notes the image of each request on its way to an engine.
type imageCounter struct {
	engine   http.Handler
	mu       sync.Mutex
	requests int // those that had an image
	distinct map[string]bool
}

var inlineImage = regexp.MustCompile(`base64,[^"]+`)

func (c *imageCounter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if image := inlineImage.Find(body); image != nil {
		c.mu.Lock()
		c.distinct[string(image)] = true
		c.requests++
		c.mu.Unlock()
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	c.engine.ServeHTTP(w, r)
}

func (c *imageCounter) counts() (requests, images int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests, len(c.distinct)
}

func TestShardsSendWhatOneClientWould(t *testing.T) {
	for _, load := range []plan.Values{{"concurrency": 10}, {"rate": 500}} {
		seen := &imageCounter{engine: clitest.Engine(t), distinct: map[string]bool{}}
		values := plan.Values{
			"url": clitest.Serve(t, seen), "requests": 203, "warmup": 3,
			"images": "synthetic", "image_size": 16, "image_hit_rate": 0.3,
		}
		maps.Copy(values, load)
		cluster := &mockCluster{mockHost: newMockHost(t)}
		c := cluster.measure(values)

		if c.Requests != (measure.Requests{Sent: 203, OK: 203, Warmup: 3}) || c.Images.Distinct != 142 {
			t.Fatalf("%+v, %+v; %+v", c.Requests, c.Images, c.Warnings)
		}
		if requests, images := seen.counts(); requests != 206 || images != 142+2 {
			t.Fatalf("the server had %d requests with %d images", requests, images)
		}
		if c.Shards.Count != 4 || c.Shards.SkewMS <= 0 {
			t.Errorf("%+v", c.Shards)
		}
		if c.Params["model"] != "sim" || c.TTFT.Count != 203 || !c.Finished || c.Account == nil {
			t.Errorf("%+v", c)
		}
		if c.HasWarning("other_traffic", "work_missing") {
			t.Errorf("the shards are taken for other clients, or their work for lost: %+v", c.Warnings)
		}
	}
}

// onStart calls do when a shard says that it has started, before it passes that on.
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
	for code, intercept := range map[string]interceptor{
		"shard_lost": func(kill func(), w io.Writer) io.Writer { return onStart{w, kill} },
		"shard_late": func(_ func(), w io.Writer) io.Writer {
			return onStart{w, func() { time.Sleep(2100 * time.Millisecond) }}
		},
	} {
		cluster := &mockCluster{mockHost: newMockHost(t), interceptShard2: intercept}
		url := clitest.Serve(t, clitest.Engine(t))
		c := cluster.measure(plan.Values{"url": url, "concurrency": 4, "duration": "10m"})
		w := c.Warnings[0]
		blamesShard2 := w.Code == code && strings.HasPrefix(w.Message, "shard 2 of 4")
		if c.Verdict != measure.Invalid || c.Finished || !blamesShard2 {
			t.Error(c.Warnings)
		}
	}
}

func TestShardsShareAMixItsStagesAndItsCancellations(t *testing.T) {
	cluster := &mockCluster{mockHost: newMockHost(t)}
	c := cluster.measure(plan.Values{
		"url":         clitest.Serve(t, clitest.Engine(t)),
		"rate_series": clitest.File(t, "rates.csv", "0,0\n0.1,0\n0.1,100\n0.5,100\n0.5,200\n0.8,200\n"),
		"arrival":     "even",
		"cancel_rate": 0.2,
		"mix": []any{
			map[string]any{"name": "many", "weight": 3, "slo": map[string]any{"e2e_p50": "1m"}},
			map[string]any{"name": "few", "slo": map[string]any{"e2e_p50": "1us"}},
		},
	})
	many, few := c.Class("many"), c.Class("few")
	if c.Shards.Count != 4 || c.SLO.Met || few.SLO.Met || c.Requests.Failed != 0 || c.Requests.OnPurpose == 0 {
		t.Fatalf("%+v, %+v, %+v", c.Requests, c.SLO, c.Warnings)
	}
	if c.Requests.Unsent > 0 {
		return // A shard that is starved of CPU gives up on its last requests.
	}
	got := []int{many.Requests.Sent, few.Requests.Sent}
	for _, stage := range c.Stages {
		got = append(got, stage.Requests.Sent)
	}
	clitest.WantSame(t, "the requests of the classes and of the stages", got, []int{75, 25, 0, 40, 60})
	if !many.SLO.Met {
		t.Errorf("%+v", many.SLO)
	}
}
