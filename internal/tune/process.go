package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/stat"
)

// An observation is a figure of one setting, with its standard error.
type observation struct {
	at         point
	value, err float64
}

// A process is a Gaussian process over a space. Each axis has an effect of its own, and the axes interact:
//
//	covariance(x, y) = (∏ (1 + interaction · effect[d]² · likeness[d](x[d], y[d])) − 1) / interaction
//
// A few dozen observations cannot pin those parameters down, so predictions average over draws of them.
type process struct {
	// likeness holds a table for each axis and each of the reaches.
	likeness [][]table
	// chain is the last draw, from which the next fit walks on.
	chain shape
	rng   *rand.Rand

	seen  []observation
	mean  float64
	draws []posterior
}

// A table has a figure for each two values of an axis. Its first row and column are for an absent value.
type table [][]float64

// A shape is one draw of the parameters. Those that are continuous are in standard deviations of their prior.
type shape struct {
	effects            []float64
	reaches            []int
	interaction, noise float64
}

// reaches are how far along an ordered axis the figure may stay alike, as a share of its length.
var reaches = []float64{0.4, 0.8, 1.6}

// The priors are log-normal. An axis usually moves the capacity by a tenth or so, and a start by 3%.
func (s shape) effect(d int) float64 { return 0.12 * math.Exp(0.8*s.effects[d]) }
func (s shape) coupling() float64    { return 12 * math.Exp(1.2*s.interaction) }
func (s shape) scatter() float64     { return 0.03 * math.Exp(0.5*s.noise) }

func (s shape) logPrior() float64 {
	return -(floats.Dot(s.effects, s.effects) + s.interaction*s.interaction + s.noise*s.noise) / 2
}

const (
	// levelVariance is the doubt about the figure's mean over the whole space.
	levelVariance = 0.1
	drawCount     = 3
	// stepsPerAxis is how far the chain walks between two draws.
	stepsPerAxis = 6
)

func newProcess(s *space, rng *rand.Rand) *process {
	p := &process{rng: rng, chain: shape{effects: make([]float64, len(s.axes))}}
	for _, a := range s.axes {
		var tables []table
		for _, reach := range reaches {
			tables = append(tables, likenessOf(a, reach))
		}
		p.likeness = append(p.likeness, tables)
		p.chain.reaches = append(p.chain.reaches, 1)
	}
	return p
}

// likenessOf is Matérn's 5/2 kernel on the ranks of numbers, and the identity on categories. It is centred and scaled,
// so that an axis's effect has a mean of 0 and a variance of 1 over its values.
func likenessOf(a axis, reach float64) table {
	n := len(a.values)
	raw := func(i, j int) float64 {
		if i == j {
			return 1
		}
		if max(i, j) >= a.ordered {
			return 0
		}
		r := math.Sqrt(5) * math.Abs(float64(i-j)) / float64(a.ordered-1) / reach
		return (1 + r + r*r/3) * math.Exp(-r)
	}
	means := make([]float64, n)
	for i := range n {
		for j := range n {
			means[i] += raw(i, j) / float64(n)
		}
	}
	overall := stat.Mean(means, nil)
	t := make(table, n+1)
	for i := range t {
		t[i] = make([]float64, n+1)
		for j := 1; j <= n && i > 0 && n > 1; j++ {
			t[i][j] = (raw(i-1, j-1) - means[i-1] - means[j-1] + overall) / (1 - overall)
		}
	}
	return t
}

// A posterior is the process under one shape, once it has seen the observations.
type posterior struct {
	tables   []table
	gains    []float64 // of each axis's likeness
	coupling float64
	factor   blas64.Triangular // Cholesky's, of the observations' covariance
	weights  []float64
	score    float64 // the logarithm of the shape's density
}

func (q *posterior) covariance(x, y point) float64 {
	product := 1.0
	for d, t := range q.tables {
		product *= 1 + q.gains[d]*t[x[d]+1][y[d]+1]
	}
	return levelVariance + (product-1)/q.coupling
}

// condition returns a posterior whose score is −Inf if the shape is too extreme to compute with.
func (p *process) condition(s shape) posterior {
	q := posterior{coupling: s.coupling(), score: math.Inf(-1)}
	for d, tables := range p.likeness {
		q.tables = append(q.tables, tables[s.reaches[d]])
		q.gains = append(q.gains, q.coupling*s.effect(d)*s.effect(d))
	}
	n, scatter := len(p.seen), s.scatter()
	covariances := blas64.Symmetric{N: n, Stride: n, Uplo: blas.Upper, Data: make([]float64, n*n)}
	residuals := make([]float64, n)
	for i, o := range p.seen {
		for j, earlier := range p.seen[:i+1] {
			covariances.Data[j*n+i] = q.covariance(o.at, earlier.at)
		}
		covariances.Data[i*n+i] += o.err*o.err + scatter*scatter
		residuals[i] = o.value - p.mean
	}
	factor, ok := lapack64.Potrf(covariances)
	if !ok {
		return q
	}
	q.factor = factor
	q.weights = slices.Clone(residuals)
	weights := blas64.Vector{N: n, Data: q.weights, Inc: 1}
	blas64.Trsv(blas.Trans, factor, weights)
	blas64.Trsv(blas.NoTrans, factor, weights)
	q.score = s.logPrior() - floats.Dot(residuals, q.weights)/2
	for i := range n {
		q.score -= math.Log(factor.Data[i*n+i])
	}
	return q
}

// fit takes at least one observation, and draws shapes that explain them all, by Metropolis's method.
func (p *process) fit(seen []observation) {
	p.seen = seen
	p.mean = 0
	for _, o := range seen {
		p.mean += o.value / float64(len(seen))
	}
	p.draws = nil
	current := p.condition(p.chain)
	for range drawCount {
		for range stepsPerAxis * len(p.likeness) {
			proposed := p.perturb(p.chain)
			next := p.condition(proposed)
			if math.Log(p.rng.Float64()) < next.score-current.score {
				p.chain = proposed
				current = next
			}
		}
		if current.weights != nil {
			p.draws = append(p.draws, current)
		}
	}
}

func (p *process) perturb(s shape) shape {
	s.effects = slices.Clone(s.effects)
	s.reaches = slices.Clone(s.reaches)
	d := p.rng.IntN(len(s.effects) + 1)
	step := 0.8 * p.rng.NormFloat64()
	switch {
	case d == len(s.effects):
		s.interaction += step
	case p.rng.IntN(4) == 0:
		s.noise += step
	default:
		s.effects[d] += step
		s.reaches[d] = p.rng.IntN(len(reaches))
	}
	return s
}

// predict returns the figure that a setting is expected to have, and the standard deviation of the doubt about it.
func (p *process) predict(x point) (mean, sd float64) {
	if p.draws == nil {
		return p.mean, 1
	}
	ties := make([]float64, len(p.seen))
	var square float64
	for i := range p.draws {
		q := &p.draws[i]
		for j, o := range p.seen {
			ties[j] = q.covariance(x, o.at)
		}
		own := floats.Dot(ties, q.weights)
		blas64.Trsv(blas.Trans, q.factor, blas64.Vector{N: len(ties), Data: ties, Inc: 1})
		mean += own / float64(len(p.draws))
		square += (q.covariance(x, x) - floats.Dot(ties, ties) + own*own) / float64(len(p.draws))
	}
	return p.mean + mean, math.Sqrt(max(square-mean*mean, 1e-8))
}
