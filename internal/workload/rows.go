package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/plan"
)

const (
	// timedRows is how many rows are drawn for a cell with a duration and no number of requests. It reuses them
	// until the time is up.
	timedRows = 2000
	// spareRows are for the warm-up, if the dataset has them.
	spareRows = 64
)

// rows are the scripts drawn from a dataset, in the order that they are sent.
type rows struct {
	w        *Workload
	scripts  []storedScript
	measured int   // how many the measured requests use; the rest are spare
	reusable []int // of each of those, the leading tokens that an earlier one has too
}

type storedScript struct {
	blob
	turns int
}

// get returns the turns of a request's row, and how many times the rows have been gone through before it.
func (r *rows) get(index int, warmup bool) (items []Item, lap int, err error) {
	row, lap := index%r.measured, index/r.measured
	if warmup {
		// The warm-up takes rows from the end: the spare ones, or the measured ones if there are none.
		available := cmp.Or(len(r.scripts)-r.measured, r.measured)
		row, lap = len(r.scripts)-1-index%available, index/available
	}
	s, err := r.load(r.scripts[row].blob)
	if err != nil {
		return nil, 0, err
	}
	items = r.w.itemsOf(s)
	if !warmup && r.reusable != nil {
		items[0].Reusable = r.reusable[row]
	}
	return items, lap, nil
}

// itemsOf returns the requests of a script that was admitted, each with only its own messages, and no salt.
func (w *Workload) itemsOf(s script) []Item {
	// How a template writes tools is not known here, so their tokens are only estimated.
	exact := w.vocabulary.counter != nil && s.Fields["tools"] == nil
	items := make([]Item, len(s.Turns))
	for i, t := range s.Turns {
		items[i] = Item{
			Request: api.Request{Messages: t.Messages, MaxTokens: t.Output, Model: w.spec.model(s.Model),
				Fields: s.Fields},
			Tokens:   t.Tokens,
			Counted:  exact,
			Pause:    t.Pause,
			Question: s.Question,
		}
	}
	items[0].Batch, items[0].batchTokens = s.Documents, s.DocumentTokens
	return items
}

// survey goes through the measured rows in their order, for their ideal reuse and for what they leave unsent.
func (r *rows) survey(ctx context.Context) error {
	index := reuseIndex{vocabulary: r.w.vocabulary}
	defer index.close()
	for _, b := range r.scripts[:r.measured] {
		if err := ctx.Err(); err != nil {
			return err
		}
		s, err := r.load(b.blob)
		if err != nil {
			return err
		}
		first := r.w.itemsOf(s)[0]
		reusable, err := index.add(first.Request)
		if err != nil {
			return err
		}
		inBatch, err := r.w.reusableInBatch(first, &index)
		if err != nil {
			return err
		}
		r.reusable = append(r.reusable, min(reusable, first.Tokens)+inBatch)
		r.w.omitted.add(s, first.Model)
	}
	return nil
}

func (r *rows) store(s script) (blob, error) {
	data, err := json.Marshal(s)
	if err != nil {
		return blob{}, err
	}
	return r.w.spool.put(data)
}

func (r *rows) load(b blob) (script, error) {
	data, err := r.w.spool.get(b)
	if err != nil {
		return script{}, err
	}
	var s script
	err = json.Unmarshal(data, &s)
	return s, err
}

// lengthFilter holds the bounds, in tokens, on a turn of a row that is used.
type lengthFilter struct{ minInput, maxInput, minOutput, maxTotal int }

// defaultFilter returns the bounds that hold where the plan sets none. Only single turns of ShareGPT have any.
func defaultFilter(s script, spec *Spec) lengthFilter {
	if !s.ShareGPT || spec.Turns.Several() {
		return lengthFilter{maxInput: math.MaxInt, maxTotal: math.MaxInt}
	}
	filter := lengthFilter{minInput: 4, maxInput: 1024, maxTotal: 2048}
	if spec.Generates && spec.OutputTokens.IsZero() { // The row's own reply sets the length.
		filter.minOutput = 4
	}
	return filter
}

// admit counts a script's tokens, and keeps it if every turn passes the filters.
func (r *rows) admit(s script) error {
	if s.Blank {
		r.w.omitted.empty++
		return nil
	}
	if s.Turns == nil {
		r.w.omitted.short++
		return nil
	}
	filter := defaultFilter(s, &r.w.spec)
	context := 0
	for i := range s.Turns {
		passes, err := r.admitTurn(&s.Turns[i], s.countedText(i), filter)
		if !passes {
			return err
		}
		context += s.Turns[i].Tokens + s.Turns[i].Output
	}
	if !r.w.omitted.fits(r.w.spec.PrefixTokens+context, &r.w.spec) {
		return nil
	}
	if err := s.countDocuments(r.w.vocabulary); err != nil {
		return err
	}
	b, err := r.store(s)
	if err != nil {
		return err
	}
	r.scripts = append(r.scripts, storedScript{b, len(s.Turns)})
	return nil
}

// admitTurn sets a turn's lengths, and reports whether they pass the plan's filters, or else the default ones.
func (r *rows) admitTurn(t *turn, text string, defaults lengthFilter) (bool, error) {
	spec := &r.w.spec
	var err error
	t.Tokens, err = r.w.vocabulary.count(text)
	if err != nil {
		return false, err
	}
	minInput := cmp.Or(spec.MinInputTokens, defaults.minInput)
	maxInput := cmp.Or(spec.MaxInputTokens, defaults.maxInput)
	switch {
	case t.Tokens < minInput:
		return r.turnAway(spec.MinInputTokens), nil
	case t.Tokens > maxInput:
		return r.turnAway(spec.MaxInputTokens), nil
	}
	t.Output, err = r.outputTokens(t, defaults)
	if err != nil {
		return false, err
	}
	t.Reply = "" // Only its length was wanted.
	minOutput := cmp.Or(spec.MinOutputTokens, defaults.minOutput)
	maxTotal := cmp.Or(spec.MaxTotalTokens, defaults.maxTotal)
	switch {
	case t.Output < minOutput:
		return r.turnAway(spec.MinOutputTokens), nil
	case t.Tokens+t.Output > maxTotal:
		return r.turnAway(spec.MaxTotalTokens), nil
	}
	return true, nil
}

