package target

import (
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// ForClass returns a client of the same server, with the model and the headers of one class of a mix.
func (c *Client) ForClass(class plan.ClassCell) (*Client, error) {
	own := *c
	own.header = c.Header()
	if err := own.setHeaders(class.Server.Headers); err != nil {
		return nil, err
	}
	if class.OwnModel == "" {
		return &own, nil
	}
	own.model = class.OwnModel
	// Only an engine's list is whole: providers and gateways leave deployments and aliases out.
	if class.Server.CheckModel && c.engine.Version != "" && c.listed != nil && !c.listed.Has(own.model) {
		return nil, fmt.Errorf("%s has no model %q; it lists %.500s\nUse one of those, or pass --check-model=false",
			c, own.model, c.Scrub(strings.Join(c.listed, ", ")))
	}
	return &own, nil
}
