package plan

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
)

// Server says where the server is, or how to start it, and how to talk to it.
type Server struct {
	Name       string `key:"name" as:"server" flag:"-" is:"single" help:"a name to tell this server from another with the same settings"`
	URL        string `key:"url" is:"setting,address" help:"a running server's address, as its manual gives it: a base, with or without /v1, or the whole address to post to"`
	Model      string `key:"model" is:"shown" file:"upload,input,optional,managed" suffix:".gguf" help:"the model to start, or its name at a running server (default: the first listed)"`
	CheckModel bool   `key:"check_model" default:"true" is:"setting" help:"refuse a model that an engine does not list; a provider's or a gateway's list may be partial"`

	Engine         string        `key:"engine" is:"workdir" of:"vllm sglang llama.cpp ollama torchserve sim" help:"start this engine"`
	Program        string        `key:"program" is:"path" file:"input,optional,managed" help:"the engine's program, where it is not the usual one on the PATH"`
	Command        string        `key:"command" is:"workdir" help:"start this shell command, in which {port}, {host}, {model} and {tensor_parallel} are filled in"`
	Image          string        `key:"image" is:"workdir" help:"start the server in this Docker image"`
	DockerArgs     List          `key:"docker_args" help:"more arguments for docker run"`
	TensorParallel GPUs          `key:"tensor_parallel" help:"how many GPUs the engine spreads the model over: a number, or all"`
	NeuronDevices  GPUs          `key:"neuron_devices" help:"how many Inferentia or Trainium devices each copy's container gets: a number, or all"`
	Copies         Copies        `key:"copies" help:"start this many servers, each on GPUs of its own, and deal the requests to them in turn: a number, max, or such as 'max 4'"`
	Args           Args          `key:"args" help:"an engine flag, as name=value, or name=[a,b] to try each; true is a bare flag and false turns it off"`
	Env            Args          `key:"env" help:"a variable of the engine's environment, as NAME=value; ${VAR} in it comes from ours"`
	Port           int           `key:"port" min:"1" max:"65535" is:"setting" help:"the port that the server listens on, where it cannot be told a free one"`
	Health         string        `key:"health" is:"setting" help:"the path that answers 200 once the server is ready (default: the engine's, else /health or /v1/models)"`
	StartTimeout   time.Duration `key:"start_timeout" default:"15m" is:"setting" help:"how long the server may take to be ready"`

	OfflineDefaults bool `key:"offline_defaults" help:"give vLLM the defaults of its in-process LLM class: a larger batch, and no generation config from the model"`

	API         string  `key:"api" default:"chat" is:"shown" of:"api" help:"the protocol (sagemaker/NAME for a SageMaker container that speaks NAME in place of chat)"`
	Path        string  `key:"path" is:"setting,query" help:"post here, below the URL, instead of at the protocol's own path"`
	InputName   string  `key:"input_name" is:"setting" help:"kserve's input tensor (default text_input)"`
	Stream      bool    `key:"stream" default:"true" help:"stream the replies"`
	LengthField string  `key:"length_field" is:"setting" help:"the one body field that carries the output limit (default for chat: max_tokens and max_completion_tokens)"`
	APIKeyEnv   string  `key:"api_key_env" is:"setting" help:"the environment variable that holds the API key (default: OPENAI_API_KEY)"`
	APIKeyFile  string  `key:"api_key_file" is:"setting,path" help:"a file that holds the API key"`
	USDInput    float64 `key:"usd_per_million_input" max:"1000000" is:"setting" help:"the price of a million input tokens, for a server that is paid by the token"`
	USDCached   float64 `key:"usd_per_million_cached_input" min:"0.000001" max:"1000000" is:"setting" help:"the price of a million input tokens that are read from the server's cache (default: that of other input)"`
	USDOutput   float64 `key:"usd_per_million_output" max:"1000000" is:"setting" help:"the price of a million output tokens"`
	Headers     Headers `key:"headers" flag:"header" is:"setting" help:"an extra header, as 'Name: value'; ${VAR} in it comes from the environment"`
	CACert      string  `key:"ca_cert" is:"setting,path" file:"upload" help:"a PEM file of certificates to trust for HTTPS"`
	Insecure    bool    `key:"insecure" is:"setting" help:"do not check the server's certificate"`

	Region             string `key:"region" help:"the AWS region of bedrock, sagemaker or aws_sign (default: the URL's, else that of the AWS settings)"`
	AWSSign            string `key:"aws_sign" is:"setting" of:"bedrock bedrock-mantle sagemaker" help:"sign the requests of a protocol such as chat with the AWS credentials, for this service"`
	SageMakerEndpoint  string `key:"sagemaker_endpoint" help:"the SageMaker endpoint's name, if model is instead the name that its container knows (default: model)"`
	InferenceComponent string `key:"inference_component" help:"the inference component of the SageMaker endpoint"`

	TorchServe TorchServe `key:"torchserve" help:"for a TorchServe, whose model is a .mar or .war file or URL"`

	// Pod is set on a kubernetes host.
	Pod Pod
}

