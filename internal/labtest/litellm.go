//go:build lab

package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A LiteLLM gateway serves its engine's model as GatewayModel, to those who have GatewayKey.
const (
	GatewayModel = "my-alias"
	GatewayKey   = "sk-lab-gateway"
)

// LiteLLM starts the gateway in front of an engine that serves Model, and returns its URL. It stops when the test ends.
func LiteLLM(t testing.TB, engineURL string) string {
	t.Helper()
	config := filepath.Join(t.TempDir(), "litellm.yaml")
	text := fmt.Appendf(nil, `
general_settings: {master_key: %s}
model_list:
  - model_name: %s
    litellm_params: {model: hosted_vllm/%s, api_base: "%s/v1", api_key: none}
`, GatewayKey, GatewayModel, Model, engineURL)
	if err := os.WriteFile(config, text, 0o600); err != nil {
		t.Fatal(err)
	}
	port := FreePort(t)
	cmd := exec.Command(Path(t, "litellm", "bin", "litellm"),
		"--config", config, "--host", loopback, "--port", port, "--telemetry", "False")
	// It would otherwise download these lists.
	cmd.Env = append(isolatedEnv(t), "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True",
		"AWS_EC2_METADATA_DISABLED=true")
	url := "http://" + loopback + ":" + port
	serve(t, cmd, url+"/health/liveliness")
	return url
}
