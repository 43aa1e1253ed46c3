package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clocktest"
)

// touchAt makes a file with that time of change.
func touchAt(t *testing.T, path string, at time.Time) {
	t.Helper()
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, at, at); err != nil {
		t.Fatal(err)
	}
}

func TestPodEndsEarlyOnlyIfTheFinishedFlagStays(t *testing.T) {
	for says, removed := range map[string]bool{"collect_within": false, "deadline": true} {
		clocktest.Run(t, func(t *testing.T) {
			flag := filepath.Join(t.TempDir(), "finished")
			touchAt(t, flag, time.Now())
			if removed {
				time.AfterFunc(30*time.Second, func() { _ = os.Remove(flag) })
			}
			err := awaitPodEnd(t.Context(), t.TempDir(), 5*time.Minute, flag, time.Minute)
			if !strings.Contains(err.Error(), says) {
				t.Errorf("%v, want %s", err, says)
			}
		})
	}
}

func TestPodWithNoWorkEndsUnlessItIsWanted(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		dir := t.TempDir()
		start := time.Now()
		touchAt(t, filepath.Join(dir, touchFile), start.Add(5*time.Minute))
		err := awaitPodEnd(t.Context(), dir, time.Hour, filepath.Join(dir, "finished"), time.Minute)
		lived := time.Since(start).Round(time.Minute)
		if !strings.Contains(err.Error(), "nobody") || lived != 15*time.Minute {
			t.Errorf("%v after %v", err, lived)
		}
	})
}