// Managed reports whether inferbench starts the server.
func (s Server) Managed() bool { return s.Engine != "" || s.Command != "" || s.Image != "" }

// OnHost reports whether the server is on the machine that sends the load.
func (s Server) OnHost() bool {
	address, ok := parseHTTP(s.URL)
	if !ok || s.Service() != "" {
		return s.Managed()
	}
	ip := net.ParseIP(address.Hostname())
	return address.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// Simulated reports whether the server is inferbench's own simulated engine.
func (s Server) Simulated() bool { return s.Engine == "sim" }

// Process returns only the settings that make the server's process what it is. Cells that agree in them share one.
func (s Server) Process() Server {
	s.CheckModel = false
	s.API = ""
	s.Path = ""
	s.InputName = ""
	s.Stream = false
	s.LengthField = ""
	return s
}

// PostPath returns where requests go, below the URL. Empty is the URL itself.
func (s Server) PostPath() string {
	options := api.Options{Model: s.Model, Stream: s.Stream, Endpoint: s.SageMakerEndpoint}
	return cmp.Or(s.Path, api.Lookup(s.API).Path(options))
}

func (c *Cell) resolveServer() *keyError {
	s := &c.Server
	if err := c.check(
		onlyIf(!s.Managed(), "is for a server that already runs, so it cannot go with engine, command or image",
			"url"),
		onlyIf(s.Managed(), "is for a server that inferbench starts: it needs engine, command or image",
			"tensor_parallel", "copies", "args", "env", "port", "health", "start_timeout"),
		onlyIf(s.Engine == "", "cannot go with engine: use program and args", "command"),
		onlyIf(s.Engine != "", "needs engine", "program"),
		onlyIf(s.Engine == "vllm", "needs the engine vllm", "offline_defaults"),
		onlyIf(s.Image != "", "needs image", "docker_args", "neuron_devices"),
		onlyIf(!c.Host.Kubernetes.Given, "is for Docker, which a pod does not use", "neuron_devices"),
		onlyIf(s.USDInput > 0, "needs usd_per_million_input", "usd_per_million_cached_input"),
	); err != nil {
		return err
	}
	if err := c.resolveTorchServe(); err != nil {
		return err
	}
	if api.Lookup(s.API).Framing == api.Whole {
		s.Stream = false
	}
	s.Path = withLeadingSlash(s.Path)
	s.Health = withLeadingSlash(s.Health)
	if err := s.checkSecrets(); err != nil {
		return err
	}
	switch {
	case s.APIKeyEnv != "" && s.APIKeyFile != "":
		return invalid("api_key_file", "give either this or api_key_env")
	case s.APIKeyEnv != "" && !variableName.MatchString(s.APIKeyEnv):
		return invalid("api_key_env", "takes the name of an environment variable, not the key itself")
	case s.realEngine() && s.Model == "":
		return invalid("model", "missing: %s needs a model to serve", s.Engine)
	}
	if err := c.resolveService(); err != nil {
		return err
	}
	atOwnAddress := s.Service() != "" && s.URL == ""
	if s.Managed() || c.Unsupported != "" || atOwnAddress {
		return nil
	}
	return s.resolveURL()
}

// realEngine reports whether the server is an engine other than the simulated one, which needs no model or image.
func (s Server) realEngine() bool { return s.Engine != "" && s.Engine != "sim" }

// The URL may hold a password, so no message quotes it.
func (s *Server) resolveURL() *keyError {
	if s.URL == "" {
		return invalid("url",
			"missing: give a running server's address, such as http://localhost:8000, or an engine to start")
	}
	if !strings.Contains(s.URL, "://") {
		s.URL = "http://" + s.URL
	}
	if _, ok := parseHTTP(s.URL); !ok {
		return invalid("url", "not an HTTP address such as http://localhost:8000")
	}
	return nil
}

// parseHTTP parses an address, and reports whether it is one of HTTP or HTTPS with a host.
func parseHTTP(address string) (*url.URL, bool) {
	a := SplitAddress(address).Fill(func(string) string { return "x" })
	u, err := url.Parse(a.String())
	if err != nil {
		return nil, false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return u, isHTTP && u.Hostname() != "" && strings.Contains(address, "://")
}

func withLeadingSlash(path string) string {
	if path == "" || strings.HasPrefix(path, "/") {
		return path
	}
	return "/" + path
}
