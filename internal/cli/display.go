package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

// A display shows progress: on a terminal as live lines below the log, elsewhere as a plain line now and then.
type display struct {
	screen term.Screen
	quiet  bool
	// every is how often a live line changes, and titled makes each stand by itself.
	every  time.Duration
	titled bool

	mu    sync.Mutex
	rows  []row
	drawn int // how many live lines the terminal has
}

// A row is the live line of a host, or with no name this machine's.
type row struct {
	name, text string
	at         time.Time
}

// survivePipes keeps a write from ending the process when its reader has gone, as a pipe's does on Ctrl-C.
// Machines must still be given back, and servers left as they were found.
func survivePipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func newDisplay(screen term.Screen, quiet bool) *display {
	survivePipes()
	if screen.Live {
		return &display{screen: screen, quiet: quiet, every: 250 * time.Millisecond}
	}
	return &display{screen: screen, quiet: quiet, every: 10 * time.Second}
}

// print writes text, if there is any, above the live lines.
func (d *display) print(text string) {
	var out strings.Builder
	if d.drawn > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", d.drawn)
	}
	d.drawn = 0
	if text != "" {
		out.WriteString(text + "\n")
	}
	if d.screen.Live {
		width := max(d.screen.Width(), 20) - 1 // A line that wraps cannot be redrawn.
		for _, r := range d.rows {
			fmt.Fprintf(&out, "%.*s\n", width, r.text)
		}
		d.drawn = len(d.rows)
	}
	fmt.Fprint(d.screen, out.String())
}

// show sets a live line, or with no text ends it.
func (d *display) show(name, text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := row{name, strings.ReplaceAll(term.Clean(text), "\n", " "), time.Now()}
	i := slices.IndexFunc(d.rows, func(r row) bool { return r.name == name })
	switch {
	case d.quiet, text == "" && i < 0:
		return
	case text == "":
		d.rows = slices.Delete(d.rows, i, i+1)
	case i < 0:
		d.rows = append(d.rows, next)
	case !d.worthShowing(d.rows[i], next):
		return
	default:
		d.rows[i] = next
	}
	if d.screen.Live {
		next.text = ""
	}
	d.print(next.text)
}

// worthShowing shows a new stage at once, and new figures within one stage only so often.
func (d *display) worthShowing(shown, next row) bool {
	if stage(next.text) != stage(shown.text) {
		return true
	}
	return next.text != shown.text && time.Since(shown.at) >= d.every*9/10
}

// stage returns the middle of a line such as "host: stage: detail".
func stage(line string) string {
	parts := strings.SplitN(line, ": ", 3)
	if len(parts) == 1 || strings.HasSuffix(line, "%") || strings.HasSuffix(line, "MiB") {
		return ""
	}
	return parts[1]
}

func (d *display) Host(name, line string) {
	if line != "" {
		line = name + ": " + line
	}
	d.show(name, line)
}

func (d *display) Alert(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.print(term.Clean(text))
}

func (d *display) Note(text string) {
	if !d.quiet {
		d.Alert(text)
	}
}

func (d *display) Prepare(what string, done, total int64) {
	switch {
	case done == total:
		d.show("", "")
		d.Note(what + ": done")
	case total > 0:
		d.show("", fmt.Sprintf("%s: %d%%", what, 100*done/total))
	default:
		d.show("", fmt.Sprintf("%s: %d MiB", what, done>>20))
	}
}

func (d *display) Watch(p *trial.Progress) (stop func()) {
	if d.quiet {
		return func() {}
	}
	number := fmt.Sprintf("[%d/%d]", p.Number+1, p.Of)
	title := number + " " + p.Cell.Name
	if p.Cell.Repeat > 1 {
		title += fmt.Sprintf(" repeat %d/%d", p.Repeat+1, p.Cell.Repeat)
	}
	d.Note(title)
	if !d.titled {
		number = " "
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		// The rate of tokens is taken over the looks of the last two seconds.
		looks := max(1, int(2*time.Second/d.every))
		recent := []trial.Status{{}}
		tick := time.Tick(d.every)
		for {
			select {
			case <-stopping:
				return
			case <-tick:
			}
			recent = append(recent[max(0, len(recent)-looks):], p.Status())
			d.show("", number+" "+statusLine(p, recent[0], recent[len(recent)-1]))
		}
	}()
	return func() {
		close(stopping)
		<-stopped
		s := p.Status()
		d.show("", "")
		took := s.Elapsed.Round(100 * time.Millisecond)
		d.Note(fmt.Sprintf("%s %d done in %s, %d errors", number, s.Done, took, s.Failed))
	}
}

func statusLine(p *trial.Progress, before, s trial.Status) string {
	done := fmt.Sprintf("%d done", s.Done)
	if s.Done == 0 && s.Warmups > 0 {
		done = "warming up"
	} else if total := p.Cell.Load.Requests; total > 0 {
		done = fmt.Sprintf("%d/%d done", s.Done, total)
	}
	parts := []string{done, fmt.Sprintf("%d errors", s.Failed), fmt.Sprintf("%d in flight", s.InFlight)}
	if s.Tokens > 0 {
		rate := float64(s.Tokens-before.Tokens) / (s.Elapsed - before.Elapsed).Seconds()
		parts = append(parts, fmt.Sprintf("%.0f tok/s", max(0, rate)))
	}
	if s.TTFT > 0 {
		parts = append(parts, "TTFT "+term.Number(s.TTFT.Seconds()*1e3)+" ms")
	} else if s.E2E > 0 {
		parts = append(parts, "E2E "+term.Number(s.E2E.Seconds()*1e3)+" ms")
	}
	if s.Left > 0 {
		parts = append(parts, (s.Left+time.Second/2).Round(time.Second).String()+" left")
	}
	return strings.Join(parts, ", ")
}
