package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/dataset"
)

const (
	// maxRecorded is the most requests that are kept of a trace, and maxSession the most that a session may have.
	maxRecorded = 2_000_000
	maxSession  = 100_000
)

// A traceReader gathers a file's rows into sessions. It keeps only those that the cell may send.
type traceReader struct {
	*trace
	w    *Workload
	row  dataset.Row // the current one
	kept int         // requests
	// named gives the place of each session that has an id, or -1 for one that starts too late to be sent.
	named map[string]int
	// No session that starts after horizon can be among those that are sent.
	earliest, horizon time.Duration
	starts            []time.Duration

	chats        []chat
	conversation conversation
	lastBlock    int64
	heads        map[headBlock]int64
}

// openTrace reads as much of the files as the cell will send.
func (w *Workload) openTrace(ctx context.Context, paths []string) error {
	l, err := findLayout(&w.spec, paths[0])
	if err != nil {
		return err
	}
	l.ordered = l.ordered && len(paths) == 1
	w.trace = &trace{layout: l}
	r := &traceReader{
		trace:    w.trace,
		w:        w,
		named:    map[string]int{},
		earliest: math.MaxInt64,
		horizon:  math.MaxInt64,
		heads:    map[headBlock]int64{},
	}
	if err := r.readFiles(ctx, paths); err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if err := r.endConversation(); err != nil {
		return err
	}
	if err := r.linkChats(); err != nil {
		return err
	}
	return w.settleTrace(ctx)
}

func (r *traceReader) readFiles(ctx context.Context, paths []string) error {
	for _, path := range paths {
		for row, err := range dataset.Rows(path) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			r.row = row
			c := columnsOf(row.JSON)
			if !r.w.omitted.where.keeps(c, r.w.spec.Where) {
				continue
			}
			if err := r.format.read(r, c); err != nil {
				return fmt.Errorf("%s: %w", row.Where(), err)
			}
		}
	}
	return nil
}

// time returns noTime where a row gives none and need not. Only a session's first row must.
func (r *traceReader) time(c columns, needed bool) (time.Duration, error) {
	stamp := c.traceValue(r.timeColumn)
	if r.timeColumn == "" || !needed && !stamp.given() {
		return noTime, nil
	}
	return stamp.timestamp(r.unit)
}

// begin adds a session and returns its place, or -1 if it starts too late to be sent.
// It returns errEnough once no later row can be needed.
func (r *traceReader) begin(at time.Duration) (int, error) {
	spec := &r.w.spec
	if at == noTime {
		full := spec.Requests > 0 && r.kept >= spec.Requests && spec.ContextTokens == 0
		if full && len(r.named) == 0 {
			return -1, errEnough
		}
	} else if !r.admits(at) {
		if r.ordered {
			return -1, errEnough
		}
		return -1, nil
	}
	if r.kept >= maxRecorded && spec.Trace == "" && len(r.named) == 0 {
		return -1, errEnough // A dataset need not be sent to its end.
	}
	r.sessions = append(r.sessions, recordedSession{start: at})
	return len(r.sessions) - 1, nil
}

// admits reports whether a session that starts then may be within the cell's time and its number of requests.
func (r *traceReader) admits(at time.Duration) bool {
	spec := &r.w.spec
	r.earliest = min(r.earliest, at)
	if at > r.horizon || spec.Span > 0 && at-r.earliest >= spec.Span {
		return false
	}
	if spec.Requests == 0 || spec.ContextTokens > 0 { // Which sessions fit the context shows only at the end.
		return true
	}
	r.starts = append(r.starts, at)
	if len(r.starts) > spec.Requests+spec.Requests/8 {
		slices.Sort(r.starts)
		r.starts = r.starts[:spec.Requests]
		r.horizon = r.starts[spec.Requests-1]
	}
	return true
}

// store spools a request's content, and returns the rest of it.
func (r *traceReader) store(c content, input, output int) (recorded, error) {
	r.kept++
	if r.kept > maxRecorded+maxSession || r.kept > maxRecorded && r.w.spec.Trace != "" {
		return recorded{}, fmt.Errorf("the file has over %d requests: replay a part, with --duration or --requests",
			maxRecorded)
	}
	r.hasBlocks = r.hasBlocks || len(c.Blocks) > 0
	b, err := r.w.storeContent(c)
	return recorded{content: b, at: noTime, input: int32(input), output: int32(output)}, err
}

// extend adds a request to a session. Unless it is the first, it has the given place.
func (r *traceReader) extend(session int, request recorded, place node) error {
	requests := &r.sessions[session].requests
	if len(*requests) == maxSession {
		return fmt.Errorf("a session has over %d requests", maxSession)
	}
	if len(*requests) > 0 {
		request.place = new(place)
		if place.after == nil {
			request.place.after = []int{len(*requests) - 1}
		}
	}
	*requests = append(*requests, request)
	return nil
}
