// Package term writes for people at a terminal, and plainly for anything else.
package term

import (
	"io"
	"os"
	"strings"
	"unicode"

	xterm "golang.org/x/term"

	"github.com/inferbench/inferbench/internal/secret"
)

// A Screen is an output stream, and what it can show.
type Screen struct {
	io.Writer
	Live   bool // a line can be redrawn
	Colour bool
	fd     int
}

// Open finds out what w can show. It honours NO_COLOR.
func Open(w io.Writer) Screen {
	s := Screen{Writer: w}
	if file, ok := w.(*os.File); ok {
		s.fd = int(file.Fd())
		s.Live = xterm.IsTerminal(s.fd) && os.Getenv("TERM") != "dumb"
		s.Colour = s.Live && os.Getenv("NO_COLOR") == ""
	}
	return s
}

// Width returns the terminal's columns, or 0 where lines may be any length.
func (s Screen) Width() int {
	if !s.Live {
		return 0
	}
	width, _, _ := xterm.GetSize(s.fd) // 0 on failure
	return width
}

// A Style is an ANSI attribute.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint styles text, if the screen has colour.
func (s Screen) Paint(style Style, text string) string {
	if !s.Colour || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Public returns a server's or a user's text as a log may have it: without escape codes and without secrets.
func Public(text string) string { return Clean(secret.Mask("", text)) }

// Clean keeps a server's or a user's text from steering the terminal.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}
