//go:build linux

package server_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
)

func TestFalseInTheEnginesSpelling(t *testing.T) {
	dir := engines(t)
	const details = "--enable-prompt-tokens-details"
	for _, c := range []struct{ engine, arg, want string }{
		{"vllm", "enable-prefix-caching=false", details + " --no-enable-prefix-caching"},
		{"vllm", "--enable_prefix_caching=false", details + " --no-enable-prefix-caching"},
		{"vllm", "no-enable-prefix-caching=false", details + " --enable-prefix-caching"},
		{"vllm", "disable-log-stats=false", details},
		{"vllm", "quantization=false", details},
		{"vllm", "enable-prompt-tokens-details=false", "--no-enable-prompt-tokens-details"},
		{"vllm", "no-enable-prompt-tokens-details=true", "--no-enable-prompt-tokens-details"},
		{"sglang", "disable-radix-cache=false", "--enable-metrics --enable-cache-report"},
		{"llama.cpp", "cont-batching=false", "--metrics --alias a/b --no-cont-batching"},
		{"llama.cpp", "-kvo=false", "--metrics --alias a/b --no-kv-offload"},
		{"llama.cpp", "no-context-shift=false", "--metrics --alias a/b --context-shift"},
		{"llama.cpp", "flash-attn=false", "--metrics --alias a/b --flash-attn off"},
		{"llama.cpp", "-fa=true", "--metrics --alias a/b -fa on"},
		{"llama.cpp", "mlock=false", "--metrics --alias a/b"},
	} {
		s := plan.Server{Engine: c.engine, Model: "a/b", Args: args(c.arg)}
		command, _, _, err := server.Planned(server.Spec{Server: s, Dir: dir})
		_, got, _ := strings.Cut(strings.Join(command, " "), "--port 1234 ")
		if err != nil || got != c.want {
			t.Errorf("%s with %s: got %q, %v; want %q", c.engine, c.arg, got, err, c.want)
		}
	}
}

func TestStartsAgainWithoutAFlagThatTheVersionLacks(t *testing.T) {
	spec := newSpec(t, plan.Server{Engine: "vllm", Model: "a/b", Program: "./old", Health: "/v1/models"})
	writeProgram(t, spec.Dir, "old", `#!/bin/sh
for word; do
	case $word in --no-eager | --typo) echo "vllm: error: unrecognized arguments: $word"; exit 2 ;; esac
done
PORT=$6 exec `+engineCommand(""))
	spec.Args = args("eager=false", "enable-prefix-caching=false")
	s := start(t, spec)
	if !slices.Equal(s.LeftOut, []string{"--no-eager"}) || !slices.Contains(s.Command, "--no-enable-prefix-caching") {
		t.Errorf("ran %v, without %v", s.Command, s.LeftOut)
	}

	spec.Args = args("typo=true")
	_, err := server.Start(t.Context(), spec)
	wantError(t, err, "unrecognized arguments: --typo")
}

func TestAnOlderLlamaCppTakesFlashAttentionAsASwitch(t *testing.T) {
	spec := newSpec(t, plan.Server{Engine: "llama.cpp", Model: "a/b", Program: "./old", Health: "/v1/models"})
	writeProgram(t, spec.Dir, "old", `#!/bin/sh
for word; do
	case $word in on | off) echo "error: invalid argument: $word"; exit 1 ;; esac
done
PORT=$6 exec `+engineCommand(""))
	spec.Args = args("flash-attn=true")
	s := start(t, spec)
	if len(s.LeftOut) > 0 || s.Command[len(s.Command)-1] != "--flash-attn" {
		t.Errorf("ran %v, without %v", s.Command, s.LeftOut)
	}
}

func TestArgsThatSpellOneCommandLine(t *testing.T) {
	for _, c := range []struct {
		engine, one, other string
		same               bool
	}{
		{"vllm", "enable-prefix-caching=false", "no-enable-prefix-caching=true", true},
		{"vllm", "enable-prefix-caching=false", "enable-prefix-caching=true", false},
		{"vllm", "disable-log-stats=false", "enable-prompt-tokens-details=true", true},
		{"llama.cpp", "flash-attn=false", "--flash-attn=off", true},
		{"llama.cpp", "flash-attn=false", "mlock=false", false},
	} {
		one := server.EffectiveArgs(plan.Server{Engine: c.engine, Args: args(c.one)})
		other := server.EffectiveArgs(plan.Server{Engine: c.engine, Args: args(c.other)})
		if reflect.DeepEqual(one, other) != c.same {
			t.Errorf("%s: %s gives %v, and %s gives %v", c.engine, c.one, one, c.other, other)
		}
	}
}

func TestFailedStartShowsItsRootCause(t *testing.T) {
	_, err := server.Start(t.Context(), newSpec(t, plan.Server{Command: `
echo 'WARNING 09-01 [ops.py:20] ImportError: harmless'
printf '\033[1;36m(EngineCore_DP0 pid=7)\033[0;0m ERROR 09-01 [core.py:718] ValueError: no room for the cache\n'
seq 50
printf '\033[1;36m(APIServer pid=6)\033[0;0m RuntimeError: See root cause above.\n'
exit 1`}))
	wantError(t, err, "cause:\n  ValueError: no room for the cache\nIts log ends", "\n  (APIServer pid=6) RuntimeError")
}

func TestDockerMountsASnapshotWithItsBlobs(t *testing.T) {
	dir := engines(t)
	repository := filepath.Join(dir, "models--a--b")
	snapshot := filepath.Join(repository, "snapshots", "f00")
	if err := os.MkdirAll(snapshot, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(snapshot, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for _, model := range []string{snapshot + "/", "./link"} {
		s := plan.Server{Engine: "vllm", Image: "i", Model: model}
		command, _, _, err := server.Planned(server.Spec{Server: s, Dir: dir})
		mounted := slices.Contains(command, repository+":/models/models--a--b:ro")
		if err != nil || !mounted || !slices.Contains(command, "/models/models--a--b/snapshots/f00") {
			t.Errorf("%s: got %v, %v", model, command, err)
		}
	}
}
