// Package ssh lends machines that are reached over SSH.
package ssh

import (
	"context"
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// New opens a host that has an ssh mapping.
func New(h plan.Host, dir string) fleet.Host { return host{Target{SSH: h.SSH, Dir: dir}} }

type host struct{ target Target }

func (h host) Check(ctx context.Context) (fleet.Offer, error) {
	m := Open(h.target)
	defer m.Close()
	platform, err := Platform(ctx, m)
	return fleet.Offer{Platform: platform}, err
}

func (h host) Acquire(ctx context.Context, _ *fleet.Lease) (fleet.Machine, error) {
	m := Open(h.target)
	if _, err := m.connection(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// Release has nothing to do: the machine is the user's.
func (host) Release(context.Context, *fleet.Lease) error { return nil }

var goArchitectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// Platform asks a machine for its OS and architecture, and names them as Go does.
func Platform(ctx context.Context, m fleet.Machine) (string, error) {
	var out strings.Builder
	if err := m.Exec(ctx, []string{"uname", "-sm"}, nil, &out); err != nil {
		return "", err
	}
	words := strings.Fields(strings.ToLower(out.String()))
	if len(words) != 2 {
		// Whatever else the shell prints would be mixed into every file that is fetched.
		return "", fmt.Errorf("uname -sm printed %.200q: make the shell's start-up files silent for commands",
			out.String())
	}
	system, architecture := words[0], words[1]
	if name, ok := goArchitectures[architecture]; ok {
		architecture = name
	}
	return system + "/" + architecture, nil
}
