package cli

import (
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/sim"
)

func (a *app) simCommand() *cobra.Command {
	config := sim.Default()
	var host, port, keyVariable string
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated engine",
		Long: `Serve a simulated OpenAI-compatible engine, with continuous batching, a queue and a
prefix cache. It prints its URL, and runs until it is interrupted.`,
		Example: "  inferbench sim --port 8000 --max-batch 16",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.APIKey = os.Getenv(keyVariable)
			if keyVariable != "" && config.APIKey == "" {
				return fmt.Errorf("--api-key-env: the variable is not set")
			}
			url, stop, err := serveSim(net.JoinHostPort(host, port), config)
			if err != nil {
				return err
			}
			defer stop()
			fmt.Fprintln(a.out, url)
			<-cmd.Context().Done()
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&host, "host", "127.0.0.1", "the address to listen on")
	flags.StringVar(&port, "port", "8000", "the `port` to listen on; 0 picks a free one")
	flags.StringVar(&config.Model, "model", config.Model, "the model's name")
	flags.IntVar(&config.MaxBatch, "max-batch", config.MaxBatch, "requests served at once")
	flags.IntVar(&config.MaxQueue, "max-queue", config.MaxQueue,
		"requests that may wait before the rest get 429; 0 is no limit")
	flags.IntVar(&config.Context, "context", config.Context, "prompt and output tokens in one request")
	flags.IntVar(&config.CacheTokens, "cache-tokens", config.CacheTokens, "the prefix cache's size; 0 turns it off")
	flags.DurationVar(&config.Step, "step", config.Step, "the fixed time of a step")
	flags.DurationVar(&config.StepPerSequence, "step-per-sequence", config.StepPerSequence,
		"added to a step for each request in the batch")
	flags.DurationVar(&config.PrefillPerToken, "prefill-per-token", config.PrefillPerToken,
		"added to a step for each uncached prompt token")
	flags.StringVar(&keyVariable, "api-key-env", "", "require the key in this environment variable")
	return cmd
}

// serveSim serves a simulated engine in the background, until stop is called.
func serveSim(address string, config sim.Config) (url string, stop func(), err error) {
	if err := config.Validate(); err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", nil, err
	}
	engine := sim.New(config)
	server := &http.Server{Handler: engine}
	go server.Serve(listener) //nolint:errcheck // It returns when stop closes it.
	stop = func() {
		engine.Close()
		server.Close()
	}
	return "http://" + listener.Addr().String(), stop, nil
}
