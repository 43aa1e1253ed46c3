package campaign

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/workload"
)

// onHost marks a path as the remote host's own, and not to be uploaded.
const onHost = "host:"

// hostsOwnVariables describe a machine, so a plan that uses one means the remote host's.
var hostsOwnVariables = []string{"HOME", "PATH", "LD_LIBRARY_PATH", "USER", "TMPDIR"}

// uploads are what a remote host needs from this machine.
type uploads struct {
	files   map[string]string // local paths, by their names in the job's folder
	scripts []string          // below filesDir
	env     map[string]string
	secrets []string
	// keys are the API keys that came in no variable of the user's naming, in the order of their variables.
	keys []string
}

func newUploads() *uploads {
	u := &uploads{files: map[string]string{}, env: map[string]string{}}
	for _, name := range []string{"HF_ENDPOINT", "HF_HUB_OFFLINE"} {
		if value := os.Getenv(name); value != "" {
			u.env[name] = value
		}
	}
	u.addSecret("HF_TOKEN", hub.FromEnv().Token())
	return u
}

func (u *uploads) addSecret(variable, value string) {
	if value != "" && u.env[variable] != value {
		u.env[variable] = value
		u.secrets = append(u.secrets, value)
	}
}

// addFile returns the name that a file will have below filesDir: its own, if it can keep that.
func (u *uploads) addFile(cell plan.Cell, name string) (string, error) {
	local := cell.Path(name)
	if _, err := os.Stat(local); err != nil {
		return "", err
	}
	there := filepath.ToSlash(name)
	for n := 1; ; n++ {
		other, taken := u.files[path.Join(filesDir, there)]
		if filepath.IsLocal(there) && (!taken || other == local) {
			u.files[path.Join(filesDir, there)] = local
			return there, nil
		}
		there = fmt.Sprintf("_%d/%s", n, filepath.Base(local))
	}
}

// addHost adds the files and scripts that the cell's host names.
func (u *uploads) addHost(cell plan.Cell) error {
	for _, name := range cell.Host.Upload {
		if _, err := u.addFile(cell, name); err != nil {
			return fmt.Errorf("upload: %w", err)
		}
	}
	for _, name := range cell.Host.Setup {
		text, err := os.ReadFile(cell.Path(name))
		if err != nil {
			return fmt.Errorf("setup: %w", err)
		}
		if bytes.Contains(text, []byte("\r\n")) || bytes.HasPrefix(text, []byte("\ufeff")) {
			return fmt.Errorf(
				"setup: %s has Windows line ends or a byte order mark, which a shell takes for part of a command", name)
		}
		there, err := u.addFile(cell, name)
		if err != nil {
			return err
		}
		u.scripts = append(u.scripts, there)
	}
	return nil
}

// addCell returns the cell as the host is to run it: as one of its own, with its files where they will be.
func (u *uploads) addCell(cell plan.Cell) (plan.Cell, error) {
	if err := u.addKey(&cell); err != nil {
		return cell, err
	}
	for name, value := range cell.SecretVariables() {
		u.addSecret(name, value)
	}
	u.secrets = append(u.secrets, cell.Secrets()...)
	u.addVariables(cell.Server)
	for _, class := range cell.Classes() {
		u.addVariables(class.Server)
	}
	if cell.Tuning != nil {
		for setting := range cell.Tuning.Singles() {
			u.addVariables(cell.With(setting).Server)
		}
	}
	if err := u.addJudges(&cell); err != nil {
		return cell, err
	}
	for _, file := range cell.Files() {
		given := *file.Name
		if !file.Upload || workload.Fetched(given) {
			continue
		}
		if there, isThere := strings.CutPrefix(given, onHost); isThere {
			file.MoveTo(there)
			continue
		}
		there, err := u.addFile(cell, given)
		if err == nil {
			file.MoveTo(there)
		} else if file.Required {
			return cell, fmt.Errorf("%s: %w\nFor a file that the host has already, write %s%s",
				file.Key, err, onHost, given)
		}
	}
	cell.Host = plan.Host{Name: cell.Host.Name, USDPerHour: cell.Host.USDPerHour}
	cell.Pricing = ""
	cell.RemoteBinary = nil
	return cell, nil
}

// addKey moves the cell's API key into a variable, since no secret is written to the host's disk.
func (u *uploads) addKey(cell *plan.Cell) error {
	key, err := target.APIKey(*cell)
	if err != nil {
		return err
	}
	if err := target.CheckRemoteSigning(*cell, key); err != nil {
		return err
	}
	s := &cell.Server
	// A key that was not asked for by name goes only to a server that is somebody's service.
	named := s.APIKeyFile != "" || s.APIKeyEnv != ""
	if !named && (key == "" || s.Managed()) {
		return nil
	}
	if s.APIKeyEnv == "" {
		s.APIKeyEnv = u.variableFor(key)
	}
	s.APIKeyFile = ""
	u.addSecret(s.APIKeyEnv, key)
	return nil
}

// variableFor gives one key one variable. The name is among a server's settings, and cells share a managed server
// only if those agree.
func (u *uploads) variableFor(key string) string {
	if !slices.Contains(u.keys, key) {
		u.keys = append(u.keys, key)
	}
	return fmt.Sprint("INFERBENCH_KEY_", slices.Index(u.keys, key))
}

// addVariables adds each ${VAR} of the server's address, headers and environment.
func (u *uploads) addVariables(s plan.Server) {
	texts := slices.AppendSeq([]string{s.URL, s.Path}, maps.Values(s.Headers))
	for _, arg := range s.Env {
		texts = append(texts, arg.Values...)
	}
	for _, match := range plan.Variable.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		if name := match[1]; !slices.Contains(hostsOwnVariables, name) {
			u.addSecret(name, os.Getenv(name))
		}
	}
}
