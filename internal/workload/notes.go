package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// A Note tells the user of something in their file that is not sent as it stands.
type Note struct {
	Code, Message, Fix string
	// Suspect says that the requests may not be the user's traffic.
	Suspect bool
}

// mostNamed bounds the names in a note.
const mostNamed = 20

// omissions gathers what the rows that are sent hold, and their requests do not.
type omissions struct {
	unused   []string
	models   []string // those that are not sent
	noLength int      // logged requests that say nothing of their reply's length
	// Of the rows, filledLimits are made to reach a generous limit, and lackText hold less than was served.
	rows, filledLimits, lackText int
	// tooLong counts the sessions that do not fit the context, of all that were tried.
	tooLong, tried int
	failed, blank  int // a trace's rows that had no reply, and no prompt
	empty, short   int // a dataset's rows that have no prompt, and too few turns or documents
	// outOfBounds counts the rows of ShareGPT's that its default bounds turned away.
	outOfBounds int
	where       rowFilter
}

// fits reports whether a session that needs so long a context is to be sent, and counts it.
func (o *omissions) fits(context int, spec *Spec) bool {
	o.tried++
	if spec.ContextTokens > 0 && context > spec.ContextTokens {
		o.tooLong++
		return false
	}
	return true
}

// add takes a row, and the model that is sent for it, if any.
func (o *omissions) add(s script, model string) {
	o.addUnused(s.Unused)
	if s.Model != "" && model == "" {
		o.models = appendNew(o.models, s.Model)
	}
	if s.DefaultLength {
		o.noLength++
	}
	if s.FilledLimit {
		o.filledLimits++
	}
	if s.LacksText {
		o.lackText++
	}
	o.rows++
}

func (o *omissions) addUnused(names []string) {
	for _, name := range names {
		o.unused = appendNew(o.unused, name)
	}
}

func appendNew(names []string, name string) []string {
	if len(names) > mostNamed || slices.Contains(names, name) {
		return names
	}
	return append(names, strings.Clone(name))
}

// model returns a row's model if that is to be sent, and otherwise nothing. A log that is replayed against a server
// of the user's is sent as it is.
func (s *Spec) model(named string) string {
	if s.Trace != "" && !s.Managed && !s.ModelGiven {
		return named
	}
	return s.listedModel(named)
}

// listedModel is model for a column that may only say who wrote the reply, as in many datasets.
func (s *Spec) listedModel(named string) string {
	if s.ModelGiven || !slices.Contains(s.Models, named) {
		return ""
	}
	return named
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
			note.Message = fmt.Sprintf("rows name other models, and went to %s as --model says: ", model)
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
	if w.trace != nil {
		notes = append(notes, w.trace.doubts...)
	}
	return slices.Concat(notes, o.unlikeTheLog(), o.leftOut(&w.spec), w.unusedSettings())
}

// unusedSettings returns the notes on keys of the plan that turned out to have nothing in the file to act on.
func (w *Workload) unusedSettings() []Note {
	notes := w.unusedFormatSettings()
	spec := &w.spec
	absent := w.omitted.where.neverMet(spec.Where)
	if len(absent) > 0 {
		notes = append(notes, Note{
			Code:    "setting_unused",
			Message: "--where left nothing out by these columns, which no row has: " + listed(absent),
			Fix:     "Check the names. Dots lead into a column, as in body.model.",
		})
	}
	if w.HasSessions() {
		return notes
	}
	if spec.ThinkTime != (plan.Pause{}) || spec.MaxThinkTime > 0 {
		notes = append(notes, Note{
			Code:    "setting_unused",
			Message: "each request stands alone, so there is no pause for --think-time or --max-think-time to set",
			Fix:     "Pass --turns for a dataset of conversations, or pace single requests with --rate.",
		})
	}
	if w.Untimed() && spec.Speed != 1 {
		notes = append(notes, Note{
			Code:    "setting_unused",
			Message: "the trace has no times, so --speed changed nothing",
			Fix:     "Name the column of times timestamp, or give the file as --dataset and set --rate.",
		})
	}
	return notes
}

