package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/torchserve"
)

func init() { presets["torchserve"] = torchServe }

// torchServe is stopped by the watchdog's signals. Its own --stop would trust a file with a process's id.
var torchServe = preset{
	program:   "torchserve",
	health:    "/ping",
	detaches:  true,
	configure: configureTorchServe,
	ready:     registerInTorchServe,
	reservedFlags: map[string]string{
		"start": "engine", "stop": "engine", "foreground": "engine", "models": "model", "model-store": "model",
		"workflow-store": "model", "ts-config": "torchserve.properties", "disable-token-auth": "engine",
	},
}

const (
	inferenceAddress  = "inference_address"
	managementAddress = "management_address"
	propertiesFile    = "config.properties"
	imageHome         = "/home/model-server"
	unregisterLimit   = 30 * time.Second
)

// torchServePorts are all that it listens on. Each has a fixed default, which two servers would fight over.
var torchServePorts = []string{
	inferenceAddress, managementAddress, "metrics_address", "grpc_inference_port", "grpc_management_port",
}

func configureTorchServe(l *launch) ([]string, error) {
	locatable := l.modelPath != "" || strings.Contains(l.Model, "://") || filepath.IsAbs(l.Model)
	if l.modelIsFolder || !locatable {
		return nil, fmt.Errorf("model: %s is neither a .mar or .war file nor a URL", l.Model)
	}
	properties, err := l.torchServeProperties()
	if err != nil {
		return nil, err
	}
	scratch := l.scratch()
	l.job.Files = map[string]string{propertiesFile: properties}
	config := filepath.Join(scratch, propertiesFile)
	store := filepath.Join(scratch, "store")
	words := []string{"--start", "--enable-model-api", "--disable-token-auth", "--no-config-snapshots"}
	if l.Image != "" {
		l.volumes = append(l.volumes, config+":"+imageHome+"/inferbench.properties:ro")
		config = imageHome + "/inferbench.properties"
		store = imageHome + "/model-store"
		words = append(words, "--foreground")
	} else {
		l.job.Folders = append(l.job.Folders, store)
		// The file with the server's process id, and the workers' sockets, have fixed names in these.
		l.set("TMPDIR", scratch)
		l.set("TEMP", scratch)
		l.setDefault("LOG_LOCATION", filepath.Join(scratch, "logs"))
		l.setDefault("METRICS_LOCATION", filepath.Join(scratch, "logs"))
	}
	if err := l.addWorkflowNodes(store); err != nil {
		return nil, err
	}
	if err := l.pinTorchServeConfig(config); err != nil {
		return nil, err
	}
	return append(words, "--model-store", store, "--workflow-store", store, "--ts-config", config), nil
}

// pinTorchServeConfig deals with a variable that beats --ts-config. The file that it names would replace ours, and so
// might open a server that has no auth to the network.
func (l *launch) pinTorchServeConfig(config string) error {
	const name = "TS_CONFIG_FILE"
	theirs, _ := l.lookupEnv(name)
	reachesServer := l.Image == "" || l.given(name)
	if theirs != "" && reachesServer && l.TorchServe.Properties == "" {
		return fmt.Errorf("%s is set, and would replace the properties that keep the server on loopback: "+
			"give that file as torchserve.properties, or unset the variable", name)
	}
	l.set(name, config)
	return nil
}

// addWorkflowNodes puts in the server's store the archives that lie beside a local workflow, and that it names.
func (l *launch) addWorkflowNodes(store string) error {
	if !l.Workflow() || l.modelPath == "" {
		return nil
	}
	l.job.Links = map[string]string{}
	names := torchserve.NodeFiles(l.modelPath)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		file := filepath.Join(filepath.Dir(l.modelPath), name)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("model: the workflow needs %s, which is not beside %s", name, l.Model)
		}
		if l.Image != "" {
			l.volumes = append(l.volumes, file+":"+store+"/"+name+":ro")
		} else {
			l.job.Links[filepath.Join(store, name)] = file
		}
	}
	return nil
}

// pinProperty returns the line that sets a property. It sets the variable too, which with enable_envvars_config
// would beat that line.
func (l *launch) pinProperty(name, value string) string {
	l.set("TS_"+strings.ToUpper(name), value)
	return name + "=" + value + "\n"
}

// torchServeProperties returns the user's properties and then our addresses, since a later line wins.
func (l *launch) torchServeProperties() (string, error) {
	var own []byte
	if file := l.TorchServe.Properties; file != "" {
		var err error
		own, err = textfile.Read(l.abs(file), 16<<20)
		if err != nil {
			return "", fmt.Errorf("torchserve.properties: %w", err)
		}
	}
	// An empty line ends one that the file left to be continued.
	text := string(own) + "\n\n" + strings.Join(l.TorchServe.ExtraProperties, "\n") + "\n\n"
	given := torchserve.Properties(text)
	var taken []int
	for _, name := range torchServePorts {
		port, err := l.torchServePort(name, given[name], taken)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		taken = append(taken, port)
		inside := strconv.Itoa(port) // as the server sees it
		switch {
		case name == managementAddress:
			l.managementPort = port
		case name == inferenceAddress && l.Image != "":
			inside = l.port
		case name == inferenceAddress:
			l.localPort = port
		}
		if strings.HasSuffix(name, "_address") {
			inside = "http://" + net.JoinHostPort(l.host, inside)
		}
		text += l.pinProperty(name, inside)
	}
	text += l.pinProperty("grpc_inference_address", loopback)
	text += l.pinProperty("grpc_management_address", loopback)
	return text, nil
}

// torchServePort returns the port that a property names, or else a free one. For a container, we choose them all.
// Taken holds the ports chosen so far, of which the first is the inference port.
func (l *launch) torchServePort(name, value string, taken []int) (int, error) {
	if strings.HasSuffix(name, "_address") && value != "" {
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "http" {
			return 0, errors.New("must be an http:// address: " +
				"to measure another kind, start TorchServe yourself and give its url")
		}
		value = u.Port()
	}
	port, _ := strconv.Atoi(value) // 0 where the property names none
	oursToChoose := port == 0 || l.Image != ""
	switch {
	case name == inferenceAddress && (oursToChoose || l.Port != 0):
		return l.localPort, nil
	case oursToChoose, name == managementAddress && port == taken[0]:
		return freePortExcept(append([]int{l.localPort}, taken...))
	case !isFree(port):
		return 0, fmt.Errorf("port %d is already in use, and inferbench stops no server but its own: "+
			"free it, or take it out of the properties", port)
	}
	return port, nil
}

func registerInTorchServe(ctx context.Context, l *launch, _ client) error {
	archive := l.Model
	switch {
	case l.Image != "" && filepath.IsAbs(l.model):
		archive = torchserve.FileURL(l.model)
	case l.modelPath != "":
		archive = torchserve.FileURL(l.modelPath)
	}
	manager := torchserve.Manager{Server: l.Server, URL: "http://" + address(l.managementPort), Transport: direct}
	// The management port opens a moment after the one that answers /ping.
	if err := (client{url: manager.URL}).awaitHealth(ctx, "/models"); err != nil {
		return err
	}
	var err error
	l.overridden, err = manager.Register(ctx, archive)
	if err != nil {
		return err
	}
	l.unload = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unregisterLimit)
		defer cancel()
		_ = manager.Unregister(ctx) // the server is stopped either way
	}
	return nil
}
