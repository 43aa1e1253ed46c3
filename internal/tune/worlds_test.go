package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// A family makes a world from a seed, which moves its best setting and its crashes.
type family func(rng *rand.Rand) world

func (f family) world(seed int) world {
	w := f(rand.New(rand.NewPCG(uint64(seed), 3)))
	w.defaults = cmp.Or(w.defaultsShare, 0.7) * slices.Max(w.all())
	return w
}

func between(rng *rand.Rand, low, high float64) float64 { return low + (high-low)*rng.Float64() }

func square(x float64) float64 { return x * x }

// pick returns the figure of a category, whose value is a share of the axis's range.
func pick(x float64, figures ...float64) float64 {
	return figures[int(math.Round(x*float64(len(figures)-1)))]
}

func shuffled(rng *rand.Rand, figures ...float64) []float64 {
	rng.Shuffle(len(figures), func(i, j int) { figures[i], figures[j] = figures[j], figures[i] })
	return figures
}

// families are those that the method was developed on.
var families = []family{hill, cliff, ridge, kernels, needle, engine, twoPeaks}

// hill has one peak inside four ordered axes, two of which interact. A far corner crashes.
func hill(rng *rand.Rand) world {
	c := []float64{between(rng, .2, .8), between(rng, .2, .8), between(rng, .2, .8), between(rng, .2, .8)}
	return world{name: "a hill", levels: []int{8, 7, 6, 5}, capacity: func(x []float64) float64 {
		if x[0]+x[1] > 1.65 {
			return 0
		}
		a, b := x[0]-c[0], x[1]-c[1]
		return 40 * math.Exp(-2*a*a-1.5*b*b-1.6*a*b-0.8*square(x[2]-c[2])-0.4*square(x[3]-c[3]))
	}}
}

// cliff gains from more of everything until the memory runs out, so its best setting lies next to the crashes.
func cliff(rng *rand.Rand) world {
	memory := between(rng, 1.2, 1.6)
	backends := shuffled(rng, 1, 0.92, 0.8)
	return world{name: "a cliff", levels: []int{8, 8, 5, -3}, capacity: func(x []float64) float64 {
		if x[0]+0.7*x[1]+0.3*x[2] > memory {
			return 0
		}
		batch := (0.25 + x[0]) / (0.75 + x[0]) * (0.3 + x[1]) / (0.6 + x[1])
		return 60 * batch * (1 + 0.2*x[2]*x[0]) * pick(x[3], backends...)
	}}
}

// ridge is good only where two axes move together, and rises slowly along that line.
func ridge(rng *rand.Rand) world {
	offset, top, third := between(rng, -.2, .2), between(rng, .3, .8), rng.Float64()
	return world{name: "a ridge", levels: []int{10, 10, 6}, capacity: func(x []float64) float64 {
		if x[0] > 0.7 && x[2] > 0.7 {
			return 0
		}
		across, along := x[0]-x[1]-offset, (x[0]+x[1])/2-top
		return 30 / (1 + 6*across*across) * math.Exp(-0.9*along*along-0.4*square(x[2]-third))
	}}
}

// kernels is mostly categories. The best batch depends on the kernel, and one pair of categories crashes.
func kernels(rng *rand.Rand) world {
	speeds, batches := shuffled(rng, 1, 0.9, 0.8, 0.65), shuffled(rng, 0.2, 0.4, 0.6, 0.8)
	caches, graphs := shuffled(rng, 1, 0.93, 0.85), shuffled(rng, 1, 0.85)
	broken := shuffled(rng, 1, 0, 0, 0)
	return world{name: "categories", levels: []int{-4, -3, -2, 7, 5}, capacity: func(x []float64) float64 {
		if pick(x[0], broken...) == 1 && x[1] == 1 {
			return 0
		}
		fit := math.Exp(-1.2*square(x[3]-pick(x[0], batches...)) - 0.3*square(x[4]-0.6))
		return 25 * pick(x[0], speeds...) * pick(x[1], caches...) * pick(x[2], graphs...) * fit
	}}
}

// needle has seven axes, of which three matter much and the rest little. The tightest of two limits decides.
func needle(rng *rand.Rand) world {
	knee, best := between(rng, .8, 1.3), rng.Float64()
	return world{name: "idle axes", levels: []int{6, 6, 4, 3, -2, -2, -2}, capacity: func(x []float64) float64 {
		if x[1] == 1 && x[3] > 0.4 {
			return 0
		}
		throughput := 0.4 + 0.6*x[0] + 0.3*x[1]
		latency := knee + 0.5 - 0.7*x[0] - 0.2*x[1]*x[0]
		return 50 * min(throughput, latency) * math.Exp(-0.6*square(x[2]-best)) * (1 + 0.02*x[4] - 0.01*x[5])
	}}
}

