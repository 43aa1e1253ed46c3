package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// A launch works out, from a Spec, the job for a watchdog.
type launch struct {
	Spec
	preset preset
	job    job

	// These are as the server sees them. In a container, that differs from how we do.
	program, host, port, model string

	localPort      int    // where we reach the server
	managementPort int    // where we reach its management API, if it has one
	unload         func() // undoes the preset's ready, before the server is stopped
	overridden     string // what ready changed of the model's own settings

	modelPath     string // absolute; empty where the model is a name
	modelIsFolder bool
	served        string // the model's name in requests
	variables     []variable
	devices       []string // the GPUs to use, where that is not simply all
	volumes       []string // for a container
	optionalFlags []string // those that we chose, and that the server can start without
}

// newLaunch plans a server that we reach at a port.
func newLaunch(spec Spec, port int) (*launch, error) {
	preset, known := presets[spec.Engine]
	switch {
	case !supported:
		return nil, fmt.Errorf("inferbench cannot start a server on %s: start it yourself and give its url",
			runtime.GOOS)
	case !spec.Managed():
		return nil, errors.New("nothing to start: give an engine, a command or an image")
	case spec.Engine != "" && !known:
		return nil, fmt.Errorf("engine: %q is not one that inferbench knows", spec.Engine)
	}
	dir, err := existingDir(spec.Dir)
	if err != nil {
		return nil, fmt.Errorf("the server's working directory: %w", err)
	}
	spec.Dir = dir
	if spec.Pod.InImage { // we run inside the engine's image, so there is no container to start
		spec.Image = ""
		if preset.program != "" {
			spec.Program = cmp.Or(spec.Program, preset.imageProgram)
		}
	}

	if spec.isDJL() {
		preset = djl
	}

	id := "inferbench-" + strings.ToLower(rand.Text()[:16])
	l := &launch{
		Spec:      spec,
		preset:    preset,
		job:       job{ID: id, Dir: dir, Detaches: preset.detaches, Grace: grace},
		host:      loopback,
		port:      strconv.Itoa(cmp.Or(spec.Port, port)),
		localPort: port,
	}
	if l.Image != "" {
		l.host = "0.0.0.0" // or the published port could not reach it
	}
	if err := l.buildJob(); err != nil {
		return nil, err
	}
	return l, nil
}

// existingDir returns the absolute path of a folder that must exist.
func existingDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	_, err = os.Stat(dir)
	return dir, err
}

// buildJob fills in the job's command and environment.
func (l *launch) buildJob() error {
	// All three run, so that the user hears of every fault at once.
	envErr := l.readEnv()
	shareErr := l.takeShare()
	modelErr := l.findModel()
	if err := errors.Join(envErr, shareErr, modelErr); err != nil {
		return err
	}

	if l.isDJL() {
		l.configureDJL()
	}
	command := l.ownCommand
	if l.Engine != "" {
		command = l.engineCommand
	}
	words, err := command()
	if err != nil {
		return err
	}
	if err := l.checkEnv(); err != nil {
		return err
	}

	l.job.Env = append(os.Environ(), l.job.marker())
	if l.Image != "" {
		return l.inDocker(words)
	}
	l.job.Command = append([]string{l.program}, words...)
	if l.devices != nil {
		l.set(visibleDevices, strings.Join(l.devices, ","))
	}
	for _, v := range l.variables {
		l.job.Env = append(l.job.Env, v.String())
	}
	return nil
}

// engineCommand chooses the engine's program, and returns the words that follow it.
func (l *launch) engineCommand() ([]string, error) {
	if err := l.checkArgs(); err != nil {
		return nil, err
	}
	program, err := l.engineProgram()
	if err != nil {
		return nil, err
	}
	l.program = program
	words, err := l.preset.configure(l)
	if err != nil {
		return nil, err
	}
	return append(words, l.engineFlags()...), nil
}

func (l *launch) engineProgram() (string, error) {
	name := cmp.Or(l.Program, l.preset.program)
	switch {
	case l.Image != "":
		return cmp.Or(l.Program, l.preset.imageProgram, name), nil
	case name == "":
		return os.Executable()
	}
	return l.findProgram(name)
}

// findProgram looks on the PATH that the server will have.
func (l *launch) findProgram(name string) (string, error) {
	if l.Program != "" {
		path, err := exec.LookPath(l.abs(name))
		if err == nil {
			return path, nil
		}
		if strings.Contains(name, "/") {
			return "", fmt.Errorf("program: %w", err)
		}
	}
	folders, _ := l.lookupEnv("PATH")
	for _, folder := range filepath.SplitList(folders) {
		if path, err := exec.LookPath(l.abs(filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH: install %s, or give --program or --image", name, l.Engine)
}

// abs resolves ~/, and a path that is relative to the server's working directory.
func (l *launch) abs(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.Dir, path)
}

// scratch returns a folder that lasts as long as the server.
func (l *launch) scratch() string {
	// A server makes sockets in it, and the path of a socket may have about 100 bytes.
	const longest = 80
	l.job.Scratch = l.abs(filepath.Join(os.TempDir(), l.job.ID))
	if len(l.job.Scratch) > longest {
		l.job.Scratch = filepath.Join("/tmp", l.job.ID)
	}
	return l.job.Scratch
}
