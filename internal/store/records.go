package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// A killed run loses at most the lines of the last flushAfter.
const (
	flushAfter = 100 * time.Millisecond
	flushBytes = 64 << 10
)

// A Log appends JSON lines to a file, whole lines at a time.
type Log struct {
	mu      sync.Mutex
	file    *os.File
	pending bytes.Buffer
	encoder *json.Encoder
	timer   *time.Timer
	err     error
}

// CreateLog starts a file afresh.
func CreateLog(path string) (*Log, error) { return newLog(path, os.Create) }

// OpenLog starts a file, or goes on at its end.
func OpenLog(path string) (*Log, error) { return newLog(path, OpenToAppend) }

func newLog(path string, open func(string) (*os.File, error)) (*Log, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	l := &Log{file: file}
	l.encoder = json.NewEncoder(&l.pending)
	l.timer = time.AfterFunc(flushAfter, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flush()
	})
	return l, nil
}

// OpenToAppend opens a file for writing at its end, and creates it if need be.
func OpenToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

// Append adds a line. It returns the first error of any write so far.
func (l *Log) Append(v any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() == 0 {
		l.timer.Reset(flushAfter)
	}
	if r, isRecord := v.(*record.Record); isRecord {
		l.pending.Write(append(r.AppendJSON(l.pending.AvailableBuffer()), '\n'))
	} else if err := l.encoder.Encode(v); err != nil {
		return err
	}
	if l.pending.Len() >= flushBytes {
		l.flush()
	}
	return l.err
}

func (l *Log) flush() {
	if l.err == nil && l.pending.Len() > 0 {
		_, l.err = l.file.Write(l.pending.Bytes())
	}
	l.pending.Reset()
}

// Close writes what is pending through to the disk.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	l.flush()
	return errors.Join(l.err, l.file.Sync(), l.file.Close())
}

// ReadRecords calls each for every record of a cell's folder.
func ReadRecords(cellDir string, each func(*record.Record)) error {
	return ReadLog(filepath.Join(cellDir, RecordsFile), each)
}

// ReadLog calls each for every line of a log. A last line that a crash cut short is left out.
func ReadLog[T any](name string, each func(*T)) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return readLines(file, each)
}

func readLines[T any](file *os.File, each func(*T)) error {
	lines := bufio.NewReaderSize(file, flushBytes)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		v := new(T)
		if err == nil {
			err = json.Unmarshal(line, v)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file.Name(), number, err)
		}
		each(v)
	}
}
