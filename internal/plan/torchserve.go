package plan

import (
	"strings"
	"time"
)

// TorchServe says how a model is registered, and how to reach a TorchServe that already runs.
type TorchServe struct {
	Group
	Workers    int           `key:"workers" flag:"torchserve-workers" default:"1" min:"1" max:"10000" help:"the model's worker processes"`
	BatchSize  int           `key:"batch_size" flag:"torchserve-batch-size" default:"1" min:"1" max:"1000000" help:"the most requests in a batch"`
	BatchDelay time.Duration `key:"batch_delay" flag:"torchserve-batch-delay" default:"100ms" is:"optional" help:"how long a batch waits to fill, in whole milliseconds"`

	Properties      string `key:"properties" flag:"torchserve-properties" is:"path" file:"upload,input" help:"a config.properties, which is copied and never edited"`
	ExtraProperties List   `key:"extra_properties" flag:"torchserve-extra-properties" help:"lines to add to that copy, as name=value"`

	ManagementURL string `key:"management_url" flag:"torchserve-management-url" is:"setting" help:"where a running server registers models"`
	KeyFile       string `key:"key_file" flag:"torchserve-key-file" is:"setting,path" help:"a running server's key_file.json, for token auth"`
	MetricsLog    string `key:"metrics_log" flag:"torchserve-metrics-log" is:"setting,path" help:"the file that a running server's output goes to"`
}

// TorchServeName is what an archive is registered as.
const TorchServeName = "benchmark"

// IsTorchServe reports whether the server is a TorchServe, started or running.
func (s Server) IsTorchServe() bool { return s.Engine == "torchserve" || s.TorchServe.Given }

// Registers reports whether the model is an archive for TorchServe to load, and not the name of one that it has.
func (s Server) Registers() bool {
	isArchive := s.Workflow() || strings.HasSuffix(s.Model, ".mar") || strings.Contains(s.Model, "/")
	return s.IsTorchServe() && (s.Managed() || isArchive)
}

// Workflow reports whether the model is a TorchServe workflow, whose archive sets its own workers and batches.
func (s Server) Workflow() bool {
	file, _, _ := strings.Cut(s.Model, "?")
	return strings.HasSuffix(file, ".war")
}

func (c *Cell) resolveTorchServe() *keyError {
	s := &c.Server
	if !s.IsTorchServe() {
		return nil
	}
	t := &s.TorchServe
	t.Given = true
	registration := []string{"torchserve.workers", "torchserve.batch_size", "torchserve.batch_delay"}
	if err := c.check(
		onlyIf(s.Engine == "torchserve" || !s.Managed(), "needs engine: torchserve, or a running one's url",
			"torchserve"),
		onlyIf(s.Managed(), "is for a server that inferbench starts",
			"torchserve.properties", "torchserve.extra_properties"),
		onlyIf(!s.Managed(), "is for a server that already runs",
			"torchserve.management_url", "torchserve.key_file", "torchserve.metrics_log"),
		onlyIf(s.Registers(), "needs a model to register: a .mar file or URL", registration...),
		onlyIf(!s.Workflow(), "has no effect on a workflow, whose archive sets it", registration...),
		onlyIf(t.KeyFile == "", "cannot go with torchserve.key_file", "api_key_env", "api_key_file"),
		never("does not apply to TorchServe: use torchserve.workers", "tensor_parallel", "copies"),
	); err != nil {
		return err
	}
	if err := s.checkTorchServeValues(); err != nil {
		return err
	}
	if s.API == Lookup("api").Default {
		s.API = "raw"
	}
	if s.API != "raw" || s.Path != "" {
		return nil
	}
	return s.resolvePredictionPath()
}

func (s Server) checkTorchServeValues() *keyError {
	t := s.TorchServe
	if t.BatchDelay%time.Millisecond != 0 || t.BatchDelay > 24*time.Hour {
		return invalid("torchserve.batch_delay", "must be whole milliseconds, and at most 24h")
	}
	for _, line := range t.ExtraProperties {
		if !strings.Contains(line, "=") || strings.ContainsAny(line, "\r\n") {
			return invalid("torchserve.extra_properties", "each must be one line of name=value")
		}
	}
	if t.ManagementURL == "" && s.Registers() && !s.Managed() {
		return invalid("torchserve.management_url",
			"missing: give the address that registers models, such as http://localhost:8081")
	}
	if t.ManagementURL == "" {
		return nil
	}
	if u, ok := parseHTTP(t.ManagementURL); !ok || u.User != nil {
		return invalid("torchserve.management_url", "not an HTTP address such as http://localhost:8081")
	}
	return nil
}

// resolvePredictionPath sets the path at which TorchServe serves the model.
func (s *Server) resolvePredictionPath() *keyError {
	switch {
	case s.Workflow():
		s.Path = "/wfpredict/" + TorchServeName
	case s.Registers():
		s.Path = "/predictions/" + TorchServeName
	case s.Model != "":
		s.Path = "/predictions/" + s.Model
	default:
		return invalid("model", "missing: give an archive to register, or the name of a model that the server has")
	}
	return nil
}
