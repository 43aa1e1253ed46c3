package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const hubHome = "/root/.cache/huggingface"

// inDocker makes the job a docker run of the program with these words.
func (l *launch) inDocker(words []string) error {
	if err := l.checkDocker(); err != nil {
		return err
	}
	docker, err := exec.LookPath("docker")
	if err != nil {
		return errors.New("image: docker is not on the PATH")
	}
	// With --init, a signal reaches a server that as process 1 would ignore it.
	run := []string{docker, "run", "--rm", "--init", "--name", l.job.ID}
	run = append(run, "--publish", address(l.localPort)+":"+l.port)
	if l.managementPort != 0 {
		run = append(run, "--publish", address(l.managementPort)+":"+strconv.Itoa(l.managementPort))
	}
	if l.dockerArg("--ipc", "--shm-size") == "" {
		run = append(run, "--ipc", "host") // PyTorch needs more shared memory than Docker's 64 MB
	}
	if gpus := l.dockerGPUs(); gpus != "" {
		run = append(run, "--gpus", gpus)
	}
	run = append(run, l.neuronFlags()...)
	l.mountHubCache()
	run = append(run, l.volumeFlags()...)
	run = append(run, l.passEnv()...)
	if l.program != "" {
		run = append(run, "--entrypoint", l.program)
	}
	l.job.Command = slices.Concat(run, l.DockerArgs, []string{l.Image}, words)
	l.job.Docker = docker
	return nil
}

// volumeFlags mounts our volumes. Docker refuses two at one place, so ours gives way to one of the user's.
func (l *launch) volumeFlags() []string {
	var words []string
	for _, volume := range l.volumes {
		_, place, _ := strings.Cut(strings.TrimSuffix(volume, ":ro"), ":")
		mountsThere := func(arg string) bool { return strings.Contains(arg+":", ":"+place+":") }
		if !slices.ContainsFunc(l.DockerArgs, mountsThere) {
			words = append(words, "--volume", volume)
		}
	}
	return words
}

// passEnv returns the flags that give the container its variables. A secret is only named on the command line:
// its value goes in docker's own environment.
func (l *launch) passEnv() []string {
	var words []string
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE"} {
		if os.Getenv(name) != "" && !l.given(name) {
			words = append(words, "-e", name)
		}
	}
	for _, v := range l.variables {
		switch {
		case v.name == visibleDevices: // --gpus has applied it, and the container counts from 0
		case v.secret:
			words = append(words, "-e", v.name)
			l.job.Env = append(l.job.Env, v.String())
		default:
			words = append(words, "-e", v.String())
		}
	}
	return words
}

func (l *launch) checkDocker() error {
	reserved := []string{"--name", "-d", "--detach", "--restart", "-P", "--publish-all"}
	if l.program != "" {
		reserved = append(reserved, "--entrypoint")
	}
	for _, flag := range reserved {
		if l.dockerArg(flag) != "" {
			return fmt.Errorf("docker_args: %s clashes with how inferbench runs and removes the container", flag)
		}
	}
	network := l.dockerArg("--network", "--net")
	switch {
	case network == "host" || network == "none":
		return fmt.Errorf("docker_args: with the network %s, the server's port cannot be published on loopback",
			network)
	case strings.HasPrefix(l.Image, "-"):
		return fmt.Errorf("image: %q is not an image's name", l.Image)
	case strings.Contains(l.modelPath, ":"):
		return fmt.Errorf("model: Docker cannot mount %s, which has a colon in it", l.modelPath)
	}
	return nil
}

// dockerArg returns the word that follows any of these flags in docker_args, or the flag where it comes last.
func (l *launch) dockerArg(names ...string) string {
	for i, arg := range l.DockerArgs {
		name, value, _ := strings.Cut(arg, "=")
		if slices.Contains(names, name) {
			return cmp.Or(value, l.DockerArgs[min(i+1, len(l.DockerArgs)-1)])
		}
	}
	return ""
}

// dockerGPUs returns the value for --gpus, or "" to leave that flag out.
func (l *launch) dockerGPUs() string {
	devices := l.devices
	if !l.given(visibleDevices) {
		devices = devices[:min(len(devices), l.GPUs)]
	}
	switch {
	case l.GPUs == 0, l.dockerArg("--gpus") != "", devices != nil && len(devices) == 0:
		return ""
	case devices == nil:
		return "all"
	}
	return `"device=` + strings.Join(devices, ",") + `"` // Docker reads this as CSV, hence the quotes
}

// mountHubCache shares the user's Hugging Face cache, so that a model is downloaded once.
func (l *launch) mountHubCache() {
	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	home := cmp.Or(os.Getenv("HF_HOME"), userCache+"/huggingface")
	mount := func(folder, place string) {
		folder = filepath.Clean(l.abs(folder))
		l.volumes = append(l.volumes, folder+":"+place)
		l.job.Folders = append(l.job.Folders, folder) // if Docker had to create it, root would own it
	}
	mount(home, hubHome)
	if cache := os.Getenv("HF_HUB_CACHE"); cache != "" {
		mount(cache, hubHome+"/hub")
	}
}
