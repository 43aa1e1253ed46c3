package shard

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/trial"
)

// A worker is one process on a shard's machine.
type worker struct {
	order
	dir      string
	released chan struct{} // closed by the word to go
	progress atomic.Pointer[trial.Progress]

	mu   sync.Mutex
	out  io.Writer
	done bool // The last message has been written.
}

// Work is a worker's whole life.
func Work(ctx context.Context, dir string, in io.Reader, out io.Writer) error {
	w := &worker{dir: dir, released: make(chan struct{}), out: out}
	decoder := json.NewDecoder(in)
	decoder.UseNumber()
	if err := decoder.Decode(&w.order); err != nil {
		return err
	}
	for name, value := range w.Env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	attended, orphan := context.WithCancel(ctx)
	defer orphan()
	ctx, stop := context.WithCancel(attended)
	defer stop()
	go w.listen(io.MultiReader(decoder.Buffered(), in), stop, orphan)
	go w.reportStatus(attended)

	lock, err := w.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = os.Remove(w.FinishedFlag)
	defer os.WriteFile(w.FinishedFlag, nil, 0o600) //nolint:errcheck // Without it the machine still has its deadline.

	if w.Task == hold {
		return w.hold(ctx) // Even an orphan must close what it has opened.
	}
	// An orphan does not wait for a write that nobody will read. Its load ends with its process.
	ended := make(chan error, 1)
	go func() { ended <- w.describeOrSend(ctx) }()
	select {
	case err := <-ended:
		return err
	case <-attended.Done():
		return errors.New("the operator has gone")
	}
}

// lock waits until the worker of a killed operator has stopped, so that no load is sent twice at once.
// A server is held while load is sent, so those tasks have separate locks.
func (w *worker) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return nil, err
	}
	name := "target.lock"
	if w.Task == send {
		name = "shard.lock"
	}
	lock := flock.New(filepath.Join(w.dir, name))
	ctx, cancel := context.WithTimeout(ctx, 2*silenceLimit)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, fmt.Errorf("an earlier shard is still running there: %w", err)
	}
	return lock, nil
}

func (w *worker) listen(in io.Reader, stop, orphan func()) {
	defer orphan()
	silence := time.AfterFunc(silenceLimit, orphan)
	defer silence.Stop()
	release := sync.OnceFunc(func() { close(w.released) })
	words := bufio.NewScanner(in)
	for words.Scan() {
		silence.Reset(silenceLimit)
		switch words.Text() {
		case wordGo:
			release()
		case wordStop:
			stop()
		}
	}
}

// reportStatus also shows the operator that the worker is alive.
func (w *worker) reportStatus(ctx context.Context) {
	for ctx.Err() == nil {
		var status trial.Status
		if p := w.progress.Load(); p != nil {
			status = p.Status()
		}
		w.tell(message{Status: &status})
		time.Sleep(time.Second)
	}
}

func (w *worker) tell(m message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done {
		return
	}
	_ = json.NewEncoder(w.out).Encode(m) // An operator that has gone is noticed by its silence.
	w.done = m.Outcome != nil
}

// Watch and Prepare make the worker a trial.Watcher.
func (w *worker) Watch(p *trial.Progress) func() {
	w.progress.Store(p)
	return func() {}
}

func (w *worker) Prepare(string, int64, int64) {}

func (w *worker) describeOrSend(ctx context.Context) error {
	workloads := trial.NewWorkloads(w)
	defer workloads.Close()
	if w.Task == describe {
		return w.describe(ctx, workloads)
	}
	return w.send(ctx, workloads)
}

func (w *worker) describe(ctx context.Context, workloads *trial.Workloads) error {
	pool := target.NewPool(ctx, func(string) {})
	if err := pool.Check(ctx, &w.Cell); err != nil {
		return err
	}
	client := pool.Running(w.Cell)
	work, err := workloads.Open(ctx, w.Cell, client)
	if err != nil {
		return err
	}
	w.tell(message{Info: &Info{
		Model:     client.Model(),
		Version:   client.Version(),
		Tokenizer: work.Tokenizer(),
		Hardware:  pool.Hardware,
	}})
	w.tell(message{Outcome: &record.Outcome{}})
	return nil
}

