// Package compat holds what the drop-ins for other tools share. Each drop-in is a package below this one,
// which turns that tool's flags and config into a plan, and the results into that tool's files.
package compat

import (
	"context"
	"errors"
	"io"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// A Tool is one command of 'inferbench as'.
type Tool struct {
	Name, Short string
	// Example is a command line's arguments, for the help.
	Example string
	// Main runs the tool on its own arguments. An error counts as bad input unless the Env's Run or Lend
	// has started some work by then. Main returns pflag.ErrHelp once it has printed its help.
	Main func(ctx context.Context, args []string, env Env) error
}

// ErrRegression, wrapped in a tool's error, gives the exit code that 'inferbench compare' has for a regression.
var ErrRegression = errors.New("regression")

// ErrUndecided likewise gives the exit code of a comparison that cannot decide.
var ErrUndecided = errors.New("undecided")

// An Env is what a tool may use of the program.
type Env struct {
	Out, Log io.Writer
	// Run measures a plan, with progress and warnings on Log. It returns an error only
	// where there are no results. A run that failed, was interrupted or has an invalid
	// cell still has some, and sets the exit code once Main has returned.
	Run func(context.Context, *plan.Plan, Options) (*Run, error)
	// Lend runs a tool's own work on remote hosts. It fills in each task's Host, checks the hosts, gets the
	// user's approval of the cost, runs the tasks, and gives every machine back. Each task then holds its own
	// outcome. An error means that nothing was launched, or that the run was interrupted.
	// The caller passes the same runID when it resumes, and keeps other processes out of the tasks' folders.
	Lend func(ctx context.Context, runID string, tasks []*fleet.Task, o Options) error
}

// Options are a run's settings beside its plan.
type Options struct {
	Out   string // the run folder; empty for the default
	Label string
	Quiet bool
	// Yes launches machines without asking.
	Yes bool
	// MaxUSD, Parallel and Binaries apply only to Lend. Run takes them from the keys of its plan.
	MaxUSD   float64
	Parallel int
	Binaries []string
}

// A Run is results, and the folder that holds their records.
type Run struct {
	*results.Results
	Dir string
}
