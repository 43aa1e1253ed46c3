package measure

import "github.com/inferbench/inferbench/internal/record"

// firstStep doubles to round numbers, such as 250 ms and 2 s.
const firstStep record.Micros = 15625

// A window is what happened in one step of a repeat. Two neighbours can be merged into one.
type window[W any] interface {
	*W
	Merge(later *W)
}

// windows divide a repeat into equal steps from its start. There are never more than most of them, because the step
// doubles whenever the repeat outgrows them.
type windows[W any, P window[W]] struct {
	most int
	step record.Micros
	all  []W
}

// reach makes the windows cover a time. It may merge them, so it comes before any use of at.
func (w *windows[W, P]) reach(t record.Micros) {
	w.step = max(w.step, firstStep)
	for t/w.step >= record.Micros(w.most) {
		w.halve()
	}
	for len(w.all) <= int(t/w.step) {
		w.all = append(w.all, *new(W))
	}
}

func (w *windows[W, P]) halve() {
	for i := range w.all {
		if i%2 == 0 {
			w.all[i/2] = w.all[i]
		} else {
			P(&w.all[i/2]).Merge(&w.all[i])
		}
	}
	w.all = w.all[:(len(w.all)+1)/2]
	w.step *= 2
}

// at returns the window of a time. A time outside those reached counts as the nearest one's.
func (w *windows[W, P]) at(t record.Micros) *W {
	return &w.all[min(max(0, t/w.step), record.Micros(len(w.all)-1))]
}

// start returns when a window begins.
func (w *windows[W, P]) start(i int) record.Micros { return record.Micros(i) * w.step }

// overlaps calls each with the windows that a stretch of time lies in, and how much of it lies in each.
func (w *windows[W, P]) overlaps(from, to record.Micros, each func(*W, record.Micros)) {
	for from = max(0, from); from < to; {
		end := min(to, (from/w.step+1)*w.step)
		each(w.at(from), end-from)
		from = end
	}
}
