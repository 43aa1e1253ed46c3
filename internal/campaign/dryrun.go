package campaign

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Preview is the first requests of cells that send the same workload to the same address.
type Preview struct {
	// Cells are their names. The requests are those of the first.
	Cells []string `json:"cells"`
	// Notes say where a real run's requests would differ from these.
	Notes    []string        `json:"notes"`
	Requests []trial.Request `json:"requests"`
}

// DryRun returns what a plan would send. It starts nothing, writes no run folder and sends no generation request.
// It does ask a server that this machine would measure for its models, its version and its token counts.
func DryRun(ctx context.Context, p *plan.Plan, watcher Watcher) ([]*Preview, error) {
	cells, err := p.Cells()
	if err != nil {
		return nil, err
	}
	if err := checkSupported(cells); err != nil {
		return nil, err
	}
	d := dryRun{
		targets:   target.NewPool(ctx, watcher.Note),
		workloads: trial.NewWorkloads(watcher),
		salt:      randomName(),
		watcher:   watcher,
	}
	defer d.workloads.Close()

	var previews []*Preview
	byKey := map[string]*Preview{}
	for _, cell := range cells {
		key := requestKey(cell)
		if byKey[key] == nil {
			byKey[key], err = d.preview(ctx, cell)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", cell.Name, err)
			}
			previews = append(previews, byKey[key])
		}
		byKey[key].Cells = append(byKey[key].Cells, cell.Name)
	}
	return previews, nil
}

// requestKey is the same for cells whose requests differ only in their salt and their times.
func requestKey(cell plan.Cell) string {
	s := cell.Server
	return fmt.Sprintf("%#v", []any{
		cell.Dir, cell.Workload, cell.Mix, cell.Seed, cell.Salt,
		s.URL, s.Model, s.API, s.Path, s.Stream, s.InputName, s.LengthField, s.Headers, s.APIKeyEnv, s.APIKeyFile,
		s.Region, s.AWSSign, s.SageMakerEndpoint, s.InferenceComponent,
	})
}

type dryRun struct {
	targets   *target.Pool
	workloads *trial.Workloads
	salt      string
	watcher   Watcher
}

func (d dryRun) preview(ctx context.Context, cell plan.Cell) (*Preview, error) {
	p := &Preview{Notes: []string{}, Requests: []trial.Request{}}
	onlyOnHost := func(f plan.File) bool { return f.Section == "workload" && strings.HasPrefix(*f.Name, onHost) }
	if cell.Host.Remote() && slices.ContainsFunc(cell.Files(), onlyOnHost) {
		p.Notes = append(p.Notes, "Its requests cannot be shown, because only the remote host has its files.")
		return p, nil
	}
	if cell.Load.Search != "" {
		cell = search.FirstProbe(cell)
	}
	client, unasked := d.connect(ctx, &cell)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	work, err := d.workloads.Open(ctx, cell, client)
	if err != nil {
		return nil, err
	}
	if client == nil {
		p.Notes = append(p.Notes, unasked,
			"In a real run the server may settle the model's name, the output limit's field and the prompts' lengths.")
		client, err = target.Unconnected(cell)
		if err != nil {
			return nil, err
		}
	}
	if summary := work.Summary(); summary != "" {
		p.Notes = append(p.Notes, summary)
	}
	for _, note := range work.Notes(client.Model()) {
		p.Notes = append(p.Notes, "Note: "+note.Message+". "+note.Fix)
	}
	p.Requests, err = trial.Preview(ctx, cell, client, work, d.salt, d.watcher)
	return p, err
}

// connect checks the cell's server as a run would, and returns its client, or else a sentence on why there is none.
func (d dryRun) connect(ctx context.Context, cell *plan.Cell) (client *target.Client, whyNot string) {
	if cell.Host.Remote() {
		return nil, "The server was not asked anything, because a remote host is to reach it."
	}
	err := d.targets.Fit(ctx, &cell.Server)
	if err == nil {
		err = d.targets.Check(ctx, cell)
	}
	if err != nil {
		problem, _, _ := strings.Cut(err.Error(), "\n")
		return nil, "A real run would stop here: " + problem + "."
	}
	return d.targets.Running(*cell), "The server was not started, so its address is not known."
}
