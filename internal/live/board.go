// Package live shows a run while it goes on: on a terminal, as plain lines, and to Prometheus.
// It takes typed events, and no figure of the results comes from it.
package live

import (
	"slices"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Listener takes the events that carry figures. Any goroutine may call it.
type Listener interface {
	Status(trial.Status)
	// Finished gives a cell's result, which may be an earlier process's.
	Finished(results.Cell)
}

// A Board is a run's watcher. Any goroutine may call it.
type Board struct {
	screen    term.Screen
	quiet     bool
	listeners []Listener
	every     time.Duration // between looks at this machine's load

	mu    sync.Mutex
	scene scene
	out   output
}

// An output is where a board writes.
type output interface {
	// log writes lines that stay.
	log(text string)
	// draw shows what is going on now.
	draw(scene)
}

// A scene is all that is going on at one moment.
type scene struct {
	stages   []stage
	loads    []load
	finished tally
}

// A stage is what a host does while it sends no load. This machine has no name.
type stage struct{ host, name, detail string }

// A tally counts the cells that have ended, without the probes of searches.
type tally struct{ cells, missed, doubted int }

func (s scene) empty() bool { return len(s.stages)+len(s.loads) == 0 }

// NewBoard returns a board that draws on a terminal, and elsewhere writes a plain line now and then.
// A quiet one writes only alerts.
func NewBoard(screen term.Screen, quiet bool, listeners ...Listener) *Board {
	b := &Board{screen: screen, quiet: quiet, listeners: listeners, every: time.Second, out: newPlain(screen)}
	if screen.Live {
		b.every = time.Second / framesPerSecond
		b.out = &terminal{screen: screen}
	}
	return b
}

// change alters the scene, and shows it.
func (b *Board) change(alter func(*scene)) {
	if b.quiet {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// An output may still be reading the last scene.
	b.scene.stages = slices.Clone(b.scene.stages)
	b.scene.loads = slices.Clone(b.scene.loads)
	alter(&b.scene)
	b.out.draw(b.scene)
}

// Close takes whatever is still drawn off the terminal.
func (b *Board) Close() { b.change(func(s *scene) { *s = scene{} }) }

// Alert tells what the user must not miss, even in a quiet run.
func (b *Board) Alert(text string) { b.log(term.Public(text)) }

// Note tells of a step that takes a while, or of something gone wrong.
func (b *Board) Note(text string) {
	if !b.quiet {
		b.Alert(text)
	}
}

func (b *Board) log(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.out.log(text)
}

// Host says that a host sends no load, and what it does instead. With no stage, it has ended.
func (b *Board) Host(name, doing, detail string) {
	b.change(func(s *scene) {
		s.loads = slices.DeleteFunc(s.loads, func(l load) bool { return l.Host == name })
		s.setStage(stage{name, doing, detail})
	})
}

func (s *scene) setStage(next stage) {
	i := slices.IndexFunc(s.stages, func(old stage) bool { return old.host == next.host })
	switch {
	case i >= 0 && next.name == "":
		s.stages = slices.Delete(s.stages, i, i+1)
	case i >= 0:
		s.stages[i] = next
	case next.name != "":
		s.stages = append(s.stages, next)
	}
}

// Prepare implements trial.Watcher.
func (b *Board) Prepare(what string, done, total int64) {
	if done != total {
		b.change(func(s *scene) { s.setStage(stage{name: what, detail: share(done, total)}) })
		return
	}
	b.change(func(s *scene) { s.setStage(stage{}) })
	b.Note(what + ": done")
}

// Watch implements trial.Watcher.
func (b *Board) Watch(p *trial.Progress) (stop func()) {
	if b.quiet && len(b.listeners) == 0 {
		return func() {}
	}
	if !b.screen.Live {
		b.Note(title(p.Status()))
	}
	stopping := make(chan struct{})
	var looking sync.WaitGroup
	looking.Go(func() {
		tick := time.Tick(b.every)
		for {
			select {
			case <-stopping:
				return
			case <-tick:
				b.Status(p.Status())
			}
		}
	})
	return func() {
		close(stopping)
		looking.Wait()
		last := p.Status()
		last.Ended = true
		b.Status(last)
		if !b.screen.Live {
			b.Note(repeatEnded(last))
		}
	}
}

// Status takes the news of one machine's load.
func (b *Board) Status(news trial.Status) {
	for _, l := range b.listeners {
		l.Status(news)
	}
	b.change(func(s *scene) {
		i := slices.IndexFunc(s.loads, func(l load) bool { return l.Host == news.Host && l.Shard == news.Shard })
		switch {
		case news.Ended && i >= 0:
			s.loads = slices.Delete(s.loads, i, i+1)
		case i >= 0:
			s.loads[i] = s.loads[i].next(news)
		case !news.Ended:
			s.setStage(stage{host: news.Host})
			s.loads = append(s.loads, load{}.next(news))
			slices.SortFunc(s.loads, bySource)
		}
	})
}

// Finished takes the result of a cell that this process has measured.
func (b *Board) Finished(c results.Cell) {
	b.Kept(c)
	if !b.quiet && !c.IsProbe() { // A search has its own words for a probe.
		b.log(cellEnded(b.screen, &c))
	}
}

// Kept takes the result of a cell that an earlier process measured.
func (b *Board) Kept(c results.Cell) {
	for _, l := range b.listeners {
		l.Finished(c)
	}
	if !c.IsProbe() {
		b.change(func(s *scene) { s.finished.add(&c) })
	}
}

func (t *tally) add(c *results.Cell) {
	t.cells++
	if c.SLO != nil && !c.SLO.Met {
		t.missed++
	}
	if c.Verdict != measure.Valid {
		t.doubted++
	}
}
