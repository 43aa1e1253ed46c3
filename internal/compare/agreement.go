package compare

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/store"
)

// An Agreement says how often saved replies to the same row are the same. It is shown, and never gated.
type Agreement struct {
	Rows  int     `json:"rows"`
	Same  int     `json:"same"`
	Share float64 `json:"share"`
	// Self holds the base against itself, in a second repeat or its run before. It is absent where it has neither.
	Self *Agreement `json:"base_with_itself,omitempty"`
	// Differences are the first few, in the order that the rows were sent.
	Differences []Difference `json:"differences,omitempty"`
}

// A Difference has two replies to one row, from a little before the place where they part.
type Difference struct {
	Row    int    `json:"row,omitempty"`
	Index  int    `json:"index"`
	Prompt string `json:"prompt"`
	Base   string `json:"base"`
	New    string `json:"new"`

	key rowKey
}

const shownDifferences = 3

func (a *Agreement) add(same bool) {
	a.Rows++
	if same {
		a.Same++
	}
	a.Share = float64(a.Same) / float64(a.Rows)
}

// eachReply gives the successful replies that have no reference. It reports false if none were saved whole.
func (m measurement) eachReply(each func(rowKey, *record.ReplyLine)) bool {
	return nil == store.ReadLog(m.file(store.RepliesFile), func(line *record.ReplyLine) {
		if line.Error == "" && line.Grader == "" {
			each(keyOf(line.Place, line.RowID), line)
		}
	})
}

func (c *Cell) noteAgreement(base []measurement, is measurement) {
	if is.class != "" {
		return // The whole mix has it.
	}
	// Each row has the digests of the base's first two replies.
	digests := map[rowKey][]uint64{}
	was := last(base)
	for i := len(base) - 1; i >= max(0, len(base)-2); i-- {
		saved := base[i].eachReply(func(key rowKey, line *record.ReplyLine) {
			isNew := digests[key] == nil && i == len(base)-1 && len(digests) < mostRows
			if isNew || len(digests[key]) == 1 {
				digests[key] = append(digests[key], xxhash.Sum64String(comparedText(line)))
			}
		})
		if !saved && i == len(base)-1 {
			return
		}
	}
	a := agree(digests, is)
	if a == nil {
		return
	}
	a.quoteBase(was)
	c.Agreement = a
	if salted(was) && (was.Salt != is.Salt || was.ID != is.ID) {
		c.note(Pass, "each side's prompts had a salt of their own, so their replies need not agree: "+
			"run both with --salt-text=false")
	}
}

func salted(m measurement) bool {
	return m.Salt != plan.SaltOff && m.Params.Text("salt_text") != "false"
}

// agree holds the new side's first reply to each row against the base's. It returns nil if they share no row.
func agree(digests map[rowKey][]uint64, is measurement) *Agreement {
	var a, self Agreement
	is.eachReply(func(key rowKey, line *record.ReplyLine) {
		base := digests[key]
		if base == nil {
			return
		}
		delete(digests, key)
		if len(base) > 1 {
			self.add(base[0] == base[1])
		}
		text := comparedText(line)
		same := base[0] == xxhash.Sum64String(text)
		a.add(same)
		if same {
			return
		}
		prompt := grade.Excerpt(line.Prompt, 160)
		a.Differences = append(a.Differences,
			Difference{Row: line.Row, Index: line.Index, Prompt: prompt, New: text, key: key})
		slices.SortStableFunc(a.Differences, func(x, y Difference) int { return cmp.Compare(x.Index, y.Index) })
		a.Differences = a.Differences[:min(len(a.Differences), shownDifferences)]
	})
	if a.Rows == 0 {
		return nil
	}
	if self.Rows > 0 {
		a.Self = &self
	}
	return &a
}

// quoteBase gives each difference the base's reply, and cuts both down to where they part.
func (a *Agreement) quoteBase(was measurement) {
	if a.Differences == nil {
		return
	}
	quoted := map[rowKey]bool{}
	was.eachReply(func(key rowKey, line *record.ReplyLine) {
		i := slices.IndexFunc(a.Differences, func(d Difference) bool { return d.key == key })
		if i < 0 || quoted[key] {
			return
		}
		quoted[key] = true
		d := &a.Differences[i]
		base := comparedText(line)
		var shared int
		for shared < min(len(base), len(d.New)) && base[shared] == d.New[shared] {
			shared++
		}
		d.Base, d.New = around(base, shared), around(d.New, shared)
	})
}

// around returns the part of a text that is near a place.
func around(text string, at int) string {
	const before, after = 40, 80
	from, to := max(0, at-before), min(len(text), at+after)
	for from > 0 && from < len(text) && !utf8.RuneStart(text[from]) {
		from--
	}
	part := strings.ToValidUTF8(text[from:to], "")
	if from > 0 {
		part = "…" + part
	}
	if to < len(text) {
		part += "…"
	}
	return part
}

// comparedText is a reply's text and its calls, whose spacing and order of keys do not count.
// The reasoning counts only where there is nothing else.
func comparedText(line *record.ReplyLine) string {
	text := line.Text
	for _, call := range line.ToolCalls {
		arguments := []byte(call.Arguments)
		var value any
		if json.Unmarshal(arguments, &value) == nil {
			arguments, _ = json.Marshal(value) // It has just been JSON.
		}
		text += " " + call.Name + "(" + string(arguments) + ")"
	}
	return cmp.Or(strings.TrimSpace(text), line.Reasoning)
}
