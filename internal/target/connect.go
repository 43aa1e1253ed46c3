package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// identifyLimit bounds all the questions about a server's version together.
const identifyLimit = 2 * time.Second

// Connect returns a client of the server at the cell's URL, having learnt its model and version.
// It changes nothing at the server.
func Connect(ctx context.Context, cell plan.Cell) (*Client, error) {
	c, err := NewClient(cell)
	if err != nil {
		return nil, err
	}
	if err := c.findCredentials(ctx, cell.Server); err != nil {
		return nil, err
	}
	if err := c.Reach(ctx); err != nil {
		return nil, err
	}
	s := cell.Server
	if s.IsTorchServe() || s.Service() != "" {
		return c, nil // It lists no models, and tells no version.
	}
	if s.PostPath() != "" {
		c.settleAddress(ctx, s)
		if err := c.identify(ctx); err != nil {
			return nil, err
		}
	}
	c.model, err = c.findModel(ctx, s)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// identify asks the server which engine it is. The first answer also shows whether it speaks plain HTTP.
func (c *Client) identify(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, identifyLimit)
	defer cancel()
	var answers []error
	c.engine = api.Identify(asking, func(ctx context.Context, path string, body []byte) ([]byte, error) {
		answer, err := c.Ask(ctx, path, body)
		answers = append(answers, err)
		return answer, err
	})
	return c.checkPlain(ctx, answers[0])
}

// findModel returns the name to send: the one asked for, else the URL's deployment, else the first that is listed.
func (c *Client) findModel(ctx context.Context, s plan.Server) (string, error) {
	protocol := api.Lookup(s.API)
	unchecked := s.Model != "" && (!s.CheckModel || !protocol.Lists)
	if unchecked || !protocol.NeedsModel {
		return s.Model, nil
	}
	if name := c.deployment(); name != "" {
		return cmp.Or(s.Model, name), nil
	}
	if !protocol.Lists {
		return "", fmt.Errorf("the protocol %s needs the model's name: pass --model", s.API)
	}
	listed, err := api.ListModels(ctx, c.Ask)
	c.listed = listed
	if refused, ok := errors.AsType[refusedError](err); ok && refused.status == http.StatusUnauthorized {
		return "", fmt.Errorf("%s answered %w\n%s", c, err, api.Advice(refused.status, refused.message))
	}
	switch {
	case s.Model == "" && listed == nil:
		return "", fmt.Errorf("%s names no model at %s: %w\nCheck --url, or name the model with --model",
			c, api.ModelsPath, cmp.Or(err, errors.New("the list is empty")))
	case s.Model == "":
		return listed[0], nil
	case listed != nil && !listed.Has(s.Model) && c.engine.Version == "":
		c.unlisted = true // Providers and gateways leave deployments and aliases out.
	case listed != nil && !listed.Has(s.Model):
		return "", fmt.Errorf("%s has no model %q; it lists %.500s\nUse one of those, or pass --check-model=false",
			c, s.Model, c.Scrub(strings.Join(listed, ", ")))
	}
	return s.Model, nil
}

// notes returns what a cell should say of the server's list of models.
func (c *Client) notes() []results.Finding {
	if !c.unlisted {
		return nil
	}
	return []results.Finding{{Warning: measure.Warning{
		Code:    "model_unlisted",
		Verdict: measure.Valid,
		Message: fmt.Sprintf("the server does not list the model %q, but only %.200s", c.Scrub(c.model),
			c.Scrub(strings.Join(c.listed, ", "))),
		Fix: "That is usual for a deployment or an alias. Otherwise check --model.",
	}}}
}

// Join returns the cell's running server as it stands, for one who shares it with whoever has opened it.
func Join(ctx context.Context, cell plan.Cell) (Target, error) {
	client, err := Connect(ctx, cell)
	if err != nil {
		return nil, err
	}
	t := running{client, cell.Server}
	if cell.Server.IsTorchServe() {
		return &torchServe{Target: t}, nil
	}
	return t, nil
}

// OpeningChanges reports whether opening the cell's running server puts something in it, which closing takes out.
// Of several who share such a server, one must open it, and the others Join.
func OpeningChanges(cell plan.Cell) bool { return cell.Server.Registers() }

// CheckShared refuses a server that several machines cannot measure together.
func CheckShared(cell plan.Cell) error {
	if cell.Server.TorchServe.MetricsLog != "" {
		return errors.New("torchserve.metrics_log needs the load to pause after the warm-up, which shards cannot do")
	}
	return nil
}

// Unconnected returns a client that can build the cell's requests, though its server has not been asked anything.
// A managed server has no port before it starts, so its address is left without one.
// A model that only the server can name is called MODEL, and a region that nothing names, REGION.
func Unconnected(cell plan.Cell) (*Client, error) {
	if cell.Server.Managed() {
		cell.Server.URL = "http://127.0.0.1"
	}
	cell.Server.Model = cmp.Or(cell.Server.Model, "MODEL")
	client, err := NewClient(cell)
	if errors.Is(err, errNoRegion) {
		cell.Server.Region = "REGION"
		return NewClient(cell)
	}
	return client, err
}
