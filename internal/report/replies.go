package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
)

// A SampleReply is a saved reply, cut down to be shown. All of it is a user's or a server's text.
type SampleReply struct {
	// Title names the request, and Fault says what is wrong with the reply, if anything is.
	Title     string `json:"title"`
	Fault     string `json:"fault,omitempty"`
	Prompt    string `json:"prompt,omitempty"`
	Reference string `json:"reference,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Text      string `json:"text"`
}

// longestSample is how many bytes of each text are shown.
const longestSample = 600

// SampleReplies returns that many of the saved replies in a cell's folder, those with a fault first, each row once.
func SampleReplies(cellDir string, count int) ([]SampleReply, error) {
	if !store.Has(cellDir, store.RepliesFile) {
		return nil, nil
	}
	var faulty, sound []*record.ReplyLine
	err := store.ReadLog(filepath.Join(cellDir, store.RepliesFile), func(line *record.ReplyLine) {
		kept := &sound
		if faultOf(line) != "" {
			kept = &faulty
		}
		sameRow := func(other *record.ReplyLine) bool { return other.RowID == line.RowID && other.Turn == line.Turn }
		if len(*kept) < count && !slices.ContainsFunc(*kept, sameRow) {
			*kept = append(*kept, line)
		}
	})
	var samples []SampleReply
	for _, line := range slices.Concat(faulty, sound)[:min(count, len(faulty)+len(sound))] {
		samples = append(samples, sampleOf(line))
	}
	return samples, err
}

func faultOf(line *record.ReplyLine) string {
	g := cmp.Or(line.Grade, &record.Grade{})
	switch {
	case line.Error == record.Cancelled:
		return ""
	case line.Error != "":
		return "failed: " + line.Error
	case line.Garbled == record.Repeated:
		return "one piece repeated"
	case line.Garbled != "":
		return "not valid text"
	case g.Problem != "":
		return line.Cause
	case g.Correct != nil && !*g.Correct && g.Votes != nil:
		return "wrong, model-labelled"
	case g.Correct != nil && !*g.Correct && g.Cut:
		return "wrong, and cut by its limit"
	case g.Correct != nil && !*g.Correct:
		return "wrong"
	case g.WordErrors > 0:
		return counted(g.WordErrors, "error", "errors") + " in " + counted(g.Words, "word", "words")
	case g.Cut && g.Correct == nil:
		return "cut by its limit"
	}
	return ""
}

func sampleOf(line *record.ReplyLine) SampleReply {
	text := line.Text
	for _, call := range line.ToolCalls {
		text += "\n" + call.Name + "(" + call.Arguments + ")"
	}
	short := func(text string) string { return grade.Excerpt(strings.TrimSpace(text), longestSample) }
	return SampleReply{
		Title:     strings.TrimSpace(line.Class + " " + requestName(line.Row, line.Index)),
		Fault:     faultOf(line),
		Prompt:    short(line.Prompt),
		Reference: short(strings.Join(line.References, " | ")),
		Reasoning: short(line.Reasoning),
		Text:      short(text),
	}
}

func requestName(row, index int) string {
	if row > 0 {
		return fmt.Sprint("row ", row)
	}
	return fmt.Sprint("request ", index)
}

// quoted keeps a reply on one line, and within marks that it cannot end.
func quoted(text string) string { return fmt.Sprintf("%q", grade.Excerpt(text, 160)) }

// replyLines has a few replies of each cell, for a page of text. The cells' folders must include their run's.
func replyLines(cells []results.Cell) []string {
	const perCell, most = 3, 12
	var faulty, sound []string
	for i := 0; i < len(cells) && len(faulty) < most; i++ {
		samples, _ := SampleReplies(cells[i].Dir, perCell) // What was read before any damage is still worth showing.
		for _, s := range samples {
			line := fmt.Sprintf("%s, %s", cells[i].Name, s.Title)
			if s.Fault == "" {
				sound = append(sound, line+": "+quoted(s.Text))
				continue
			}
			line += ", " + strings.Join(strings.Fields(grade.Excerpt(s.Fault, 160)), " ") + ": " + quoted(s.Text)
			if s.Reference != "" {
				line += ", and the answer is " + quoted(s.Reference)
			}
			faulty = append(faulty, line)
		}
	}
	return slices.Concat(faulty, sound)[:min(most, len(faulty)+len(sound))]
}

const repliesHeading = "Some of the saved replies, those with a fault first."

func (m *markdown) replies(cells []results.Cell) {
	if lines := replyLines(cells); len(lines) > 0 && m.Len() < proseBytes {
		m.WriteString("\n" + repliesHeading + "\n\n")
		m.lines(lines)
	}
}

// lines writes a block in which nothing is markup, not even an address.
func (m *markdown) lines(lines []string) { m.block("text", strings.Join(lines, "\n")) }

// Replies prints a few of the saved replies. The cells' folders must include their run's.
func Replies(s term.Screen, cells []results.Cell) {
	if lines := replyLines(cells); len(lines) > 0 {
		fmt.Fprintf(s, "\n%s\n%s\n", s.Paint(term.Dim, repliesHeading), term.Clean(strings.Join(lines, "\n")))
	}
}

// agreementLines says how often the sides' replies agree, and shows the first that do not.
func agreementLines(cells []*compare.Cell) []string {
	const cellsQuoted = 3
	var lines []string
	var quotedCells int
	for _, c := range cells {
		a := c.Agreement
		if a == nil {
			continue
		}
		self := "it takes a second repeat to hold the base against itself"
		if a.Self != nil {
			self = "the base agrees with itself on " + agreementText(a.Self)
		}
		lines = append(lines, fmt.Sprintf("%s: the replies agree on %s; %s", c.Name, agreementText(a), self))
		if a.Differences == nil || quotedCells == cellsQuoted {
			continue
		}
		quotedCells++
		for _, d := range a.Differences {
			lines = append(lines,
				"  "+requestName(d.Row, d.Index)+": "+quoted(d.Prompt),
				"    base: "+quoted(d.Base),
				"    new:  "+quoted(d.New))
		}
	}
	return lines
}

func agreementText(a *compare.Agreement) string {
	return fmt.Sprintf("%d of %d rows (%s%%)", a.Same, a.Rows, percentText(a.Share))
}
