package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/inferbench/inferbench/internal/results"
)

// A model is what the steps so far say of every setting: its capacity's logarithm, and whether it crashes.
type model struct {
	space          *space
	rng            *rand.Rand
	capacity, life *process
	anyFailed      bool
	// ranked are the settings that work, the best first. The defaults are not among them.
	ranked []rated
}

type rated struct {
	at    point
	score float64
}

func sortBestFirst(all []rated) {
	slices.SortStableFunc(all, func(a, b rated) int { return cmp.Compare(b.score, a.score) })
}

func newModel(s *space, seed uint64) *model {
	rng := rand.New(rand.NewPCG(seed, 0))
	return &model{space: s, rng: rng, capacity: newProcess(s, rng), life: newProcess(s, rng)}
}

const (
	// A setting counts as no worse than this far below the best, and its error grows by a share of that distance.
	// How bad the worst settings are says little of where the best one lies.
	worstGap, errorPerGap = 1.4, 0.08
	// alive is what the process of crashes sees of a setting that lives. One that fails shows the opposite.
	alive = 0.25
)

// learn fits the model to the steps.
func (m *model) learn(steps []results.Step) {
	var capacities, lives []observation
	failed, held := map[string]bool{}, map[string]point{}
	best := math.Inf(-1)
	for _, step := range steps {
		at := m.space.point(step.Setting)
		if step.Stage == results.StageCapacity || !m.space.whole(at) {
			continue
		}
		if step.Failure != "" {
			failed[at.key()] = true
			lives = append(lives, observation{at: at, value: -alive})
			continue
		}
		lives = append(lives, observation{at: at, value: alive})
		capacities = append(capacities, observation{at, math.Log(step.Estimate), step.Error})
		best = max(best, math.Log(step.Estimate))
		if step.Held {
			held[at.key()] = at
		} else if step.Stage == results.StageCheck {
			failed[at.key()] = true
		}
	}
	for i, o := range capacities {
		gap := min(best-o.value, worstGap)
		capacities[i] = observation{o.at, best - gap, math.Hypot(o.err, errorPerGap*gap)}
	}
	m.anyFailed = len(lives) > len(capacities)
	if m.anyFailed {
		m.life.fit(lives)
	}
	if capacities != nil {
		m.capacity.fit(capacities)
	}
	m.ranked = nil
	delete(held, m.space.defaults().key())
	for _, o := range capacities {
		if key := o.at.key(); held[key] != nil && !failed[key] {
			delete(held, key)
			mean, _ := m.capacity.predict(o.at)
			m.ranked = append(m.ranked, rated{o.at, mean})
		}
	}
	sortBestFirst(m.ranked)
}

// survival returns the chance that a setting does not crash.
func (m *model) survival(p point) float64 {
	if !m.anyFailed {
		return 1
	}
	mean, sd := m.life.predict(p)
	return distuv.UnitNormal.CDF(mean / sd)
}

// promise is the improvement on the leader that a start of this setting is expected to bring.
// While no setting works, it is highest for those that are least like the failures.
func (m *model) promise(p point) float64 {
	if m.capacity.seen == nil {
		return m.survival(p)
	}
	mean, sd := m.capacity.predict(p)
	toBeat := m.capacity.mean
	if m.ranked != nil {
		toBeat = m.ranked[0].score
	}
	z := (mean - toBeat) / sd
	improvement := sd * (z*distuv.UnitNormal.CDF(z) + distuv.UnitNormal.Prob(z))
	survival := m.survival(p)
	return improvement * survival * survival
}

const (
	// sampleSize settings are drawn at random for each choice.
	sampleSize = 200
	// The choice then climbs so many times, from so many of the most promising.
	climbs, climbers = 3, 3
)

// candidates returns settings that are open, the most promising first. It looks at a few hundred, however large the
// space is: a sample, the neighbours of the leaders, and the neighbours of the most promising of those.
func (m *model) candidates(open func(point) bool) []rated {
	var all []rated
	looked := map[string]bool{}
	look := func(points []point) {
		for _, p := range points {
			if key := p.key(); !looked[key] && open(p) {
				looked[key] = true
				all = append(all, rated{p, m.promise(p)})
			}
		}
		sortBestFirst(all)
	}
	look([]point{m.space.middle()})
	look(m.space.sample(sampleSize, m.rng))
	for _, leader := range m.ranked[:min(len(m.ranked), climbers)] {
		look(m.space.neighbours(leader.at))
	}
	for range climbs {
		for _, from := range slices.Clone(all[:min(len(all), climbers)]) {
			look(m.space.neighbours(from.at))
		}
	}
	if all == nil { // Nearly all is tried or excluded, so it takes a far larger sample to find the rest.
		look(m.space.sample(1000*sampleSize, m.rng))
	}
	return all
}

// effects says what each value of each axis does to the leader.
func (m *model) effects(steps []results.Step) []results.TunedAxis {
	var axes []results.TunedAxis
	for d, a := range m.space.axes {
		if !m.space.varies(d) {
			continue
		}
		shown := results.TunedAxis{Name: a.name}
		for i, value := range a.values {
			effect := results.Effect{Value: value}
			for _, step := range steps {
				if step.Stage != results.StageExplore || step.Setting[a.name] != value {
					continue
				}
				effect.Tried++
				if step.Failure != "" {
					effect.Failed++
				}
			}
			if effect.Tried > effect.Failed {
				effect.Change = m.change(d, i)
			}
			shown.Values = append(shown.Values, effect)
		}
		axes = append(axes, shown)
	}
	return axes
}

// change returns nil unless there is a leader, and it can take that value.
func (m *model) change(d, value int) *float64 {
	if m.ranked == nil {
		return nil
	}
	leader := m.ranked[0]
	other := m.space.moved(leader.at, d, value)
	if other[d] != value {
		return nil
	}
	mean, _ := m.capacity.predict(other)
	return new(math.Round(1000*math.Expm1(mean-leader.score)) / 1000)
}
