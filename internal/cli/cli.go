// Package cli is the command line: a file per command, flags in and an exit code out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/interrupt"
	"github.com/inferbench/inferbench/internal/live"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/term"
)

// The exit codes.
const (
	exitFailed      = 1
	exitBadInput    = 2
	exitMissed      = 3
	exitUndecided   = 4
	exitInterrupted = interrupt.ExitCode
)

// An exit ends a command with a code. Any other error is bad input.
type exit struct {
	code int
	err  error // nil where the command's output has already explained it
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

// An app is what the commands share: standard output for results, and standard error for progress and logs.
type app struct {
	out, log term.Screen
	// board has the log's screen, once there is work to watch.
	board atomic.Pointer[live.Board]
}

// alert tells the user something from any goroutine, without spoiling the live lines.
func (a *app) alert(text string) {
	if board := a.board.Load(); board != nil {
		board.Alert(text)
		return
	}
	fmt.Fprintln(a.log, term.Clean(text))
}

// Main is the whole program.
func Main() {
	server.Watchdog()
	a := &app{out: term.Open(os.Stdout), log: term.Open(os.Stderr)}
	os.Exit(a.execute(interrupt.Watch(a.alert), os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs a command line and returns its exit code. ctx ends on an interrupt.
func (a *app) execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := a.rootCommand(stdout, stderr)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	e := exitFor(ctx, err)
	if e.err != nil {
		fmt.Fprintln(a.log, a.log.Paint(term.Red, "inferbench:"), term.Public(e.err.Error()))
	}
	return e.code
}

func (a *app) rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:           "inferbench",
		Short:         "Measure how fast a model server is, and know whether to trust the figures",
		Example:       "  inferbench demo\n  inferbench run --url http://localhost:8000 --concurrency 1,8,64",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		a.runCommand(), a.tuneCommand(), a.planCommand(), a.reportCommand(), a.compareCommand(), a.gradeCommand(),
		a.demoCommand(), a.simCommand(), a.fleetCommand(), a.asCommand(),
	)
	root.AddCommand(a.remoteCommands()...)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  inferbench completion bash > ~/.local/share/bash-completion/completions/inferbench"
	}
	return root
}

// exitFor turns a command's error into an exit. An interrupt outranks any other cause.
func exitFor(ctx context.Context, err error) exit {
	e, ok := errors.AsType[exit](err)
	if !ok {
		e = exit{exitBadInput, err}
	}
	if ctx.Err() == nil {
		return e
	}
	if errors.Is(e.err, context.Canceled) {
		e.err = nil // it would only repeat the interrupt
	}
	return exit{exitInterrupted, errors.Join(errors.New("interrupted"), e.err)}
}

// release is set by the release build.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
