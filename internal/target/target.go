// Package target makes a server ready to be measured: one that runs at a URL, one that inferbench starts,
// or a TorchServe with the cell's model in it. It knows nothing of the load.
package target

import (
	"context"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Target is a server that has been opened for one cell.
type Target interface {
	// Clients has one for each copy of the server. The first speaks for all.
	Clients() []*Client
	Facts() results.Server
	// Metrics reads the server's Prometheus page. It is nil where there is none to ask for.
	Metrics() telemetry.Source
	// Sources are the server's other telemetry.
	Sources() []telemetry.Source
	// Health returns what has gone wrong with the server, if that is known.
	Health() []results.Finding
	// Close ends the cell's use of the server. A server that the next cell may use goes on running.
	Close(ctx context.Context) error
}

// A Prober is a Target that can be asked for its health while it is under load.
type Prober interface {
	// Dead asks the server, and reports whether it is past serving. Health then says why.
	Dead(ctx context.Context) bool
}

// A Logger is a Target whose log times each request, but does not say which request a line is of.
// It can tell the measured requests from the warm-up's only if the load pauses between them.
type Logger interface {
	// BeginMeasured is called in that pause, with the number of warm-up requests that were answered.
	BeginMeasured(ctx context.Context, repeat, warmups int)
	// EndMeasured adds what the log says of the measured requests to their repeat's outcome.
	EndMeasured(ctx context.Context, sent, answered int, outcome *results.Outcome)
}

// An UnusableError says that a server cannot be measured. Unlike other errors, it ends only the cells of that server.
type UnusableError struct{ results.Finding }

func (e UnusableError) Error() string { return e.Message }

func unusable(err error) UnusableError {
	return UnusableError{results.Finding{Warning: measure.Warning{Message: err.Error(), Fix: "See the server's log."}}}
}

// running is a server at a URL, which is somebody else's to start and stop.
type running struct {
	client *Client
	server plan.Server
}

func (r running) Clients() []*Client          { return []*Client{r.client} }
func (r running) Facts() results.Server       { return results.Server{Version: r.client.Version()} }
func (r running) Metrics() telemetry.Source   { return metricsOf(r.Clients(), r.server) }
func (r running) Sources() []telemetry.Source { return nil }
func (r running) Health() []results.Finding   { return r.client.notes() }
func (r running) Close(context.Context) error { return nil }

// metricsOf returns a server's Prometheus page. A URL that is posted to as it is given has no known base to ask at.
func metricsOf(copies []*Client, s plan.Server) telemetry.Source {
	if s.PostPath() == "" || s.Service() != "" {
		return nil
	}
	var pages []telemetry.Source
	for _, client := range copies {
		scrape := func(ctx context.Context) ([]byte, error) { return client.Ask(ctx, "/metrics", nil) }
		pages = append(pages, telemetry.Server(scrape))
	}
	return telemetry.Copies(pages)
}
