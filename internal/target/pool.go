package target

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Pool opens the targets of one machine's cells. It keeps a managed server running from one cell to the next,
// but only one at a time, since each wants the GPUs.
type Pool struct {
	*Machine
	note    func(string)
	checked map[string]*Client // by serverKey; nil for a managed server
	engine  *engine
}

// Dirs are where a target keeps its logs.
type Dirs struct {
	Run  string
	Cell string // relative to Run
}

func (d Dirs) inCell(name string) string { return filepath.Join(d.Run, d.Cell, name) }

// NewPool looks at this machine. It tells note of steps that take a while, and of things gone wrong.
func NewPool(ctx context.Context, note func(string)) *Pool {
	machine := Inspect(ctx)
	if machine.noGPUs != nil {
		note("No GPU is visible: " + machine.noGPUs.Error())
	}
	return &Pool{Machine: machine, note: note, checked: map[string]*Client{}}
}

func serverKey(cell plan.Cell) string { return fmt.Sprintf("%q %#v", cell.Dir, cell.Server) }

// ProcessKey is the same for cells that can share a server's process.
func ProcessKey(cell plan.Cell) string {
	return fmt.Sprintf("%q %q %#v", cell.Host.Name, cell.Dir, cell.Server.Process())
}

// EffectiveID is the same for cells that differ only in args which leave the server's command line as it is.
func EffectiveID(cell plan.Cell) string {
	cell.Server.Args = server.EffectiveArgs(cell.Server)
	return cell.Params().ID()
}

// Check finds what would keep the cell's server from being opened, and starts nothing.
// For a server that already runs, it sets the cell's model to the name that will be sent.
func (p *Pool) Check(ctx context.Context, cell *plan.Cell) error {
	client, checked := p.checked[serverKey(*cell)]
	if !checked {
		var err error
		client, err = p.check(ctx, *cell)
		if err != nil {
			return err
		}
		p.checked[serverKey(*cell)] = client
	}
	if client != nil {
		cell.Server.Model = client.Model()
		p.checked[serverKey(*cell)] = client
	}
	return nil
}

func (p *Pool) check(ctx context.Context, cell plan.Cell) (*Client, error) {
	if cell.Server.Managed() {
		spec, err := p.serverSpec(cell)
		if err != nil {
			return nil, err
		}
		return nil, server.Check(spec)
	}
	client, err := Connect(ctx, cell)
	if err != nil {
		return nil, err
	}
	if cell.Server.IsTorchServe() {
		return client, checkTorchServe(ctx, cell, client)
	}
	return client, nil
}

func (p *Pool) serverSpec(cell plan.Cell) (server.Spec, error) {
	client, err := NewClient(cell)
	if err != nil {
		return server.Spec{}, err
	}
	spec := server.Spec{Server: cell.Server, Dir: cell.Dir, GPUs: p.gpuCount(cell.Server), Header: client.header}
	if gpus := p.gpusOf(cell.Server); len(gpus) > 0 {
		spec.Card = gpus[0].Name
		spec.CardMiB = gpus[0].MemoryMiB
	}
	return spec, nil
}

// Programs returns the files that make a checked cell's managed server what it is, beyond those that the plan names.
func (p *Pool) Programs(cell plan.Cell) []string {
	spec, err := p.serverSpec(cell)
	if err != nil || !cell.Server.Managed() || cell.Host.Remote() {
		return nil
	}
	return server.Programs(spec)
}

// Running returns the client of a checked cell's server if that already runs, and otherwise nil.
func (p *Pool) Running(cell plan.Cell) *Client { return p.checked[serverKey(cell)] }

// Open makes the server of a checked cell ready. An error other than an UnusableError should end the run.
func (p *Pool) Open(ctx context.Context, cell plan.Cell, dirs Dirs) (Target, error) {
	if p.engine != nil && !p.canReuse(ctx, cell) {
		if err := p.Close(); err != nil {
			return nil, err
		}
	}
	s := cell.Server
	switch {
	case s.Managed() && s.IsTorchServe():
		t, err := p.openManaged(ctx, cell, dirs)
		if err != nil {
			return nil, err
		}
		return followLog(ctx, newTorchServe(t, s), filepath.Join(dirs.Run, store.ServerLog), s, dirs)
	case s.Managed():
		return p.openManaged(ctx, cell, dirs)
	case s.IsTorchServe():
		return openTorchServe(ctx, cell, dirs, p.note)
	}
	return running{p.Running(cell), s}, nil
}

// canReuse reports whether the running engine is the cell's, and healthy.
func (p *Pool) canReuse(ctx context.Context, cell plan.Cell) bool {
	if !p.engine.serves(cell) {
		return false
	}
	err := p.engine.probe(ctx)
	if err != nil && ctx.Err() == nil {
		why, _, _ := strings.Cut(err.Error(), "\n")
		p.note("The server must be started again: " + why)
	}
	return err == nil
}

// HostSources returns the telemetry of this machine, or nothing if the target is on another.
func (p *Pool) HostSources(t Target, s plan.Server) []telemetry.Source {
	if !t.Clients()[0].onThisMachine() {
		return nil
	}
	var sources []telemetry.Source
	gpus := p.Hardware.GPUs
	if s.Managed() {
		gpus = p.engine.gpus
	}
	if len(gpus) > 0 {
		sources = append(sources, telemetry.Cards(gpus))
	}
	return append(sources, telemetry.Host())
}

// Close stops the managed server, if there is one. Its error should end the run, since whatever is left would
// share the GPUs with the next server.
func (p *Pool) Close() error {
	if p.engine == nil {
		return nil
	}
	stopping := p.engine
	p.engine = nil
	return stopping.stop()
}
