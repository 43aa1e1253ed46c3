package hub

import "time"

const progressEvery = 200 * time.Millisecond

// A meter reports one download's progress, no more often than a person can read it.
type meter struct {
	name   string
	report func(name string, done, total int64) // may be nil
	last   time.Time
}

func newMeter(name string, report func(string, int64, int64)) *meter {
	return &meter{name: name, report: report}
}

// update never reports done == total. Only finish does, so that callers can end their line on it.
func (m *meter) update(now time.Time, done, total int64) {
	if m.report != nil && done != total && now.Sub(m.last) >= progressEvery {
		m.last = now
		m.report(m.name, done, total)
	}
}

func (m *meter) finish(size int64) {
	if m.report != nil {
		m.report(m.name, size, size)
	}
}
