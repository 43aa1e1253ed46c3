package cli

import (
	"fmt"
	"maps"
	"time"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/sim"
)

func (a *app) demoCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Sweep two simulated machines, in about 15 seconds",
		Example: "  inferbench demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, stop, err := demoPlan()
			if err != nil {
				return exit{exitFailed, err}
			}
			defer stop()
			if !o.quiet {
				fmt.Fprint(a.log, "Two simulated machines, with made-up prices. "+
					"For a real one: inferbench run --url URL --concurrency 1,8,64\n\n")
			}
			o.Simulated = true
			return a.run(cmd.Context(), p, o)
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

// demoPlan serves its engines in this process, so that it works where servers cannot be started.
func demoPlan() (p *plan.Plan, stop func(), err error) {
	small := sim.Default()
	small.MaxBatch = 8
	small.Step = 3 * time.Millisecond
	small.StepPerSequence = 300 * time.Microsecond

	large := sim.Default()
	large.MaxBatch = 64
	large.Step = 2 * time.Millisecond
	large.StepPerSequence = 50 * time.Microsecond
	large.PrefillPerToken = 12 * time.Microsecond

	smallURL, stopSmall, err := serveSim("127.0.0.1:0", small)
	if err != nil {
		return nil, nil, err
	}
	largeURL, stopLarge, err := serveSim("127.0.0.1:0", large)
	if err != nil {
		stopSmall()
		return nil, nil, err
	}
	stop = func() {
		stopSmall()
		stopLarge()
	}

	hosts := []plan.Values{
		{"host": "sim-small", "usd_per_hour": 1.2, "url": smallURL},
		{"host": "sim-large", "usd_per_hour": 4, "url": largeURL},
	}
	for _, host := range hosts {
		maps.Copy(host, plan.Values{
			"plan_name":     "Demo, with made-up prices",
			"input_tokens":  "64..192",
			"output_tokens": "12..20",
			"concurrency":   []int{1, 4, 16, 64},
			"duration":      "1500ms",
			"slo":           map[string]string{"ttft_p90": "100ms"},
			"target_rate":   500,
		})
	}
	p, err = plan.Of(hosts...)
	return p, stop, err
}