// engine is a model of a batching server: GPUs a copy, sequences, tokens a step, memory, and the cache's type.
func engine(rng *rand.Rand) world {
	weights, perToken := between(rng, 8, 20), between(rng, 0.008, 0.016)
	return world{name: "an engine", levels: []int{3, 8, 7, 5, -2}, capacity: func(x []float64) float64 {
		gpus, sequences, tokens := math.Exp2(2*x[0]), math.Exp2(3+7*x[1]), math.Exp2(8+6*x[2])
		share := 0.8 + 0.16*x[3]
		room := gpus*24*share - weights
		if room <= 0 || tokens/8000+sequences/800 > 24*(1-share) {
			return 0
		}
		batch := min(sequences, room*pick(x[4], 4, 8), tokens/5)
		step := (8+weights/2)/math.Pow(gpus, 0.7) + perToken*batch*5*pick(x[4], 1, 1.1)/math.Pow(gpus, 0.8)
		stall := 1 + square(tokens*perToken/gpus/80)
		return 30 * batch / step / gpus / stall
	}}
}

// twoPeaks has a broad peak, and a narrower one that is an eighth higher.
func twoPeaks(rng *rand.Rand) world {
	a, b, c := between(rng, .1, .3), between(rng, .6, .9), rng.Float64()
	return world{name: "two peaks", levels: []int{9, 9, 5, -2}, capacity: func(x []float64) float64 {
		if x[0] > 0.8 && x[1] > 0.8 {
			return 0
		}
		broad := math.Exp(-1.5 * (square(x[0]-a) + square(x[1]-b)))
		narrow := 1.125 * math.Exp(-4*(square(x[0]-b)+square(x[1]-a)))
		return 35 * max(broad, narrow) * math.Exp(-0.4*square(x[2]-c)) * pick(x[3], 1, 0.92+0.05*x[2])
	}}
}

// keptAside were written once the method was final. Whoever changes the method with an eye on them must move them to
// families, and write two more.
var keptAside = []family{workers, speculation}

// workers is a model of TorchServe: workers, their threads, the batch, its delay and the runtime. Threads compete for
// the cores, a batch fills only if it waits, and waiting uses up the SLO. Each worker's batch takes memory.
func workers(rng *rand.Rand) world {
	cores, memory, overhead := between(rng, 8, 24), between(rng, 60, 140), between(rng, 2, 8)
	runtimes := shuffled(rng, 1, 0.9, 0.75)
	return world{name: "workers", levels: []int{8, 4, 6, 5, -3}, capacity: func(x []float64) float64 {
		count, threads, limit, delay := 1+7*x[0], math.Exp2(3*x[1]), math.Exp2(5*x[2]), math.Exp2(4*x[3])
		if count*(4+limit) > memory {
			return 0
		}
		batch := min(limit, 2*delay)
		speed := math.Pow(threads, 0.7) * min(1, math.Pow(cores/count/threads, 1.2)) * pick(x[4], runtimes...)
		seconds := (overhead + batch) / speed
		return 5 * count * batch / seconds / (1 + square((delay+seconds)/25))
	}}
}

// speculation is a model of speculative decoding: the drafter, its tokens, the sequences, the weights' type and the
// attention. Drafts pay while the batch leaves compute idle, and a long draft in a large batch runs out of memory.
func speculation(rng *rand.Rand) world {
	accepted, idle := shuffled(rng, 0.5, 0.65, 0.8), between(rng, 60, 250)
	weights, attentions := shuffled(rng, 1, 0.8, 0.6), shuffled(rng, 1, 0.9)
	return world{name: "speculation", levels: []int{-3, 8, 7, -3, -2}, capacity: func(x []float64) float64 {
		draft, sequences := 1+7*x[1], math.Exp2(2+6*x[2])
		tokens := sequences * (1 + draft)
		if tokens > 5*idle {
			return 0
		}
		a := pick(x[0], accepted...)
		step := pick(x[3], weights...) + tokens/idle + 0.08*a*draft
		gained := (1 - math.Pow(a, draft+1)) / (1 - a)
		return sequences * gained / step / (1 + square(step/gained)) * pick(x[4], attentions...)
	}}
}

// goodDefaults is a hill whose best setting gains so little that the final check may fail to show it.
func goodDefaults(rng *rand.Rand) world {
	w := hill(rng)
	w.name = "a hill, with defaults at 87% of its top"
	w.defaultsShare = 0.87
	return w
}

// flat has no setting that is better than the defaults.
var flat = world{levels: []int{8, 8, 4, -3}, defaults: 30, capacity: func([]float64) float64 { return 30 }}
