package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// wait is a pod's main process: the pod lives as long as it does. It takes the time until the deadline,
// the finished flag, and how long to wait after that. Its error is why it ended, which Kubernetes keeps.
func wait(ctx context.Context, dir string, args []string) error {
	if len(args) != 3 {
		return errors.New("wait takes a time limit, a file and a time")
	}
	limit, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	flag := args[1]
	collectWithin, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	reapOrphans()
	return awaitPodEnd(ctx, dir, limit, flag, collectWithin)
}

// MinIdle is the least that a machine waits for an operator who has yet to give it work.
const MinIdle = 10 * time.Minute

// awaitPodEnd returns once the pod should end, with the reason.
func awaitPodEnd(ctx context.Context, dir string, limit time.Duration, flag string, collectWithin time.Duration) error {
	deadline := time.After(limit)
	lastTouch := time.Now() // when the operator last said that the pod is still wanted
	for {
		select {
		case <-ctx.Done():
			return errors.New("the pod was told to stop")
		case <-deadline:
			return errors.New("the host's deadline passed")
		case <-time.After(time.Second):
		}
		if info, err := os.Stat(filepath.Join(dir, touchFile)); err == nil && info.ModTime().After(lastTouch) {
			lastTouch = info.ModTime()
		}
		// The flag is looked at afresh, since shards take it away for each new cell.
		info, err := os.Stat(flag)
		finished := err == nil
		switch {
		case finished && min(time.Since(info.ModTime()), time.Since(lastTouch)) > collectWithin:
			return errors.New("its results were not fetched within collect_within")
		case !finished && readStatus(dir).State == New && time.Since(lastTouch) > max(collectWithin, MinIdle):
			return errors.New("nobody gave it work")
		}
	}
}

// copySelf puts this program in a folder that another container shares, with no need of a shell.
func copySelf(dir string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(program)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(filepath.Join(dir, "inferbench"))
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(to, from)
	chmodErr := to.Chmod(0o755)
	closeErr := to.Close()
	return cmp.Or(copyErr, chmodErr, closeErr)
}
