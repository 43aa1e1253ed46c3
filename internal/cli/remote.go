package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/shard"
)

// remoteCommands are those that inferbench gives itself on a remote host.
func (a *app) remoteCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: agent.Word, Hidden: true, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error { return agent.Main(cmd.Context(), args, os.Stdin, a.out) },
	}, {
		Use: shard.Word, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			survivePipes()
			return shard.Work(cmd.Context(), args[0], os.Stdin, a.out)
		},
	}, {
		Use: campaign.OrderWord, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			watcher := a.newBoard(false, campaign.NewProgressFile(filepath.Dir(args[0])))
			options := campaign.Options{Out: args[0], Version: version(), Watcher: watcher}
			c, err := campaign.PrepareOrder(cmd.Context(), os.Stdin, options)
			if err != nil {
				return err
			}
			defer c.Close()
			_, err = c.Run(cmd.Context())
			if err != nil || cmd.Context().Err() != nil {
				return exit{exitFailed, err}
			}
			return nil
		},
	}}
}
