package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/record"
)

// The files of a cell whose replies were checked, or saved.
const (
	GradesFile  = "grades.jsonl"
	RepliesFile = "replies.jsonl"
)

// Has reports whether a cell's folder holds that file.
func Has(cellDir, name string) bool {
	info, err := os.Stat(filepath.Join(cellDir, name))
	return err == nil && info.Mode().IsRegular()
}

// A GradeReader gives the records of a cell their grades. Both files are in the same order.
type GradeReader struct {
	file    *os.File // nil if the cell has no grades
	decoder *json.Decoder
	next    *record.GradeLine
	at      record.Place // of the next record
}

// OpenGrades returns a reader that must be closed. It gives no grade if the cell has none.
func OpenGrades(cellDir string) (*GradeReader, error) {
	file, err := os.Open(filepath.Join(cellDir, GradesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return &GradeReader{}, nil
	}
	if err != nil {
		return nil, err
	}
	g := &GradeReader{file: file, decoder: json.NewDecoder(bufio.NewReader(file))}
	if err := g.advance(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *GradeReader) advance() error {
	g.next = new(record.GradeLine)
	err := g.decoder.Decode(g.next)
	if err == nil {
		return nil
	}
	g.next = nil
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s is cut off or damaged: %w", g.file.Name(), err)
}

// Attach takes every record in turn, and sets the grade of those that have one.
func (g *GradeReader) Attach(r *record.Record) error {
	if r.Repeat != g.at.Repeat {
		g.at = record.Place{Repeat: r.Repeat}
	}
	place := record.Place{Repeat: r.Repeat, Record: g.at.Record, Index: r.Index, Turn: r.Turn, Class: r.MixClass}
	g.at.Record++
	if g.next == nil || g.next.Place != place {
		return nil
	}
	r.Grade = &g.next.Grade
	return g.advance()
}

// End reports a grade that no record has taken.
func (g *GradeReader) End() error {
	if g.next == nil {
		return nil
	}
	return fmt.Errorf("%s has a grade for a request that %s lacks", g.file.Name(), RecordsFile)
}

// Close releases the file.
func (g *GradeReader) Close() {
	if g.file != nil {
		g.file.Close()
	}
}

// A ReplySpool holds replies until the load has ended. It is on the disk, so that memory does not grow with the run,
// and has no name, so that not even a kill leaves private text behind.
type ReplySpool struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *json.Encoder
}

// NewReplySpool returns a spool in that folder, which must be closed.
func NewReplySpool(dir string) (*ReplySpool, error) {
	file, err := os.CreateTemp(dir, ".replies-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows refuses this, so Close tries again.
	s := &ReplySpool{file: file, buffer: bufio.NewWriterSize(file, flushBytes)}
	s.encoder = json.NewEncoder(s.buffer)
	return s, nil
}

// Append adds a reply.
func (s *ReplySpool) Append(line *record.ReplyLine) error { return s.encoder.Encode(line) }

// Read calls each for every reply, in their order. None can be added afterwards.
func (s *ReplySpool) Read(each func(*record.ReplyLine)) error {
	if err := s.buffer.Flush(); err != nil {
		return err
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return readLines(s.file, each)
}

// Close gives the spool's room back.
func (s *ReplySpool) Close() {
	s.file.Close()
	_ = os.Remove(s.file.Name())
}
