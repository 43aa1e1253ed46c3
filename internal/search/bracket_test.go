package search

import (
	"math"
	"testing"
)

func settle(b *bracket, probe func(load float64) (met bool, completed float64)) {
	for load, more := b.next(); more; load, more = b.next() {
		met, completed := probe(load)
		b.add(load, met, completed)
	}
}

func TestConcurrencySearchFindsTheEdge(t *testing.T) {
	for _, start := range []float64{1, 100} {
		for edge := 0.0; edge <= 1200; edge++ {
			b := bracket{whole: true, start: start, most: 1000}
			settle(&b, func(load float64) (bool, float64) { return load <= edge, 0 })
			right := min(edge, 1000)
			holdsEdge := b.low() <= right && b.low() >= right/(1+precision) && b.high() > right
			if !holdsEdge || b.confirmed(b.low()) != (edge > 0) || b.probes() > 12 {
				t.Fatalf("from %v, an edge at %v gave %v to %v in %d probes",
					start, edge, b.low(), b.high(), b.probes())
			}
		}
	}
}

func TestRateSearchStaysBelowWhatTheServerCompletes(t *testing.T) {
	for edge := 20.0; edge < 50; edge++ { // past 40, only because the probes are short
		b := bracket{start: 1, most: 10000}
		settle(&b, func(rate float64) (bool, float64) {
			if rate >= 50 {
				return false, 39.8
			}
			return rate <= edge, 0
		})
		if right := min(edge, 39.8); b.low() > right || b.low() < right/(1+precision) || b.probes() > 12 {
			t.Errorf("an edge at %v gave %v to %v in %d probes", edge, b.low(), b.high(), b.probes())
		}
	}
}

func TestLuckyProbeIsNotTheAnswer(t *testing.T) {
	b, tried := bracket{whole: true, start: 1, most: 1000}, map[float64]bool{}
	settle(&b, func(load float64) (met bool, _ float64) {
		met = load <= 6 || load <= 8 && !tried[load]
		tried[load] = true
		return met, 0
	})
	if b.low() != 6 || b.high() != 7 {
		t.Errorf("%v to %v", b.low(), b.high())
	}
}

func TestSearchEndsWhereNothingMeetsTheSLO(t *testing.T) {
	b := bracket{start: 1, most: 10}
	settle(&b, func(float64) (bool, float64) { return false, 0 })
	if b.low() != 0 || math.IsInf(b.high(), 1) || b.probes() > 4 {
		t.Errorf("%v to %v in %d probes", b.low(), b.high(), b.probes())
	}
}
