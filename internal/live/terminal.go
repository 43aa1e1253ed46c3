package live

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/inferbench/inferbench/internal/term"
)

// framesPerSecond is low because drawing takes its time from the load.
const framesPerSecond = 4

// A terminal draws the scene below the log. Its program runs only while there is something to draw,
// so that a question or the results have the terminal to themselves.
type terminal struct {
	screen  term.Screen
	program *tea.Program
	ended   chan struct{}
	written bool // a line lies above the cursor
}

func (t *terminal) running() bool {
	if t.program == nil {
		return false
	}
	select {
	case <-t.ended:
		return false
	default:
		return true
	}
}

func (t *terminal) log(text string) {
	if t.running() {
		t.program.Println(text)
	} else {
		fmt.Fprintln(t.screen, text)
		t.written = true
	}
}

func (t *terminal) draw(s scene) {
	if t.program == nil && s.empty() {
		return
	}
	if t.program == nil {
		t.start()
	}
	t.program.Send(s)
	if s.empty() {
		<-t.ended
		t.program = nil
		fmt.Fprint(t.screen, "\r"+ansi.EraseScreenBelow) // The terminal may have echoed a ^C there.
	}
}

// start leaves the keyboard and the signals alone, so that Ctrl-C stops the run as it does without a terminal.
func (t *terminal) start() {
	if !t.written {
		t.log("") // tmux copies its screen into the scrollback whenever that is erased from its first line.
	}
	program := tea.NewProgram(model{screen: t.screen},
		tea.WithOutput(t.screen.Writer), tea.WithInput(nil), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = program.Run() // A terminal that has gone must not end the run.
	}()
	t.program, t.ended = program, ended
}

// A model is what bubbletea draws. It ends with an empty scene.
type model struct {
	screen        term.Screen
	width, height int
	scene         scene
}

func (m model) Init() tea.Cmd { return nil }

func (m model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case scene:
		m.scene = message
		if message.empty() {
			return m, tea.Quit
		}
	}
	return m, nil
}

// View leaves the cursor showing, since a killed process could not bring it back. It waits on an empty first line:
// bubbletea loses its place if a frame shrinks from under it.
func (m model) View() tea.View {
	lines := panel{m.screen, m.width}.lines(m.scene, m.height-1)
	view := tea.NewView(strings.Join(append([]string{""}, lines...), "\n"))
	view.DisableBracketedPasteMode = true
	view.Cursor = &tea.Cursor{Shape: tea.CursorUnderline}
	return view
}
