//go:build soak && linux

package cli

import (
	"context"
	"io"

	"github.com/inferbench/inferbench/internal/term"
)

// Execute runs a command line in this process, whose memory and goroutines the soak can then watch.
func Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{out: term.Open(stdout), log: term.Open(stderr)}
	return a.execute(ctx, args, stdout, stderr)
}
