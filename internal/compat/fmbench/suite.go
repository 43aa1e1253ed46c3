package fmbench

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/plan"
)

// A Suite turns one or more configs into a single plan, and that plan's results into FMBench's files.
type Suite struct {
	// ToRun says that the plan will be run. Otherwise no dataset or URL is opened.
	ToRun   bool
	Pricing string // a file of prices that come before any others
	Log     io.Writer

	cells      []*cell
	priceLists map[string]cost.List  // by path or URL
	asked      map[string]cost.Price // from AWS, by instance type and region
	logged     map[string]bool
	refused    []error // why experiments are left out
}

// A Place is where a config runs.
type Place struct {
	// Find returns the local path of a file of FMBench's read dir, the folder of its datasets, templates and
	// tokenizers. For a file that is not found, it returns where it looked.
	Find func(name string) (path string, found bool)
	// Host holds the keys of a remote host, and InstanceType its type if that is known.
	Host         plan.Values
	InstanceType string
	// Dir is where FMBench's results folder goes. If it is empty, no such folder is written.
	Dir string
}

// ReadDir returns a Place's Find for a read dir on this machine.
func ReadDir(dir string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		_, err := os.Stat(path)
		return path, err == nil
	}
}

// A cell is one experiment at one concurrency, with one payload.
type cell struct {
	experiment
	benchmark *Benchmark
	payload   string
	dir       string
	values    plan.Values
}

// Warn logs a warning, unless the same one has been logged before.
func (s *Suite) Warn(format string, args ...any) {
	s.logOnce("Warning: " + fmt.Sprintf(format, args...))
}

func (s *Suite) logOnce(text string) {
	if s.logged == nil {
		s.logged = map[string]bool{}
	}
	if !s.logged[text] {
		s.logged[text] = true
		fmt.Fprintln(s.Log, text)
	}
}

// Missing returns the error of a missing file if the plan is to be run, and otherwise warns of it.
func (s *Suite) Missing(err error) error {
	if err == nil || s.ToRun {
		return err
	}
	s.Warn("%v", err)
	return nil
}

// Add adds a config's cells.
func (s *Suite) Add(ctx context.Context, b *Benchmark, at Place) error {
	if s.ToRun {
		runnable, err := s.Check(b, at)
		if !runnable || err != nil {
			return err
		}
	}
	p, err := s.prompts(ctx, b, at)
	// A bad value in the config is reported first, because it may be what made the prompts fail.
	if b.root.Err() != nil {
		return b.root.Err()
	}
	if err != nil {
		return err
	}
	rows, err := s.countRows(ctx, b, p)
	if err != nil {
		return err
	}
	accuracy, err := s.accuracyKeys(ctx, b, at)
	if err != nil {
		return err
	}
	images := s.imageKeys(b, p)
	before := len(s.cells)
	for _, e := range b.experiments {
		shared, err := s.experimentKeys(ctx, b, e, at)
		if err != nil {
			return err
		}
		for _, concurrency := range e.concurrencies {
			for _, payload := range e.payloads {
				if s.ToRun && rows[payload] == 0 {
					continue
				}
				v := p.payload(b.filters[payload])
				maps.Copy(v, shared)
				maps.Copy(v, accuracy)
				maps.Copy(v, images)
				v["title"] = title(at, e, payload, concurrency)
				b.setLoad(v, rows[payload], concurrency)
				s.cells = append(s.cells, &cell{experiment: e, benchmark: b, payload: payload, dir: at.Dir, values: v})
			}
		}
	}
	if len(s.cells) == before {
		return b.root.Get("datasets", "filters").Errorf("no row of the data passes any that an experiment uses")
	}
	return b.root.Err()
}

func title(at Place, e experiment, payload string, concurrency int) string {
	payload = strings.TrimSuffix(strings.TrimPrefix(payload, "payload_"), ".jsonl")
	host, _ := at.Host["host"].(string)
	return strings.TrimSpace(fmt.Sprintf("%s %s %s c=%d", host, e.name, payload, concurrency))
}

