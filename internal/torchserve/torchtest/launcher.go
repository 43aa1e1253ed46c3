package torchtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/inferbench/inferbench/internal/torchserve"
)

// A command is the launcher's command line.
type command struct {
	start, stop, foreground, modelAPI, noTokens bool
	store, config                               string
	mounts                                      map[string]string // in a container: its paths, and ours
}

// play acts as one of the programs: "torchserve", "docker", or the "server" that torchserve leaves running.
func play(program string, args []string) error {
	if program != "server" {
		note(os.Getenv(home), program+" "+strings.Join(args, " "))
	}
	if program == "docker" {
		return docker(args)
	}
	c, err := parse(args)
	if err != nil {
		return err
	}
	if program == "server" {
		return c.serve()
	}
	return c.launch(args)
}

// launch starts or stops a server, as the torchserve program does.
func (c command) launch(args []string) error {
	// As in the real one, whoever shares the temporary folder shares the server.
	pidFile := filepath.Join(os.TempDir(), ".model_server.pid")
	earlier := alive(pidFile)
	switch {
	case c.stop && earlier != nil:
		return errors.Join(earlier.Signal(syscall.SIGTERM), os.Remove(pidFile))
	case !c.start:
		return nil
	case earlier != nil:
		return errors.New("TorchServe is already running, please use torchserve --stop to stop TorchServe")
	}
	if _, err := os.Stat(c.store); err != nil {
		return fmt.Errorf("--model-store directory not found: %s", c.store)
	}
	server := exec.Command(os.Args[0], args...)
	server.Env = append(os.Environ(), role+"=server")
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	if err := server.Start(); err != nil {
		return err
	}
	if err := os.WriteFile(pidFile, []byte(strconv.Itoa(server.Process.Pid)), 0o600); err != nil {
		return err
	}
	if !c.foreground {
		return nil
	}
	return server.Wait()
}

func parse(args []string) (command, error) {
	var c command
	flags := flag.NewFlagSet("torchserve", flag.ContinueOnError)
	flags.BoolVar(&c.start, "start", false, "")
	flags.BoolVar(&c.stop, "stop", false, "")
	flags.BoolVar(&c.foreground, "foreground", false, "")
	flags.BoolVar(&c.modelAPI, "enable-model-api", false, "")
	flags.BoolVar(&c.noTokens, "disable-token-auth", false, "")
	flags.Bool("no-config-snapshots", false, "")
	flags.StringVar(&c.store, "model-store", "", "")
	flags.StringVar(&c.config, "ts-config", "", "")
	flags.String("workflow-store", "", "")
	flags.String("log-config", "", "")
	err := flags.Parse(args)
	return c, err
}

// docker runs the server in its own process, with the files that the volumes give it.
func docker(args []string) error {
	start := slices.Index(args, "--start")
	if start < 0 {
		return nil
	}
	c, err := parse(args[start:])
	if err != nil || !c.foreground {
		return err // a container ends with its first process
	}
	c.mounts = map[string]string{}
	for i, arg := range args[:start] {
		if arg == "--volume" {
			parts := strings.Split(args[i+1], ":")
			c.mounts[parts[1]] = parts[0]
		}
	}
	return c.serve()
}

// path turns a path as the server sees it into ours.
func (c command) path(path string) string {
	if c.mounts != nil {
		return c.mounts[path]
	}
	return path
}

func (c command) serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	folder := os.Getenv(home)
	s := &server{folder: folder, store: c.store, log: os.Stdout, modelAPI: c.modelAPI, path: c.path}
	options, err := os.ReadFile(filepath.Join(folder, optionsFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(options, &s.Options); err != nil {
		return err
	}
	config, err := os.ReadFile(c.path(cmp.Or(os.Getenv("TS_CONFIG_FILE"), c.config)))
	if err != nil {
		return err
	}
	pid := strconv.Itoa(os.Getpid())
	pidFile := filepath.Join(folder, pid+".pid")
	if err := os.WriteFile(pidFile, []byte(pid), 0o600); err != nil {
		return err
	}
	defer func() { _ = os.Remove(pidFile) }() // its process is checked too

	properties := torchserve.Properties(string(config))
	if socket := filepath.Join(os.TempDir(), ".ts.sock.9000"); len(socket) > 107 && c.mounts == nil {
		return errors.New("OSError: AF_UNIX path too long")
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		value, inEnvironment := os.LookupEnv("TS_" + strings.ToUpper(name))
		if inEnvironment && properties["enable_envvars_config"] == "true" {
			properties[name] = value
		}
		note(folder, "property "+name+"="+properties[name])
	}
	s.queueSize, _ = strconv.Atoi(properties["job_queue_size"]) // 0 is the default
	if !c.noTokens && properties["disable_token_authorization"] != "true" {
		if err := s.writeKeys("key_file.json"); err != nil {
			return err
		}
	}
	handlers := map[string]http.Handler{"management_address": s.management(), "inference_address": s.inference()}
	for name, handler := range handlers {
		listener, err := c.listen(name, properties[name])
		if err != nil {
			return err
		}
		go http.Serve(listener, handler) //nolint:errcheck // It ends with the process.
	}
	fmt.Println("Model server started.")
	<-ctx.Done()
	return nil
}

// listen opens the address in a property. In a container, only a server on every address can be reached.
func (c command) listen(name, address string) (net.Listener, error) {
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(address, "http://"))
	inContainer := c.mounts != nil
	if port == "" || inContainer && host != "0.0.0.0" {
		return nil, fmt.Errorf("%s cannot be reached: %s", name, cmp.Or(address, "the mock takes no fixed port"))
	}
	return net.Listen("tcp", "127.0.0.1:"+port)
}

// note adds a line to what Calls returns.
func note(folder, call string) {
	file, err := os.OpenFile(filepath.Join(folder, callsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		fmt.Fprintln(file, call)
		file.Close()
	}
}

// alive returns the process that a file names, or nil.
func alive(pidFile string) *os.Process {
	text, _ := os.ReadFile(pidFile) // none, if it is missing
	if pid, _ := strconv.Atoi(string(text)); pid > 0 {
		if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.Signal(0)) == nil {
			return p
		}
	}
	return nil
}

func running(folder string) []*os.Process {
	var all []*os.Process
	entries, _ := os.ReadDir(folder) // Install made it
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".pid" {
			continue
		}
		if p := alive(filepath.Join(folder, entry.Name())); p != nil {
			all = append(all, p)
		}
	}
	return all
}
