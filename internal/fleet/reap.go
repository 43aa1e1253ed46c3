package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Clouds are those to look in, by name.
type Clouds map[string]Cloud

// List returns each cloud's resources, and the clouds that are not set up here.
// An error from one cloud does not hide the others' resources.
func (c Clouds) List(ctx context.Context) (found map[string][]Resource, absent []string, err error) {
	found = map[string][]Resource{}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		resources, listErr := c[name].List(ctx)
		found[name] = resources
		if errors.Is(listErr, ErrNoAccess) {
			absent = append(absent, name)
		} else if listErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, listErr))
		}
	}
	return found, absent, err
}

// Due reports whether reaping ends the resource.
// If runs are named, exactly theirs are due. Otherwise, what is kept or within its deadline is spared.
func (r Resource) Due(named []string, now time.Time) bool {
	if named != nil {
		return slices.Contains(named, r.Run)
	}
	return !r.Kept && !r.Expires.IsZero() && now.After(r.Expires)
}
