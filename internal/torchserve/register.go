package torchserve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/plan"
)

// The batch that a model gets where neither its archive nor its registration gives one. These are our defaults too.
const (
	defaultBatchSize = 1
	defaultDelayMS   = 100
)

// settings are what a cell's label says of its model, and so what the server must really have.
type settings struct{ workers, batchSize, delayMS int64 }

func (s settings) String() string {
	return fmt.Sprintf("%d workers, batch size %d and a delay of %d ms", s.workers, s.batchSize, s.delayMS)
}

// Register returns once the workers have loaded the archive, which is a URL as the server sees it, and the model has
// the plan's settings. If its archive asks for others, overridden says so.
func (m Manager) Register(ctx context.Context, archive string) (overridden string, err error) {
	if m.Server.Workflow() {
		_, err = m.call(ctx, http.MethodPost, "/workflows", url.Values{
			"url": {archive}, "workflow_name": {plan.TorchServeName},
		})
	} else {
		overridden, err = m.registerModel(ctx, archive)
	}
	if err != nil {
		return "", fmt.Errorf("register %s: %w%s", plan.PublicURL(archive), err, m.remedy(err))
	}
	return overridden, nil
}

func (m Manager) registerModel(ctx context.Context, archive string) (overridden string, err error) {
	given := m.Server.TorchServe
	want := settings{int64(given.Workers), int64(given.BatchSize), given.BatchDelay.Milliseconds()}

	// A default is left out at first, since only so does the server show what the archive would have had.
	query := url.Values{"url": {archive}, "model_name": {plan.TorchServeName}, "synchronous": {"true"}}
	setNumber(query, "initial_workers", want.workers)
	if want.batchSize != defaultBatchSize {
		setNumber(query, "batch_size", want.batchSize)
	}
	if want.delayMS != defaultDelayMS {
		setNumber(query, "max_batch_delay", want.delayMS)
	}
	first, err := m.change(ctx, http.MethodPost, "/models", query)
	if err != nil || first == want {
		return "", err
	}

	got := first
	if got.batchSize != want.batchSize || got.delayMS != want.delayMS {
		// Workers learn their batch size as they load, so it cannot be changed afterwards.
		if err := m.Unregister(ctx); err != nil {
			return "", err
		}
		setNumber(query, "batch_size", want.batchSize)
		setNumber(query, "max_batch_delay", want.delayMS)
		got, err = m.change(ctx, http.MethodPost, "/models", query)
	}
	if err == nil && got.workers != want.workers { // An archive's minWorkers beats initial_workers.
		scale := url.Values{"synchronous": {"true"}}
		setNumber(scale, "min_worker", want.workers)
		setNumber(scale, "max_worker", want.workers)
		got, err = m.change(ctx, http.MethodPut, m.entry(), scale)
	}
	if err != nil {
		return "", err
	}
	if got != want {
		return "", fmt.Errorf("the model has %v, and could not be given %v", got, want)
	}
	return fmt.Sprintf("by itself the model would have had %v; it was measured with %v", first, want), nil
}

func setNumber(query url.Values, name string, n int64) { query.Set(name, strconv.FormatInt(n, 10)) }

// change calls the management API, and then reads the model's settings back.
func (m Manager) change(ctx context.Context, method, path string, query url.Values) (settings, error) {
	if _, err := m.call(ctx, method, path, query); err != nil {
		return settings{}, err
	}
	body, err := m.call(ctx, http.MethodGet, m.entry(), nil)
	model := gjson.GetBytes(body, "0")
	return settings{
		workers:   model.Get("workers.#").Int(),
		batchSize: model.Get("batchSize").Int(),
		delayMS:   model.Get("maxBatchDelay").Int(),
	}, err
}

// remedy returns a line that says what to do about a refused registration, where that is known.
func (m Manager) remedy(err error) string {
	refused, ok := errors.AsType[RefusedError](err)
	switch {
	case !ok:
		return ""
	case refused.Status == http.StatusMethodNotAllowed:
		return "\nStart TorchServe with --enable-model-api, or give as the model the name of one that it has"
	case strings.Contains(refused.Message, "Registering new workflows is disabled"):
		return "\nTorchServe's last sources take no workflow: use its release 0.12.0 or an earlier one"
	case m.Server.Workflow() && strings.Contains(refused.Message, "Model not found"):
		return "\nA node that is named by its file must be in the server's model store, or beside a local .war"
	}
	return ""
}
