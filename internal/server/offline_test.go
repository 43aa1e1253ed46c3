//go:build unix

package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestOfflineDefaults(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "c.yaml"), []byte("max_num_batched_tokens: 99\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	devices := otherAccelerators
	defer func() { otherAccelerators = devices }()
	otherAccelerators = nil

	const neutral, tokens = "--generation-config vllm", " --max-num-batched-tokens "
	arg := func(name, value string) plan.Server {
		return plan.Server{Args: plan.Args{{Name: name, Values: []string{value}}}}
	}
	for name, c := range map[string]struct {
		spec Spec
		want string
	}{
		"H100":        {Spec{Card: "NVIDIA H100 80GB HBM3", CardMiB: 81559}, neutral + tokens + "16384"},
		"A100":        {Spec{Card: "NVIDIA A100-SXM4-80GB", CardMiB: 81920}, neutral + tokens + "8192"},
		"L40S":        {Spec{Card: "NVIDIA L40S", CardMiB: 46068}, neutral + tokens + "8192"},
		"CPU":         {Spec{Server: arg("-pp", "2")}, neutral + tokens + "8192 --max-num-seqs 512"},
		"unseen GPU":  {Spec{GPUs: 1}, neutral},
		"own batch":   {Spec{Card: "L4", Server: arg("max_num_batched_tokens", "9")}, neutral},
		"own config":  {Spec{Card: "L4", Server: arg("config", "c.yaml")}, neutral},
		"old version": {Spec{Card: "L4", unknownFlags: []string{"--generation-config"}}, ""},
	} {
		c.spec.OfflineDefaults = true
		c.spec.Dir = dir
		l := &launch{Spec: c.spec, preset: presets["vllm"]}
		words, err := l.offlineDefaults()
		if got := strings.Join(words, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}

	otherAccelerators = []string{filepath.Join(dir, "c.*")}
	if tokens, _ := new(launch).offlineBatch(); tokens != 0 {
		t.Errorf("another maker's accelerator got a CPU's batch of %d tokens", tokens)
	}
}
