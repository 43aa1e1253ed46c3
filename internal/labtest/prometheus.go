//go:build lab

package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Prometheus starts one that scrapes an address twice a second, and returns its URL.
func Prometheus(t testing.TB, target string) string {
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	text := "scrape_configs: [{job_name: run, scrape_interval: 500ms, static_configs: [{targets: ['" + target + "']}]}]"
	must(t, os.WriteFile(config, []byte(text), 0o600))
	address := "127.0.0.1:" + FreePort(t)
	cmd := exec.Command(Path(t, "prometheus", "bin", "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address)
	serve(t, cmd, "http://"+address+"/-/ready")
	return "http://" + address
}
