//go:build unix

package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Like the real ones, this id tells a process's groups from its user's, and this sg waits as its command's parent.
var loginTools = map[string]string{
	"id": `case "$*" in
-un | -gn) echo me ;;
-Gn) echo me $ENTERED ;;
*) echo me $(cat "$HOME/joined") ;;
esac`,
	"sg": `unset LD_LIBRARY_PATH; ENTERED="$ENTERED $1" sh -c "$3"; exit $?`,
}

func TestAStepHasWhatTheSetUpGaveTheUser(t *testing.T) {
	home := t.TempDir()
	for name, script := range loginTools {
		if err := os.WriteFile(filepath.Join(home, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("SHELL", "/bin/sh")
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	run := func(script string) string {
		step := Step{Argv: []string{"sh", "-c", script}, Stdin: []byte("the order"), Log: "log"}
		if err := step.run(t.Context(), home, map[string]string{"OWN": "the job's"}, func(int) {}); err != nil {
			t.Fatal(err)
		}
		log, _ := os.ReadFile(filepath.Join(home, "log"))
		return string(log)
	}
	run(`echo docker >joined; echo 'echo Welcome; cat; export PATH=/venv:/bin:/usr/bin OWN=x LD_LIBRARY_PATH=/cuda' \
		>.profile`)

	log := run(`echo "$PATH"; echo $OWN, $LD_LIBRARY_PATH, $ENTERED, $(cat)`)
	if !strings.HasPrefix(log, "/venv:") || !strings.HasSuffix(log, "the job's, /cuda, docker me, the order\n") {
		t.Errorf("the step saw %q", log)
	}

	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for !exists(filepath.Join(home, "began")) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	const savesWhenStopped = `trap 'sleep 0.3; >saved; exit' TERM; >began; while sleep 0.1; do :; done`
	slow := Step{Argv: []string{"sh", "-c", savesWhenStopped}, Log: "log"}
	if err := slow.run(ctx, home, nil, func(int) {}); err == nil || !exists(filepath.Join(home, "saved")) {
		t.Errorf("a step that was stopped had no time to save its work: %v", err)
	}
}