// turnAway returns false, for a row that is beyond a bound. Where the plan did not set that bound, the user may not
// know of it, so the row is counted for a note.
func (r *rows) turnAway(planned int) bool {
	if planned == 0 {
		r.w.omitted.outOfBounds++
	}
	return false
}

// outputTokens returns the length of a turn's reply, as the filters are to see it.
func (r *rows) outputTokens(t *turn, defaults lengthFilter) (int, error) {
	spec := &r.w.spec
	switch {
	case !spec.Generates:
		return 0, nil
	case !spec.OutputTokens.IsZero():
		return spec.OutputTokens.Longest(), nil
	case t.Output != 0:
		return t.Output, nil
	case spec.Graded():
		return plan.GradedLength, nil
	case t.Reply != "":
		return r.w.vocabulary.count(t.Reply)
	case defaults.minOutput > 0: // The row must have a reply, and has none.
		return 0, nil
	}
	return plan.DefaultLength, nil
}

func (w *Workload) openPrompt() error {
	w.rows = &rows{w: w, measured: 1}
	return w.rows.admit(script{Turns: userTurn(w.spec.Prompt, "")})
}

// ErrNoRows says that a dataset's filters leave nothing of it.
var ErrNoRows = errors.New("no usable row")

// Rows returns how many different rows of its dataset the measured requests use.
func (w *Workload) Rows() int { return w.rows.measured }

// openDataset draws the rows for that many items, or for a cell that time ends.
func (w *Workload) openDataset(ctx context.Context, paths []string, items int) error {
	r := &rows{w: w}
	want := cmp.Or(items, timedRows)
	var err error
	if w.spec.SampleSpace > 0 {
		err = r.drawFromStart(ctx, paths)
	} else {
		err = r.draw(ctx, paths, want+spareRows)
	}
	if err != nil {
		return err
	}
	sizes := r.sizes(want)
	if sizes != nil && items > 0 {
		items, _ = sessionsFor(w.spec.Requests, len(sizes), func(i int) int { return sizes[i%len(sizes)] })
		want = items
	}
	if err := w.spec.checkRowCount(len(r.scripts), items); err != nil {
		return err
	}
	r.measured = min(want, len(r.scripts))
	if sizes != nil {
		w.setSizes(sizes[:r.measured])
	}
	w.rows = r
	return r.survey(ctx)
}

// sizes returns the turns of the first rows, or nil if all have the number that the plan gives.
func (r *rows) sizes(count int) []int {
	var sizes []int
	fixed := true
	for _, s := range r.scripts[:min(count, len(r.scripts))] {
		sizes = append(sizes, s.turns)
		fixed = fixed && s.turns == r.w.spec.Turns.Max
	}
	if fixed {
		return nil
	}
	return sizes
}

func (s Spec) checkRowCount(found, needed int) error {
	switch {
	case found == 0:
		return fmt.Errorf("%s has %w: none has a prompt that passes the filters, in enough turns", s.Dataset, ErrNoRows)
	case found >= needed || s.ReuseRows:
		return nil
	case found == s.SampleSpace:
		return fmt.Errorf("--sample-space is %d rows, and %d are needed", found, needed)
	}
	return fmt.Errorf("%s has %d usable rows, and %d are needed\n"+
		"Lower --requests, loosen the filters, or pass --reuse-rows", s.Dataset, found, needed)
}

// draw admits rows from all over the files, in a random order, until it has that many.
func (r *rows) draw(ctx context.Context, paths []string, count int) error {
	scan := func(offer offer[blob]) error {
		return r.scan(ctx, paths, func(found *row) error {
			return offer(func() (blob, error) {
				s, err := found.script()
				if err != nil {
					return blob{}, err
				}
				return r.store(s)
			})
		})
	}
	take := func(b blob) (bool, error) {
		s, err := r.load(b)
		if err != nil {
			return false, err
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
		err = r.admit(s)
		return len(r.scripts) == count, err
	}
	window := 2*count + 500 // The filters may turn many rows away.
	return sample(r.w.spec.Seed, window, scan, take)
}

var errEnough = errors.New("enough rows")

// drawFromStart admits the first usable rows, as many as the sample space holds, and shuffles them.
func (r *rows) drawFromStart(ctx context.Context, paths []string) error {
	err := r.scan(ctx, paths, func(found *row) error {
		s, err := found.script()
		if err != nil {
			return err
		}
		if err := r.admit(s); err != nil {
			return err
		}
		if len(r.scripts) == r.w.spec.SampleSpace {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	generator("sample", r.w.spec.Seed).Shuffle(len(r.scripts), func(i, j int) {
		r.scripts[i], r.scripts[j] = r.scripts[j], r.scripts[i]
	})
	return nil
}

// scan calls each for every row that matches the plan's where.
func (r *rows) scan(ctx context.Context, paths []string, each func(*row) error) error {
	for _, path := range paths {
		for row, err := range dataset.Rows(path) {
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			c := columnsOf(row.JSON)
			if !r.w.omitted.where.keeps(c, r.w.spec.Where) {
				continue
			}
			found, err := findRequest(&r.w.spec, c)
			if err == nil {
				found.line = row.Line
				err = each(found)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", row.Where(), err)
			}
		}
	}
	return nil
}