// unusedFormatSettings is unusedSettings for the keys that say how a file is to be read.
func (w *Workload) unusedFormatSettings() []Note {
	var notes []Note
	unused := func(why, flags string) {
		notes = append(notes, Note{
			Code:    "setting_unused",
			Message: why + ", so " + flags + " changed nothing",
			Fix:     "Check the flag against the file, or leave it out.",
		})
	}
	spec, t := &w.spec, w.trace
	if spec.TimeUnit != "" && (t == nil || t.unit == 0) {
		unused("no column of times was read as numbers", "--time-unit")
	}
	if spec.BlockSize > 0 && (t == nil || !t.hasBlocks) {
		unused("no prompt is made from hash_ids", "--block-size")
	}
	fixedColumns := t != nil && (t.format == &wekaFormat || t.format == &mlperfFormat)
	if fixedColumns && spec.PromptColumn+spec.OutputColumn+spec.LengthColumn != "" {
		unused("the format "+t.format.name+" has columns of its own",
			"--prompt-column, --output-column or --length-column")
	}
	return notes
}

// unlikeTheLog returns the notes on requests that will be much more or less work than they were.
func (o *omissions) unlikeTheLog() []Note {
	var notes []Note
	if o.filledLimits > 0 {
		notes = append(notes, Note{
			Code: "limit_as_length",
			Message: fmt.Sprintf("%d of the logged requests give only a limit, of %d tokens or more, "+
				"and the server is asked to generate all of it", o.filledLimits, generousLimit),
			Fix: "Pass --ignore-eos=false to let replies end by themselves, or name a --length-column.",
		})
	}
	if o.lackText > 0 {
		notes = append(notes, Note{
			Code:    "text_missing",
			Suspect: o.lackText*10 > o.rows,
			Message: fmt.Sprintf("%d of %d rows record a far longer prompt than they hold, "+
				"as where a log masks or cuts the text", o.lackText, o.rows),
			Fix: "Take the text's column out of the file, and prompts of the recorded lengths are made up.",
		})
	}
	return notes
}

func (o *omissions) leftOut(spec *Spec) []Note {
	var notes []Note
	if o.tooLong > 0 {
		notes = append(notes, Note{
			Code: "sessions_left_out",
			Message: fmt.Sprintf("%d of %d sessions need a context of over %d tokens, and were left out",
				o.tooLong, o.tried, spec.ContextTokens),
			Fix: "Serve a longer context and raise --context-tokens, to measure them too.",
		})
	}
	if o.failed+o.blank > 0 {
		notes = append(notes, Note{
			Code: "rows_left_out",
			Message: fmt.Sprintf("the file has %d rows with no reply and %d with no prompt, which were left out",
				o.failed, o.blank),
			Fix: "Give them a prompt and an output length, if they are meant to be sent.",
		})
	}
	if o.empty > 0 {
		notes = append(notes, Note{
			Code:    "rows_left_out",
			Message: fmt.Sprintf("an empty prompt left out %d of the rows that were drawn", o.empty),
			Fix:     "If their text is in another column, name it with --prompt-column.",
		})
	}
	if o.short > 0 {
		notes = append(notes, Note{
			Code:    "rows_left_out",
			Message: fmt.Sprintf("too few turns or documents left out %d of the rows that were drawn", o.short),
			Fix:     "Lower --turns or --batch-size, if they are meant to be sent. A row of ShareGPT's needs a reply.",
		})
	}
	if o.outOfBounds > 0 {
		notes = append(notes, Note{
			Code: "rows_left_out",
			Message: fmt.Sprintf("the default bounds on ShareGPT's lengths left out %d of the rows that were drawn, "+
				"and kept %d", o.outOfBounds, o.tried),
			Fix: "To send them, set --max-input-tokens, --max-total-tokens, --min-input-tokens or --min-output-tokens.",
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