// setLoad sets the plan keys that send a payload of that many rows.
func (b *Benchmark) setLoad(v plan.Values, rows, concurrency int) {
	v["concurrency"] = concurrency
	v["requests"] = b.requests(rows, concurrency)
	if concurrency > 1 {
		// A warm-up would overlap the few measured waves, and the throughput would then no longer be
		// their totals divided by their time.
		v["warmup"] = 0
	}
}

// experimentKeys returns the plan keys that an experiment's cells share.
func (s *Suite) experimentKeys(ctx context.Context, b *Benchmark, e experiment, at Place) (plan.Values, error) {
	v := plan.Values{"plan_name": b.Name, "slo": b.budgets.slo()}
	if what := b.unsupported(e); what != "" {
		s.Warn("%s: the cells that need %s can be listed, but not run natively", b.path, what)
		v["unsupported"] = "it needs " + what + ", which a native run lacks. " + scriptModeHint
		if model := e.Get("model_id").Text(); model != "" {
			v["model"] = model
		}
	} else {
		s.setRequests(v, b, e)
	}
	if e.instanceType != "" {
		v["host"] = hostName(e.instanceType, e.instances)
	}
	maps.Copy(v, at.Host)
	if region := at.Host["ec2.region"]; e.onBedrock() && v["region"] == nil && region != nil {
		v["region"] = region
	}
	if e.paidByToken() {
		delete(v, "usd_per_hour") // The machine only sends the load.
	}
	if v["usd_per_hour"] != nil {
		return v, nil
	}
	price, err := s.price(ctx, b, at, e.instanceType)
	if err != nil {
		return nil, err
	}
	if price.Source != "" && s.ToRun {
		v["price_source"] = price.Source
		v["price_date"] = price.Date
	}
	switch {
	case price.PerHour > 0:
		v["usd_per_hour"] = price.PerHour * float64(e.instances)
	case price != (cost.Price{}):
		v["usd_per_million_input"] = price.Input
		v["usd_per_million_output"] = price.Output
		if price.CachedInput > 0 {
			v["usd_per_million_cached_input"] = price.CachedInput
		}
	}
	return v, nil
}

// setRequests sets the plan keys of a supported experiment's server and parameters.
func (s *Suite) setRequests(v plan.Values, b *Benchmark, e experiment) {
	if e.onBedrock() {
		if unsent := b.setBedrock(v, e); unsent != nil {
			s.Warn("%s: as in FMBench, Bedrock is not sent these: %s", b.path, strings.Join(unsent, ", "))
		}
		return
	}
	model, limited := b.setParameters(v, e)
	if !limited {
		s.Warn("%s: the parameters of %s have no output limit, so they get one of %d tokens",
			b.path, e.name, defaultOutputLimit)
	}
	if e.onSageMaker() {
		b.setSageMaker(v, e)
	} else {
		b.setServer(v, e, model)
	}
}

// slo returns the budgets for errors and latency as a plan's SLO.
func (b budgets) slo() map[string]any {
	slo := map[string]any{"error_rate": min(b.errorRate, 0.999999)}
	if b.latency > 0 {
		slo["e2e_p95"] = fmt.Sprintf("%.6fs", b.maxLatency())
	}
	return slo
}

// hostName names a host after its instance type. Prices are looked up by that name, so several instances get
// another name, which keeps them from being given the price of one.
func hostName(instanceType string, count int) string {
	if count > 1 {
		return fmt.Sprint(count, " × ", instanceType)
	}
	return instanceType
}

// Plan returns the suite's cells as a plan whose errors name that file. Each cell has a title of its own.
func (s *Suite) Plan(file string) (*plan.Plan, error) {
	if err := s.tellRefusals(); err != nil {
		return nil, err
	}
	documents := make([]plan.Values, len(s.cells))
	for i, c := range s.cells {
		documents[i] = c.values
	}
	return Titled(file, documents)
}

// Titled numbers the titles that repeat among the documents, and returns their checked plan.
func Titled(file string, documents []plan.Values) (*plan.Plan, error) {
	seen := map[any]int{}
	for _, v := range documents {
		title := v["title"]
		seen[title]++
		if seen[title] > 1 {
			v["title"] = fmt.Sprint(title, " #", seen[title])
		}
	}
	p, err := plan.Of(documents...)
	if err != nil {
		return nil, err
	}
	p.Origin(file)
	_, err = p.Cells()
	return p, err
}
