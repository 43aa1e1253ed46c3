package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// managed is one cell's use of a server that inferbench started.
type managed struct {
	engine  *engine
	clients []*Client
	server  plan.Server
	dirs    Dirs
}

// openManaged starts the cell's server, unless the cell before has left it running.
func (p *Pool) openManaged(ctx context.Context, cell plan.Cell, dirs Dirs) (Target, error) {
	clients, err := p.startAndConnect(ctx, cell, dirs)
	if err == nil {
		return managed{engine: p.engine, clients: clients, server: cell.Server, dirs: dirs}, nil
	}
	failure := results.Finding{Log: store.ServerLog}
	failure.Message = "the server did not start: " + err.Error()
	if p.engine != nil {
		failure.Log = p.engine.logOfFailure()
		if err := p.engine.copyLogs(dirs); err != nil {
			return nil, err
		}
	}
	return nil, UnusableError{failure}
}

func (p *Pool) startAndConnect(ctx context.Context, cell plan.Cell, dirs Dirs) ([]*Client, error) {
	if p.engine == nil {
		spec, err := p.serverSpec(cell)
		if err != nil {
			return nil, err
		}
		p.note(fmt.Sprintf("Starting %s for %s", cmp.Or(spec.Engine, spec.Image, "the server"), cell.Name))
		p.engine = newEngine(cell, dirs.Run)
		if err := p.engine.start(ctx, spec); err != nil {
			return nil, err
		}
		p.engine.gpus, p.engine.notes = p.gpusUsed(ctx, spec)
		if flags := p.engine.copies[0].LeftOut; len(flags) > 0 {
			p.engine.notes = append(p.engine.notes, flagsUnknown(flags))
		}
		if what := p.engine.copies[0].Overridden; what != "" {
			p.engine.notes = append(p.engine.notes, settingsOverridden(what))
		}
	}
	first := p.engine.copies[0]
	cell.Server.URL = first.URL
	cell.Server.Model = first.Model
	cell.Server.CheckModel = false
	client, err := Connect(ctx, cell)
	if err != nil {
		return nil, err
	}
	clients := []*Client{client}
	for _, other := range p.engine.copies[1:] {
		cell.Server.URL = other.URL
		client, err := NewClient(cell)
		if err != nil {
			return nil, err
		}
		clients = append(clients, client)
	}
	return clients, nil
}

func flagsUnknown(flags []string) results.Finding {
	return results.Finding{Warning: measure.Warning{
		Code:    "flags_unknown",
		Verdict: measure.Valid,
		Message: "this version of the engine does not know " + strings.Join(flags, " or ") + ", so its default applies",
		Fix:     "If a feature was to be off, look up this version's flag for that.",
	}}
}

func (m managed) Clients() []*Client { return m.clients }

func (m managed) Facts() results.Server {
	return results.Server{
		Version:  m.clients[0].Version(),
		Command:  m.engine.copies[0].Command,
		StartupS: new(m.engine.startup.Round(time.Millisecond).Seconds()),
	}
}

func (m managed) Metrics() telemetry.Source { return metricsOf(m.clients, m.server) }

func (m managed) Sources() []telemetry.Source { return nil }

func (m managed) Health() []results.Finding {
	err := m.engine.died()
	if err == nil {
		return m.engine.notes
	}
	return append(slices.Clone(m.engine.notes), results.Finding{
		Warning: measure.Warning{Code: "server_died", Verdict: measure.Invalid, Message: err.Error()},
		Log:     m.engine.logOfFailure(),
	})
}

func (m managed) Dead(ctx context.Context) bool {
	return m.engine.probe(ctx) != nil && m.engine.died() != nil
}

func (m managed) Close(context.Context) error { return m.engine.copyLogs(m.dirs) }
