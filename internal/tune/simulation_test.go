package tune

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A world is a modelled server: its axes, and the true capacity of each setting.
type world struct {
	name string
	// levels has the number of values of each axis. A negative one is of categories.
	levels []int
	// capacity takes each axis's value as a share of its range. It returns 0 for a setting that crashes.
	capacity func(x []float64) float64
	// defaults is the capacity of the engine's defaults. A family may give it as a share of the best.
	defaults, defaultsShare float64
}

// planText has the axes a0, a1 and so on.
func (w world) planText(seed int) string {
	var args []string
	for d, levels := range w.levels {
		var values []string
		for i := range max(levels, -levels) {
			if levels < 0 {
				values = append(values, fmt.Sprint("c", i))
			} else {
				values = append(values, fmt.Sprint(10+i))
			}
		}
		args = append(args, fmt.Sprintf("a%d: [%s]", d, strings.Join(values, ", ")))
	}
	return fmt.Sprintf("seed: %d\nserver: {engine: sim, args: {%s}}\nload: {duration: 60s}\nslo: {ttft_p99: 1s}\n",
		seed, strings.Join(args, ", "))
}

func serversOf(t testing.TB, text string, bounds plan.Bounds) []plan.Cell {
	t.Helper()
	documents, err := yamlfile.Parse("plan.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.FromFile("plan.yaml", documents)
	if err != nil {
		t.Fatal(err)
	}
	servers, err := p.Tuning(bounds)
	if err != nil {
		t.Fatal(err)
	}
	return servers
}

// truth returns the capacity of a cell's setting.
func (w world) truth(cell plan.Cell) float64 {
	if len(cell.Server.Args) == 0 {
		return w.defaults
	}
	x := make([]float64, len(w.levels))
	for d, arg := range cell.Server.Args {
		i, _ := strconv.Atoi(strings.TrimPrefix(arg.Values[0], "c"))
		if w.levels[d] > 0 {
			i -= 10
		}
		x[d] = float64(i) / float64(max(w.levels[d], -w.levels[d])-1)
	}
	return w.capacity(x)
}

// all returns the capacity of every setting.
func (w world) all() []float64 {
	var capacities []float64
	x := make([]float64, len(w.levels))
	var fill func(d int)
	fill = func(d int) {
		if d == len(x) {
			capacities = append(capacities, w.capacity(x))
			return
		}
		n := max(w.levels[d], -w.levels[d])
		for i := range n {
			x[d] = float64(i) / float64(n-1)
			fill(d + 1)
		}
	}
	fill(0)
	return capacities
}

const (
	// startNoise is how much the capacity differs from one start to the next.
	startNoise = 0.03
	// startTime is how long a modelled server takes to start.
	startTime = 2 * time.Minute
)

// A simulation is a Lab on a clock of its own. Requests come late in bursts of four, with odds that rise with the
// twelfth power of the load, and the server completes at most 1.2 times its capacity.
type simulation struct {
	world
	rng *rand.Rand
	// drift is the share by which the machine gets faster in an hour.
	drift float64
	// interruptAt, if set, is the number of the probe that is cut short.
	interruptAt int
	// thrashes says that an overloaded server completes only half of its capacity.
	thrashes bool
	// wrong, if set, picks the settings whose answers miss a limit of the SLO at any load.
	wrong func(plan.Cell) bool
	// suspect, if set, gives the code of a setting's warning, or nothing.
	suspect func(plan.Cell) string

	luck           float64 // of the running server; 0 while none runs
	starts, probes int
	now, loaded    time.Duration
	saved          results.Tuned
	started        []plan.Cell
}

func newSimulation(w world, seed int) *simulation {
	return &simulation{world: w, rng: rand.New(rand.NewPCG(uint64(seed), 7))}
}

func (*simulation) Fit(_ context.Context, cell *plan.Cell) (string, error) {
	return fmt.Sprint(cell.Server.Args), nil
}

func (s *simulation) Stop() error {
	s.luck = 0
	return nil
}

func (s *simulation) Save(t results.Tuned) error {
	s.saved = t
	return nil
}

func (*simulation) Note(string)      {}
func (s *simulation) Now() time.Time { return time.Time{}.Add(s.now) }

func (s *simulation) Probe(_ context.Context, t trial.Trial) (results.Cell, error) {
	s.probes++
	probe := results.Cell{ID: strconv.Itoa(s.probes), Name: t.Cell.Name}
	if s.probes == s.interruptAt {
		return probe, trial.ErrInterrupted
	}
	if s.luck == 0 {
		s.starts++
		s.started = append(s.started, t.Cell)
		s.now += startTime
		s.luck = math.Exp(startNoise * s.rng.NormFloat64())
	}
	capacity := s.truth(t.Cell) * s.luck * (1 + s.drift*s.now.Hours())
	if capacity == 0 {
		s.luck = 0
		why := fmt.Sprintf("the server did not start: exit status 1\nIts log ends:\nout of memory: %d MiB", s.probes)
		probe.Result = measure.NotRun(measure.Warning{Message: why})
		return probe, nil
	}
	probe.Server.StartupS = new(startTime.Seconds())
	probe.Result = s.result(float64(t.Cell.Load.Rate), capacity, t.Cell.Load.Duration)
	if s.suspect != nil && s.suspect(t.Cell) != "" {
		probe.Warnings = append(probe.Warnings, measure.Warning{Code: s.suspect(t.Cell), Verdict: measure.Suspect})
	}
	if s.wrong != nil {
		right := !s.wrong(t.Cell)
		probe.SLO.Limits = append(probe.SLO.Limits, measure.LimitResult{Name: "accuracy", Limit: 0.9, Met: right})
		probe.SLO.Met = probe.SLO.Met && right
	}
	s.now += t.Cell.Load.Duration
	s.loaded += t.Cell.Load.Duration
	return probe, nil
}

func (s *simulation) result(load, capacity float64, duration time.Duration) measure.Result {
	const blockCount, burst, allowed = 16, 4, 0.01
	odds := allowed / (1 - allowed) * math.Pow(load/capacity, 12)
	perBlock := math.Ceil(load * duration.Seconds() / blockCount)
	late := measure.LimitBlocks{Name: "ttft_p99"}
	var total float64
	for range blockCount {
		bursts := distuv.Poisson{Lambda: perBlock * odds / (1 + odds) / burst, Src: s.rng}.Rand()
		late.Samples = append(late.Samples, int64(perBlock))
		late.Totals = append(late.Totals, min(perBlock, burst*bursts))
		total += min(perBlock, burst*bursts)
	}
	completed := min(load, 1.2*capacity)
	if s.thrashes && completed < load {
		completed = capacity / 2
	}
	met := total <= allowed*perBlock*blockCount && completed == load
	r := measure.Result{Verdict: measure.Valid, Blocks: []measure.LimitBlocks{late}}
	r.SLO = &measure.SLOResult{Met: met, Limits: []measure.LimitResult{{Name: late.Name, Limit: 1000, Met: met}}}
	r.Requests.OK = int(perBlock) * blockCount
	r.Throughput.Requests = &completed
	if completed < load {
		r.Warnings = []measure.Warning{{Code: "queue_growing"}}
	}
	return r
}

// tune runs a tuning, or goes on with the one that the simulation has saved.
func (s *simulation) tune(t testing.TB, seed int, bounds plan.Bounds) error {
	t.Helper()
	s.luck = 0
	return Run(t.Context(), serversOf(t, s.planText(seed), bounds), s.saved, s)
}

// answer returns the true capacity of the setting that the tuning chose.
func (s *simulation) answer(t testing.TB) float64 {
	t.Helper()
	if s.saved.Best == nil {
		return 0
	}
	return s.truth(serversOf(t, s.planText(0), plan.Bounds{})[0].With(s.saved.Best.Setting))
}