func (w *worker) hold(ctx context.Context) error {
	defer w.tell(message{Outcome: &record.Outcome{}})
	// Notes wait until the server has been closed, since a write to an operator that has gone may never end.
	var lastNote string
	pool := target.NewPool(ctx, func(note string) { lastNote = note })
	server, err := pool.Open(ctx, w.Cell, target.Dirs{Run: w.dir})
	if err != nil {
		w.tell(message{Unusable: err.Error()})
		return nil
	}
	lastNote = ""
	go w.tell(message{Ready: true})
	<-ctx.Done()
	err = server.Close(ctx)
	w.tell(message{Note: lastNote})
	return err
}

func (w *worker) send(ctx context.Context, workloads *trial.Workloads) error {
	server, err := target.Join(ctx, w.Cell)
	if err != nil {
		return err
	}
	work, err := workloads.Open(ctx, w.Cell, server.Clients()[0])
	if err != nil {
		return err
	}
	if w.Task == send && work.Tokenizer() != w.Tokenizer {
		return fmt.Errorf("it counts tokens by %s, and the others by %s", work.Tokenizer(), w.Tokenizer)
	}
	sender := trial.LocalSender{
		Trial:    trial.Trial{Cell: w.Cell},
		Target:   server,
		Workload: work,
		Watcher:  w,
		Budget:   spend.New(w.Allowance),
		Adjusted: map[string]trial.Adjustments{},
		Part: &trial.Part{
			Index:   w.Index,
			Of:      w.Of,
			Ready:   func() { w.awaitRelease(ctx) },
			Started: func() { w.tell(message{Started: true}) },
		},
	}
	if w.Task == try {
		return w.try(ctx, &sender)
	}
	if w.Index == 0 {
		sender.Sources = server.Sources()
		sender.Metrics = server.Metrics() // All shards would read the same page.
	}

	path := filepath.Join(w.dir, store.RecordsFile)
	log, err := store.CreateLog(path)
	if err != nil {
		return err
	}
	sink := &spool{worker: w, log: log}
	outcome, err := sender.Send(ctx, w.Repeat, sink)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	return sink.EndRepeat(outcome)
}

func (w *worker) try(ctx context.Context, sender *trial.LocalSender) error {
	tab := sender.Budget.Tab(w.Cell.TokenPrice)
	adjusted, err := sender.Try(ctx, w.Repeat, tab)
	w.tell(message{Adjusted: &adjusted})
	w.tell(message{Outcome: &record.Outcome{Spent: tab.Account()}})
	return err
}

func (w *worker) awaitRelease(ctx context.Context) {
	w.tell(message{Ready: true})
	select {
	case <-w.released:
	case <-ctx.Done():
	}
}

// A spool is a worker's trial.Sink. It passes samples on at once, and records when the repeat has ended.
type spool struct {
	worker  *worker
	log     *store.Log
	records int
}

func (s *spool) Record(r *record.Record) error {
	s.records++
	if r.Reply != nil {
		return s.log.Append(recordLine{Record: r, Reply: r.Reply})
	}
	return s.log.Append(r)
}

func (s *spool) Sample(sample telemetry.Sample) { s.worker.tell(message{Sample: &sample}) }

// EndRepeat needs the log to have been closed.
func (s *spool) EndRepeat(outcome results.Outcome) error {
	records, err := os.Open(filepath.Join(s.worker.dir, store.RecordsFile))
	if err != nil {
		return err
	}
	defer os.Remove(records.Name()) //nolint:errcheck // It may hold replies, which are not to stay on this machine.
	defer records.Close()
	s.worker.tell(message{Outcome: &outcome.Outcome, Records: s.records})
	_, err = io.Copy(s.worker.out, records)
	return err
}
