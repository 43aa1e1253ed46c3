//go:build unix

package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/inferbench/inferbench/internal/shell"
)

// A job's worker began before its set-up did, so it has none of the variables and groups that the set-up gives the
// user. Each step gets those that a new login would have.

const (
	loginLimit = time.Minute
	// loginMark parts what a profile prints from the variables.
	loginMark = "\ninferbench-environment\n"
)

// loginEnv returns the variables of a login shell. It tells log if there are none to be had.
func loginEnv(ctx context.Context, log io.Writer) []string {
	userShell := os.Getenv("SHELL")
	if userShell == "" { // sshd sets it, and a pod has its image's variables.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginLimit)
	defer cancel()
	login := exec.CommandContext(ctx, userShell, "-l", "-c", `printf '\ninferbench-environment\n'; env -0`)
	login.WaitDelay = time.Second // A profile may start a daemon, which keeps the pipe open.
	out, err := login.Output()
	_, variables, found := strings.Cut(string(out), loginMark)
	if !found {
		fmt.Fprintf(log, "%s -l gave no variables, so the step has none from a profile: %v\n", userShell, err)
	}
	var env []string
	for variable := range strings.SplitSeq(variables, "\x00") {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "", "_", "PWD", "OLDPWD", "SHLVL":
		case "PATH":
			env = append(env, "PATH="+mergePaths(value, os.Getenv("PATH")))
		default:
			env = append(env, variable)
		}
	}
	return env
}

// mergePaths puts the folders that a login adds before ours, since some systems' profiles start the PATH afresh.
func mergePaths(login, ours string) string {
	kept := filepath.SplitList(ours)
	added := slices.DeleteFunc(filepath.SplitList(login), func(dir string) bool { return slices.Contains(kept, dir) })
	return strings.Join(append(added, kept...), ":")
}

// withNewGroups returns a command that runs another in the groups that the user has joined since we began.
// It returns nil if there are none, or no way to enter them.
func withNewGroups(ctx context.Context, argv, env []string) []string {
	id := func(args ...string) []string {
		out, _ := exec.CommandContext(ctx, "id", args...).Output() // A container's user may have no name.
		return strings.Fields(string(out))
	}
	user, primary, have := id("-un"), id("-gn"), id("-Gn")
	if _, err := exec.LookPath("sg"); err != nil || len(user) != 1 || len(primary) != 1 {
		return nil
	}
	joined := slices.DeleteFunc(id("-Gn", user[0]), func(group string) bool { return slices.Contains(have, group) })
	if len(joined) == 0 {
		return nil
	}
	// The loader takes these from a program that is setuid, as sg is.
	restore := slices.DeleteFunc(slices.Concat(os.Environ(), env), func(variable string) bool {
		return !strings.HasPrefix(variable, "LD_") && !strings.HasPrefix(variable, "TMPDIR=")
	})
	argv = slices.Concat([]string{"env"}, restore, argv)
	// Each sg makes its group the primary one, so the last puts the user's own back.
	for _, group := range append(primary, joined...) {
		argv = []string{"sg", group, "-c", "exec " + shell.Join(argv...)}
	}
	return argv
}

// awaitGroup gives a process group its grace. A signal ends sg at once, before the step that it waits for.
func awaitGroup(leader int) {
	for began := time.Now(); time.Since(began) < grace && syscall.Kill(-leader, 0) == nil; {
		time.Sleep(50 * time.Millisecond)
	}
}
