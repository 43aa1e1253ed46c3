package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// batchSize is how many replies are in memory while they are graded.
const batchSize = 128

// A gradingSender grades each repeat's replies once its load has ended, so that grading can delay no request.
type gradingSender struct {
	Sender
	runner *Runner
	cell   plan.Cell
	dir    string
}

func (r *Runner) grading(sender Sender, cell plan.Cell, cellDir string) Sender {
	return gradingSender{Sender: sender, runner: r, cell: cell, dir: r.Folder.Path(cellDir)}
}

func (s gradingSender) Send(ctx context.Context, repeat Repeat, sink Sink) (results.Outcome, error) {
	// A judge that is lost after this only fails to vote, and costs no load that has been sent.
	judges, err := s.runner.Judges.open(ctx, s.cell.Judges, s.cell.Dir)
	if err != nil && ctx.Err() != nil {
		return results.Outcome{Outcome: record.Outcome{Interrupted: true}}, nil
	}
	if err != nil {
		return results.Outcome{}, err
	}
	defer judges.close()
	replies := &replySink{Sink: sink, dir: s.dir}
	outcome, err := s.Sender.Send(ctx, repeat, replies)
	if replies.spool == nil {
		return outcome, err
	}
	defer replies.spool.Close()
	if err != nil {
		return outcome, err
	}
	if len(s.cell.Judges) > 0 {
		s.runner.Note("Asking the judges about the replies of " + s.cell.Name)
	}
	out := gradeWriter{gradesPath: filepath.Join(s.dir, store.GradesFile)}
	if s.cell.SaveReplies {
		out.repliesPath = filepath.Join(s.dir, store.RepliesFile)
	}
	err = out.gradeAll(ctx, judges, replies.spool.Read)
	// Judges that were cut off leave a cell that a resumed run must not keep.
	outcome.Interrupted = outcome.Interrupted || len(s.cell.Judges) > 0 && ctx.Err() != nil
	return outcome, err
}

// A replySink takes the replies out of a repeat's records, and spools them.
type replySink struct {
	Sink
	dir     string
	spool   *store.ReplySpool // nil until there is a reply
	records int
}

func (s *replySink) Record(r *record.Record) error {
	if r.Reply != nil {
		if err := s.keep(r); err != nil {
			return err
		}
		r.Reply = nil
	}
	s.records++
	return s.Sink.Record(r)
}

func (s *replySink) keep(r *record.Record) error {
	if s.spool == nil {
		var err error
		s.spool, err = store.NewReplySpool(s.dir)
		if err != nil {
			return err
		}
	}
	line := &record.ReplyLine{
		Place:   record.Place{Repeat: r.Repeat, Record: s.records, Index: r.Index, Turn: r.Turn, Class: r.MixClass},
		Reply:   *r.Reply,
		Finish:  r.Finish,
		AtLimit: r.AskedOutput > 0 && r.Output >= r.AskedOutput && !r.OutputEstimated,
		Error:   r.Error,
		Garbled: r.Garbled,
	}
	// The seed gives a request that has no row the same words in every repeat and run.
	line.RowID = cmp.Or(line.RowID, fmt.Sprint("#", r.Index))
	if r.Agent > 0 {
		line.RowID += fmt.Sprint("/", r.Agent)
	}
	return s.spool.Append(line)
}

// A gradeWriter appends to a cell's grades, and to its replies if it has a path for them.
// It creates each file with its first line.
type gradeWriter struct {
	gradesPath, repliesPath string
	grades, replies         *store.Log
	err                     error
}

// gradeAll grades the replies that read gives, writes them, and closes the files.
func (w *gradeWriter) gradeAll(
	ctx context.Context, judges *panel, read func(each func(*record.ReplyLine)) error,
) error {
	var schemas grade.Schemas
	var batch []*record.ReplyLine
	flush := func() {
		judges.Judge(ctx, judges.models, batch)
		for _, line := range batch {
			w.write(line)
		}
		batch = batch[:0]
	}
	err := read(func(line *record.ReplyLine) {
		if w.err != nil {
			return
		}
		schemas.Check(line)
		batch = append(batch, line)
		if len(batch) == batchSize {
			flush()
		}
	})
	flush()
	for _, log := range []*store.Log{w.grades, w.replies} {
		if log != nil {
			err = errors.Join(err, log.Close())
		}
	}
	return cmp.Or(w.err, err)
}

func (w *gradeWriter) write(line *record.ReplyLine) {
	if line.Grade != nil {
		w.append(&w.grades, w.gradesPath, record.GradeLine{Place: line.Place, Grade: *line.Grade})
	}
	if w.repliesPath != "" {
		w.append(&w.replies, w.repliesPath, line)
	}
}

func (w *gradeWriter) append(log **store.Log, path string, line any) {
	if w.err == nil && *log == nil {
		*log, w.err = store.OpenLog(path)
	}
	if w.err == nil {
		w.err = (*log).Append(line)
	}
}

// A Regrading grades saved replies again.
type Regrading struct {
	// Grader replaces each reply's own, unless it is empty.
	Grader string
	Panel  []plan.Judge
	Judges *Judges
}

// Check reads a cell's saved replies, and says why they cannot be graded so.
func (g Regrading) Check(cellDir string) error {
	path := filepath.Join(cellDir, store.RepliesFile)
	var number int
	var first error
	err := store.ReadLog(path, func(line *record.ReplyLine) {
		number++
		if err := g.prepare(line); err != nil && first == nil {
			first = fmt.Errorf("%s:%d: %w", path, number, err)
		}
	})
	return cmp.Or(err, first)
}

func (g Regrading) prepare(line *record.ReplyLine) error {
	if line.Grader == "" {
		return nil
	}
	line.Grader = cmp.Or(g.Grader, line.Grader)
	if line.Grader == grade.Judge && len(g.Panel) == 0 {
		return errors.New("the reply is for a judge: name one with --judge, or another grader with --grade")
	}
	var err error
	line.References, err = grade.References(line.Grader, line.References, nil)
	return err
}

// Cell replaces the grades in the folder of a cell that has been checked. After an error it has the old ones.
func (g Regrading) Cell(ctx context.Context, cellDir string) error {
	judges, err := g.Judges.open(ctx, g.Panel, "")
	if err != nil {
		return err
	}
	defer judges.close()
	const partial = ".partial"
	grades, replies := filepath.Join(cellDir, store.GradesFile), filepath.Join(cellDir, store.RepliesFile)
	removePartial := func() {
		_ = os.Remove(grades + partial) // Most often there is none.
		_ = os.Remove(replies + partial)
	}
	removePartial()
	defer removePartial()

	out := gradeWriter{gradesPath: grades + partial, repliesPath: replies + partial}
	err = out.gradeAll(ctx, judges, func(each func(*record.ReplyLine)) error {
		return store.ReadLog(replies, func(line *record.ReplyLine) {
			_ = g.prepare(line) // Check has returned its error.
			each(line)
		})
	})
	if err := cmp.Or(err, ctx.Err()); err != nil || out.grades == nil {
		return err
	}
	return errors.Join(os.Rename(grades+partial, grades), os.Rename(replies+partial, replies))
}
