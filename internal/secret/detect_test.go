package secret

import (
	"strings"
	"testing"
)

func TestMaskFindsSecrets(t *testing.T) {
	for _, form := range []string{
		"AZURE_OPENAI_KEY=%", "--env=HF_TOKEN=%", "-e PGPASSWORD=% x", "serve --api-key % --port 1", "serve --token=%",
		`serve --password "%"`, "KEY='%' serve", `{"api_key": "%"}`, `"{\"client_secret\":\"%\"}"`,
		"curl -H 'X-Api-Key: %'", "curl -H 'Authorization: Bearer %'", "Authorization: Basic %",
		"https://me:%@host/m", "https://%@host/m", "/v1/x?a=1&code=%", "s3.example/m.mar?X-Amz-Signature=%&b=2",
		"MODEL_KEY=%", "MAX_TOKEN=%",
	} {
		got := Mask("", strings.ReplaceAll(form, "%", "s3cr3t-0f-0urs"))
		if want := strings.ReplaceAll(form, "%", Masked); got != want || Mask("", got) != got {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := Mask("", "login hf_"+strings.Repeat("a", 34)); got != "login "+Masked {
		t.Error(got)
	}
}

func TestMaskLeavesSettings(t *testing.T) {
	for _, text := range []string{
		"--max-num-batched-tokens 8192 --tokenizer org/name-2024-base", `{"max_tokens": 1000, "eos_token": "</s>"}`,
		`{"prompt_cache_key": "tenant-0001-alpha"}`, "HF_TOKEN=$HF_TOKEN", `--api-key "${KEY}"`, "--api-key --port 80",
		"-e HF_TOKEN --ipc host", "GOOGLE_APPLICATION_CREDENTIALS=/etc/keys/a.json", "--ssl-keyfile server-2024.pem",
		"https://host/m?revision=20240101&X-Amz-SignedHeaders=host", "ssh://ubuntu@host", "The password: {answer}",
		`{"key": "node.k8s.io/pool"}`, "OPENAI_API_KEY=EMPTY", "meta-llama/Llama-3.1-8B-Instruct",
		"-e MAX_NEW_TOKEN=4096 -e NUM_PASS=1000", "/generate?max_tokens=1000", `{"routing_key": "tenant-0001-alpha"}`,
		"MODEL_KEY=meta-llama/Llama-3.1-8B", "IMAGE_TOKEN=<image>",
	} {
		if got := Mask("", text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}
