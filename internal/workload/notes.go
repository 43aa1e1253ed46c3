package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// A Note tells the user of something in their file that is not sent as it stands.
type Note struct{ Code, Message, Fix string }

// mostNamed bounds the names in a note.
const mostNamed = 20

// omissions gathers what the rows that are sent hold, and their requests do not.
type omissions struct {
	unused   []string
	models   []string // those that are not sent
	noLength int      // logged requests that say nothing of their reply's length
}

func (o *omissions) add(s script, spec *Spec) {
	for _, name := range s.Unused {
		o.unused = appendNew(o.unused, name)
	}
	if s.Model != "" && spec.model(s) == "" {
		o.models = appendNew(o.models, s.Model)
	}
	if s.DefaultLength {
		o.noLength++
	}
}

func appendNew(names []string, name string) []string {
	if len(names) > mostNamed || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// model returns the row's model if that is to be sent, and otherwise nothing.
// In many datasets the column only says who wrote the reply, so one that the server does not list is not sent.
func (s *Spec) model(row script) string {
	if s.ModelGiven || !slices.Contains(s.Models, row.Model) {
		return ""
	}
	return row.Model
}

// Notes returns what the user should know of the workload, for a cell whose requests otherwise name that model.
func (w *Workload) Notes(model string) []Note {
	var notes []Note
	o := w.omitted
	if o.unused != nil {
		notes = append(notes, Note{
			Code:    "unused_columns",
			Message: "the rows also hold these, which were not sent: " + listed(o.unused),
			Fix: "If one belongs in the request, use --prompt, --prompt-column, --output-column or --length-column, " +
				"or an --api that takes it.",
		})
	}
	others := slices.DeleteFunc(slices.Clone(o.models), func(name string) bool { return name == model })
	if len(others) > 0 {
		note := Note{
			Code:    "row_model",
			Message: fmt.Sprintf("rows name models that the server does not list, and went to %s: ", model),
			Fix:     "Serve them under those names, if they are meant to be measured.",
		}
		if w.spec.ModelGiven {
			note.Message = fmt.Sprintf("--model sent to %s the rows that name others: ", model)
			note.Fix = "Leave --model out to send each row to its own."
		}
		note.Message += listed(others)
		notes = append(notes, note)
	}
	if o.noLength > 0 {
		notes = append(notes, Note{
			Code: "default_length",
			Message: fmt.Sprintf("%d of the logged requests give no output length, and were given %d tokens",
				o.noLength, plan.DefaultLength),
			Fix: "Set --output-tokens or --length-column.",
		})
	}
	return notes
}

func listed(names []string) string {
	shown := make([]string, min(len(names), mostNamed))
	for i := range shown {
		shown[i] = fmt.Sprintf("%.60q", names[i])
	}
	if len(names) > mostNamed {
		shown = append(shown, "and more")
	}
	return strings.Join(shown, ", ")
}
