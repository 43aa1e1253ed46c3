package live

import (
	"fmt"
	"time"

	"github.com/inferbench/inferbench/internal/term"
)

// plainEvery is how often new figures of one stage get a line.
const plainEvery = 10 * time.Second

// A plain is the output to a pipe or a file.
type plain struct {
	screen term.Screen
	said   map[string]said // by the machine
}

// A said is the last line about a machine.
type said struct {
	topic, line string
	at          time.Time
}

func newPlain(screen term.Screen) *plain { return &plain{screen: screen, said: map[string]said{}} }

func (p *plain) log(text string) { fmt.Fprintln(p.screen, text) }

func (p *plain) draw(s scene) {
	for _, stage := range s.stages {
		p.say(stage.host, stage.name, stage.String())
	}
	for _, l := range s.loads {
		if l.Host != "" {
			p.say(source(l.Status), title(l.Status), source(l.Status)+": "+title(l.Status)+": "+l.summary(p.screen))
		} else if l.Elapsed >= plainEvery { // The board has given its title.
			p.say("", title(l.Status), "  "+l.summary(p.screen))
		}
	}
}

// say writes a new topic at once, and news of the same topic only so often.
func (p *plain) say(machine, topic, line string) {
	last := p.said[machine]
	if topic == last.topic && (line == last.line || time.Since(last.at) < plainEvery*95/100) {
		return
	}
	p.said[machine] = said{topic, line, time.Now()}
	p.log(line)
}
