package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A repeat is cut into between half this many blocks and this many.
const maxBlocks = 16

// LimitBlocks say how a limit fared in equal stretches of due time, repeat after repeat. Requests that wait in one
// queue are late together, so it is the spread between blocks that shows how far a figure can be trusted.
type LimitBlocks struct {
	Name    string  `json:"name"`
	Samples []int64 `json:"samples"`
	// Totals count the samples that broke the limit. For a limit on a mean they sum the samples, in milliseconds.
	Totals []float64 `json:"totals"`
}

// A block is one limit's samples in a stretch of time.
type block struct {
	samples int64
	total   float64
}

func (b *block) add(other block) {
	b.samples += other.samples
	b.total += other.total
}

// eachLimit gives what a measured request adds to each limit of the SLO, by its number. The error rate comes last.
func eachLimit(spec Spec, r *record.Record, add func(limit int, b block)) {
	if r.Warmup || r.Error == record.Cancelled {
		return
	}
	limits := spec.SLO.limits()
	if r.Error != "" {
		add(len(limits), block{samples: 1, total: 1})
		return
	}
	add(len(limits), block{samples: 1})
	sample := metric.Of(r, spec.Load.OpenLoop)
	for i, limit := range limits {
		latency := limit.Latency
		if spec.Load.OpenLoop {
			latency = latency.FromDue()
		}
		if latency != metric.ITL {
			add(i, blockOf(limit, sample[latency]))
			continue
		}
		for _, gap := range r.Gaps {
			add(i, blockOf(limit, float64(gap)))
		}
	}
}

func blockOf(limit metric.Limit, micros float64) block {
	switch {
	case math.IsNaN(micros):
		return block{}
	case limit.Mean:
		return block{samples: 1, total: micros / ms}
	case micros > float64(limit.Max.Nanoseconds())/1e3:
		return block{samples: 1, total: 1}
	}
	return block{samples: 1}
}

// A blockTally cuts a probe into blocks. A nil one does nothing.
type blockTally struct {
	spec    Spec
	width   record.Micros
	current [][maxBlocks]block // of this repeat, by limit
	ended   []LimitBlocks
}

func newBlockTally(spec Spec) *blockTally {
	if !spec.Probe || spec.SLO == nil {
		return nil
	}
	t := &blockTally{spec: spec, width: 1}
	for _, limit := range spec.SLO.Limits {
		t.ended = append(t.ended, LimitBlocks{Name: limit.Name})
	}
	t.ended = append(t.ended, LimitBlocks{Name: metric.ErrorRate})
	t.current = make([][maxBlocks]block, len(t.ended))
	// Quality need not fall as a queue grows, so a floor has no blocks to fit a curve to: a probe meets it or not.
	for _, floor := range spec.SLO.Floors {
		t.ended = append(t.ended, LimitBlocks{Name: floor.Score.Name()})
	}
	return t
}

func (t *blockTally) add(r *record.Record) {
	if t == nil {
		return
	}
	due := max(0, r.Due)
	for due/t.width >= maxBlocks {
		t.widen()
	}
	eachLimit(t.spec, r, func(limit int, b block) { t.current[limit][due/t.width].add(b) })
}

// widen merges the blocks in pairs, since a repeat's length is not known until it ends.
func (t *blockTally) widen() {
	t.width *= 2
	for limit, narrow := range t.current {
		var wide [maxBlocks]block
		for i, b := range narrow {
			wide[i/2].add(b)
		}
		t.current[limit] = wide
	}
}

func (t *blockTally) endRepeat() {
	if t == nil {
		return
	}
	for limit, blocks := range t.current {
		ended := &t.ended[limit]
		for _, b := range blocks {
			if b.samples > 0 {
				ended.Samples = append(ended.Samples, b.samples)
				ended.Totals = append(ended.Totals, round(b.total))
			}
		}
	}
	clear(t.current)
	t.width = 1
}

func (t *blockTally) result() []LimitBlocks {
	if t == nil {
		return nil
	}
	return t.ended
}
