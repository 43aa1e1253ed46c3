package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/inferbench/inferbench/internal/live"
)

// survivePipes keeps a write from ending the process when its reader has gone, as a pipe's does on Ctrl-C.
// Machines must still be given back, and servers left as they were found.
func survivePipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// newBoard returns the watcher of a command's work, which must be closed before anything else is printed.
func (a *app) newBoard(quiet bool, listeners ...live.Listener) *live.Board {
	survivePipes()
	board := live.NewBoard(a.log, quiet, listeners...)
	a.board.Store(board)
	return board
}

// serveMetrics opens the endpoint of --prometheus, if there is to be one. What it returns closes that.
func (a *app) serveMetrics(ctx context.Context, o *runOptions) (stop func(), err error) {
	if o.prometheus == "" {
		return func() {}, nil
	}
	endpoint, err := live.Listen(o.prometheus)
	if err != nil {
		return nil, fmt.Errorf("--prometheus takes a free port, or HOST:PORT: %w", err)
	}
	o.listeners = append(o.listeners, endpoint)
	note := a.newBoard(o.quiet).Note
	note("Prometheus can scrape " + endpoint.URL)
	return func() {
		endpoint.Linger(ctx, note)
		endpoint.Close()
	}, nil
}
