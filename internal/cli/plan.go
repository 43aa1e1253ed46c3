package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/tune"
)

func (a *app) planCommand() *cobra.Command {
	var asJSON, asYAML, schema bool
	cmd := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "List a plan's cells, and run nothing",
		Long: `List the cells of a plan, of another tool's config or of flags. It needs no network, GPU, dataset
or credentials.

For a plan that can be tuned, it also prints the settings that tune would search, and the most
starts and time that it can take. They stand in for a long list of their combinations.`,
		Example: "  inferbench plan examples/sweep.yaml\n  inferbench plan nm-vllm-config.json --yaml > plan.yaml",
		Args:    planArgs,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the cells as JSON")
	cmd.Flags().BoolVar(&asYAML, "yaml", false, "print the native plan")
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of plans, for editors")
	cmd.MarkFlagsMutuallyExclusive("json", "yaml", "schema")
	var bounds plan.Bounds
	addBoundFlags(cmd.Flags(), &bounds)
	keys := addPlanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if schema {
			return store.EncodeJSON(a.out, plan.Schema())
		}
		p, err := keys.read(cmd, args)
		if err != nil {
			return err
		}
		if err := checkBounds(cmd.Flags(), bounds); err != nil {
			return err
		}
		// A plan may be too large to run and yet fit to tune, or the other way round.
		outlines, untunable := outlinesOf(p, bounds)
		if untunable != nil && bounds != (plan.Bounds{}) {
			return untunable
		}
		cells, err := p.Cells()
		if err != nil && (untunable != nil || !errors.Is(err, plan.ErrTooLarge)) {
			return err
		}
		if !asYAML {
			a.priceCells(cells)
		}
		switch {
		case asYAML:
			text, err := p.YAML()
			fmt.Fprintf(a.out, "%s", text)
			return err
		case asJSON:
			return store.EncodeJSON(a.out, planPreview{previewCells(cells), outlines})
		case err != nil:
			fmt.Fprintf(a.out, "For run, %v.\n", err)
		case outlineCovers(outlines, cells):
			fmt.Fprintf(a.out, "run would measure every combination, which --json lists: %s\n%s\n",
				cellsSentence(cells), costSentence(cells))
		default:
			a.listCells(cells)
		}
		a.showOutlines(outlines)
		return nil
	}
	return cmd
}

// outlineCovers reports whether the cells are a long list of the combinations that a tuning's outline gives in a few
// lines. The cells of several hosts, or of an engine's built-in space, differ in something else.
func outlineCovers(outlines []tune.Outline, cells []plan.Cell) bool {
	const longList = 12
	return len(cells) > longList && len(outlines) == 1 && !outlines[0].BuiltIn
}

// A planPreview is what plan --json prints.
type planPreview struct {
	Cells  []cellPreview  `json:"cells"`
	Tuning []tune.Outline `json:"tuning,omitempty"`
}

// A cellPreview is one cell as plan --json prints it.
type cellPreview struct {
	Name    string      `json:"name"`
	ID      string      `json:"id"`
	Params  plan.Params `json:"params"`
	Seconds *float64    `json:"seconds"`
	USD     *float64    `json:"estimated_usd,omitempty"`
}

func previewCells(cells []plan.Cell) []cellPreview {
	all := make([]cellPreview, len(cells))
	for i, c := range cells {
		params := c.Params()
		all[i] = cellPreview{Name: c.Name, ID: params.ID(), Params: params.Public(), USD: estimatedUSD(c)}
		if d, known := c.Time(); known {
			all[i].Seconds = new(d.Seconds())
		}
	}
	return all
}

func (a *app) listCells(cells []plan.Cell) {
	columns := []term.Column{{Title: "#"}, {Title: "time"}, {Title: "cell", Left: true}}
	for i, c := range cells {
		text := "?"
		if d, known := c.Time(); known {
			text = plan.ShortDuration(d.Round(time.Second))
		}
		for j, v := range []string{fmt.Sprint(i + 1), text, c.Name} {
			columns[j].Rows = append(columns[j].Rows, term.Text{Value: v})
		}
	}
	cost := costSentence(cells)
	if cost != "" {
		costs := term.Column{Title: "cost"}
		for _, c := range cells {
			costs.Rows = append(costs.Rows, term.Text{Value: costText(c)})
		}
		columns = slices.Insert(columns, 2, costs)
	}
	a.out.Table(columns)
	fmt.Fprintf(a.out, "\n%s\n%s", cellsSentence(cells), cost)
}

// cellsSentence counts the cells and their time.
func cellsSentence(cells []plan.Cell) string {
	var total time.Duration
	var unknown int
	for _, c := range cells {
		if d, known := c.Time(); known {
			total += d
		} else {
			unknown++
		}
	}
	sentence := fmt.Sprintf("%d cells", len(cells))
	if len(cells) == 1 {
		sentence = "1 cell"
	}
	if unknown < len(cells) {
		sentence += fmt.Sprintf(", %s of load", plan.ShortDuration(total.Round(time.Second)))
	}
	if unknown > 0 {
		sentence += fmt.Sprintf("; the time of %d depends on the server's speed", unknown)
	}
	return sentence + "."
}
