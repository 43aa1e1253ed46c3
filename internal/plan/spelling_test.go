package plan

import (
	"strings"
	"testing"
)

func TestSpellAsFlags(t *testing.T) {
	for problem, want := range map[string]string{
		"needs fan_out":                           "needs --fan-out",
		"needs turns above 1":                     "needs --turns above 1",
		"it needs engine, command or image":       "it needs --engine, --command or --image",
		"needs images: synthetic; other images":   "needs --images synthetic; other images",
		"needs cancel_rate, a share of requests":  "needs --cancel-rate, a share of requests",
		"cannot go with torchserve.key_file":      "cannot go with --torchserve-key-file",
		"cannot go with a rate or a trace":        "cannot go with a rate or a trace",
		"use program and args":                    "use --program and --args",
		"needs ec2.key_name":                      "needs ec2.key_name",
		`"fan_out" is no name, nor is {fan_out}.`: `"fan_out" is no name, nor is {fan_out}.`,
	} {
		if got := spellAsFlags(problem); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnErrorAboutAFlagNamesFlags(t *testing.T) {
	p := New()
	for name, value := range map[string]string{"url": "localhost:8000", "subagent_turns": "2"} {
		if err := p.Set(Lookup(name), value); err != nil {
			t.Fatal(err)
		}
	}
	_, err := p.Cells()
	if err == nil || !strings.Contains(err.Error(), "--subagent-turns: needs --fan-out") {
		t.Errorf("got %v", err)
	}
}
