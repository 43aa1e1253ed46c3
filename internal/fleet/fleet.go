// Package fleet lends hosts, runs work on them and gives them back. Each kind
// of host is a package below this one. It knows nothing of figures.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/plan"
)

// A Kind opens the hosts of one kind. Dir is what the paths in h are relative to. It does no I/O.
type Kind func(h plan.Host, dir string) Host

// A Host is one remote host of a plan.
type Host interface {
	// Check finds whatever is wrong that can be found without spending.
	Check(context.Context) (Offer, error)
	// Acquire returns the lease's machine once it can run commands, and makes it if need be.
	// It may be called again after a crash at any point, and then makes nothing twice. If the
	// lease had a machine that is no more, it returns ErrGone.
	Acquire(context.Context, *Lease) (Machine, error)
	// Release ends all that Acquire made for the lease, however far that got and in
	// whichever process. It may be called again, and without Check.
	Release(context.Context, *Lease) error
}

// A Located host is somewhere that 'fleet reap' does not look unless it is given those flags.
type Located interface {
	ReapFlags() []string
}

// An Offer is what a host would be.
type Offer struct {
	// Platform is the machine's, such as linux/amd64. Empty means that it needs no binary of ours.
	Platform string
	// Launches describes a machine that Acquire would make, and that is paid for by the hour.
	// Empty means that there is none.
	Launches string
	// GPUs is how many NVIDIA GPUs a machine of its type has, where that is known.
	GPUs int
}

// A Machine runs commands.
type Machine interface {
	// Exec runs a program with exactly those arguments. A command that fails is an
	// *ExitError. Any other error is the connection's, which the next call opens again.
	Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error
	Close()
}

// A Preinstalled machine already has our binary, and a folder to work in.
type Preinstalled interface {
	Paths() (binary, dir string)
}

// A ShardGroup is the machine of a lease that has shards. Its members are one Preinstalled machine for each shard,
// in the order of their indexes. Its own Exec is the first member's. A member that has gone is never replaced.
type ShardGroup interface {
	Members() []Machine
}

// ErrGone says that a machine has ceased to exist, so that it is no use to try again.
var ErrGone = errors.New("the machine is gone")

// ErrOutOfMemory comes with ErrGone where the machine was ended for using more memory than it may.
var ErrOutOfMemory = errors.New("it ran out of memory")

// An ExitError is a command that ran and failed.
type ExitError struct {
	Code   int
	Stderr string // the end of its standard error
}

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d: %s", e.Code, e.Stderr) }

// A Lease is one loan of a host. It is on the disk before anything is made for it.
type Lease struct {
	// Run identifies the run, and ID this loan. Both are lower-case letters, digits and dashes, 40 at most.
	Run  string `json:"run"`
	ID   string `json:"id"`
	Host string `json:"host"` // its name in the plan
	// A machine that was made for the lease must end itself at the Deadline, or
	// CollectWithin after its finished flag has appeared.
	Deadline      time.Time     `json:"deadline"`
	CollectWithin time.Duration `json:"collect_within_ns"`
	// Shards, if above 0, asks for a ShardGroup of that many.
	Shards int `json:"shards,omitempty"`
	// Unused says that the machine has surely not got past its set-up, so that there is nothing on it to keep.
	Unused bool `json:"unused,omitempty"`

	// Dir is a folder of the lease's own, for a journal and keys. It is removed once Release has succeeded.
	Dir string `json:"-"`
	// Binary is our program for the offer's platform.
	Binary string `json:"-"`
	// Stage tells what is being waited for, in a few words. Note tells what the user must not miss.
	Stage, Note func(text string) `json:"-"`
	// step tells of a step of the job that is under way, with the last line of its log.
	step func(name, line string)
}

// Flags are the files that tell the machine how far its work is.
func (l *Lease) Flags() agent.Flags {
	prefix := "/var/tmp/inferbench-" + l.ID
	return agent.Flags{Wanted: prefix + ".wanted", Began: prefix + ".began", Finished: prefix + ".finished"}
}

// A Resource is something of ours in a cloud or a cluster, as its tags describe it.
type Resource struct {
	Kind  string `json:"kind"` // such as "instance"
	ID    string `json:"id"`
	Where string `json:"where"` // the region or namespace
	About string `json:"about"` // such as an instance's type and state
	Run   string `json:"run"`
	Host  string `json:"host"`
	// Expires is its deadline. Kept says that the user asked to keep it.
	Expires time.Time `json:"expires"`
	Kept    bool      `json:"kept"`
}

// A Cloud finds and ends resources by their tags alone.
type Cloud interface {
	// List returns ErrNoAccess where the user has no credentials for this cloud at all.
	List(context.Context) ([]Resource, error)
	// End takes resources that List returned, and returns once they are gone.
	End(context.Context, []Resource) error
}

// ErrNoAccess says that a cloud is not set up here.
var ErrNoAccess = errors.New("no credentials")
