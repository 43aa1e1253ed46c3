package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/interrupt"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/torchserve"
)

// TorchServe itself gives up on unregistering after two minutes.
const unregisterLimit = 3 * time.Minute

// torchServe is a TorchServe, managed or running, that has the cell's model.
type torchServe struct {
	Target
	// unregister is set where the model was registered for this cell alone.
	unregister func(context.Context)
	workflow   bool
	notes      []results.Finding
}

func newTorchServe(t Target, s plan.Server) *torchServe {
	opened := &torchServe{Target: t, workflow: strings.HasPrefix(s.Path, "/wfpredict/")}
	if opened.workflow {
		opened.notes = append(opened.notes, results.Finding{Warning: measure.Warning{
			Code:    "workflow_pooled",
			Verdict: measure.Valid,
			Message: "the latency is the whole workflow's, and any times from the server's log pool all its nodes",
			Fix:     "To see one node's own times, measure its model.",
		}})
	}
	return opened
}

func settingsOverridden(what string) results.Finding {
	return results.Finding{Warning: measure.Warning{
		Code:    "settings_overridden",
		Verdict: measure.Valid,
		Message: what,
		Fix:     "To measure it as packed, give those values as torchserve's workers, batch_size and batch_delay.",
	}}
}

func (t *torchServe) Health() []results.Finding { return slices.Concat(t.notes, t.Target.Health()) }

// Metrics is nil, because TorchServe's metrics are not at the address that serves requests.
func (t *torchServe) Metrics() telemetry.Source { return nil }

func (t *torchServe) Sources() []telemetry.Source { return nil }

func (t *torchServe) Close(ctx context.Context) error {
	if t.unregister != nil {
		t.unregister(ctx)
	}
	return t.Target.Close(ctx)
}

// torchServeKeys returns no keys for a cell that names no key file.
func torchServeKeys(cell plan.Cell) (torchserve.Keys, error) {
	file := cell.Server.TorchServe.KeyFile
	if file == "" {
		return torchserve.Keys{}, nil
	}
	return torchserve.ReadKeys(cell.Path(file))
}

func newManager(cell plan.Cell, client *Client) (torchserve.Manager, error) {
	keys, err := torchServeKeys(cell)
	return torchserve.Manager{
		Server:    cell.Server,
		URL:       cell.Server.TorchServe.ManagementURL,
		Key:       keys.Management,
		Transport: client.http,
	}, err
}

// checkTorchServe checks that a running TorchServe lets us in, and has room for the cell's model.
func checkTorchServe(ctx context.Context, cell plan.Cell, client *Client) error {
	if err := ping(ctx, client); err != nil {
		return err
	}
	if log := cell.Server.TorchServe.MetricsLog; log != "" {
		info, err := os.Stat(cell.Path(log))
		if err != nil {
			return fmt.Errorf("torchserve.metrics_log: %w", err)
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("torchserve.metrics_log: %s is not a file", log)
		}
	}
	if !cell.Server.Registers() {
		return nil
	}
	manager, err := newManager(cell, client)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if err := manager.Vacant(ctx); err != nil {
		return fmt.Errorf("torchserve.management_url: %w", err)
	}
	return nil
}

// ping accepts a 500, which TorchServe answers while any of its models lacks workers. A bad key gets a 400.
func ping(ctx context.Context, client *Client) error {
	_, err := client.Ask(ctx, "/ping", nil)
	if err == nil {
		return nil
	}
	refused, answered := errors.AsType[refusedError](err)
	if !answered {
		return fmt.Errorf("%s does not answer /ping: %w", client, err)
	}
	if refused.status/100 == 4 {
		return fmt.Errorf("%s answered /ping with %w\n"+
			"Check url, and that torchserve.key_file is the server's: its keys last an hour", client, err)
	}
	return nil
}

// openTorchServe returns a running TorchServe with the cell's model in it.
// It reads the keys afresh, since the server renews them.
func openTorchServe(ctx context.Context, cell plan.Cell, dirs Dirs, note func(string)) (Target, error) {
	client, err := NewClient(cell)
	if err != nil {
		return nil, unusable(err)
	}
	s := cell.Server
	t := newTorchServe(running{client, s}, s)
	if s.Registers() {
		note("Registering the model for " + cell.Name)
		if err := t.register(ctx, cell, note); err != nil {
			return nil, errors.Join(unusable(err), t.Close(ctx))
		}
	}
	if s.TorchServe.MetricsLog == "" {
		return t, nil
	}
	return followLog(ctx, t, cell.Path(s.TorchServe.MetricsLog), s, dirs)
}

func (t *torchServe) register(ctx context.Context, cell plan.Cell, note func(string)) error {
	client := t.Clients()[0]
	manager, err := newManager(cell, client)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cell.Server.StartTimeout)
	defer cancel()
	if err := manager.Vacant(ctx); err != nil {
		return err
	}
	overridden, err := manager.Register(ctx, archiveURL(cell, client))
	if overridden != "" {
		t.notes = append(t.notes, settingsOverridden(overridden))
	}
	if torchserve.Answered(err, http.StatusConflict) || torchserve.Answered(err, http.StatusMethodNotAllowed) {
		return err // Whatever has that name is not ours.
	}
	// The server keeps a model whose workers did not start, and one may yet arrive after our own time limit.
	cleared := interrupt.Leaves(ctx, "The cell's model may still be registered with its TorchServe.")
	t.unregister = func(ctx context.Context) {
		defer cleared()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unregisterLimit)
		defer cancel()
		if err := manager.Unregister(ctx); err != nil {
			note("The model may still be registered: " + err.Error())
		}
	}
	return err
}

// archiveURL returns the model as the server can find it: a file of ours only if the server shares our disk.
func archiveURL(cell plan.Cell, client *Client) string {
	model := cell.Server.Model
	file, err := filepath.Abs(cell.Path(model))
	if err != nil || !client.onThisMachine() {
		return model
	}
	if _, err := os.Stat(file); err != nil {
		return model
	}
	return torchserve.FileURL(file)
}
