package fmbench

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/plan"
)

// protocols maps FMBench's container types to the plan's api.
var protocols = map[string]string{
	"djl": "djl", "vllm": "completions", "vllm_gpu": "completions", "sglang": "chat",
	"ollama": "ollama-generate", "triton": "triton", "llama_server": "llamacpp",
}

func (e experiment) container() string {
	return cmp.Or(strings.ToLower(e.Get("inference_spec", "container_type").Text()), "djl")
}

// spec returns a key of inference_spec.container_params, or failing that of inference_spec.
func (e experiment) spec(key string) pyconfig.Value {
	return e.Get("inference_spec", "container_params", key).Or(e.Get("inference_spec", key))
}

func (e experiment) neuron() bool {
	return strings.HasPrefix(e.instanceType, "inf") || strings.HasPrefix(e.instanceType, "trn")
}

// onHost reports whether a server that already runs is on the machine that sends the load.
func (e experiment) onHost() bool {
	address := e.Get("ep_name").Text()
	return strings.Contains(address, "//localhost") ||
		strings.Contains(address, "//127.") ||
		strings.Contains(address, "//0.0.0.0")
}

// deploys reports whether FMBench would start the experiment's server.
func (b *Benchmark) deploys(e experiment) bool {
	return e.Get("deploy").Bool(false) && b.stepEnabled("deploy_model", true) && e.container() != "llama_server"
}

// setServer sets the plan keys of a supported experiment's server. The model is the one that its parameters name.
func (b *Benchmark) setServer(v plan.Values, e experiment, model string) {
	container := e.container()
	v["api"] = protocols[container]
	v["stream"] = container != "triton" // Triton streams only from a model that was built for it.
	if b.deploys(e) {
		e.setDeployment(v, model)
	} else {
		e.setAddress(v, model)
	}
}

// setDeployment sets the plan keys of a server that the run starts in Docker.
func (e experiment) setDeployment(v plan.Values, model string) {
	timeout := e.Get("ec2", "model_loading_timeout").Or(e.spec("model_loading_timeout"))
	v["start_timeout"] = fmt.Sprintf("%ds", timeout.Int(2400, 1))
	env := e.serverEnv()
	e.setModelAndImage(v, model)

	var dockerArgs []string
	switch e.container() {
	case "ollama":
		v["engine"] = "ollama"
	case "vllm", "vllm_gpu":
		v["engine"] = "vllm"
		v["args"] = e.engineArgs()
	case "sglang":
		v["engine"] = "sglang"
		v["args"] = e.engineArgs("--trust-remote-code")
	case "djl":
		v["port"] = 8080
		v["health"] = "/ping"
		if size := e.spec("shm_size").Text(); size != "" {
			dockerArgs = append(dockerArgs, "--shm-size", size)
		}
		e.setDJLProperties(env)
		if e.neuron() {
			e.setNeuronCopies(v)
		} else {
			e.setDJLCopies(v, env)
		}
	}
	// Copies are never privileged, because each would see the others' GPUs.
	if e.Get("ec2", "privileged_mode").Bool(false) && v["copies"] == nil {
		dockerArgs = append(dockerArgs, "--privileged")
	}
	if len(env) > 0 {
		v["env"] = env
	}
	if dockerArgs != nil {
		v["docker_args"] = dockerArgs
	}
}

// serverEnv returns the experiment's env without the Hugging Face token. The server gets the token
// in any case, and a plan must not hold it.
func (e experiment) serverEnv() map[string]any {
	env := map[string]any{}
	for name, value := range e.Get("env").Pairs() {
		if !value.Null() && name != "HF_TOKEN" && name != "HUGGING_FACE_HUB_TOKEN" {
			env[name] = value.Text()
		}
	}
	return env
}

func (e experiment) setModelAndImage(v plan.Values, model string) {
	if e.container() == "ollama" {
		v["model"] = cmp.Or(model, e.Get("model_id").Text())
		v["image"] = "ollama/ollama"
		// FMBench installs Ollama on the machine, so its configs have any word here, such as ec2.
		if strings.ContainsAny(e.image(), "/:") {
			v["image"] = e.image()
		}
		return
	}
	v["model"] = e.Get("model_id").Need()
	v["image"] = e.image()
	if e.image() == "" {
		e.Get("image_uri").Fail("missing")
	}
}

var tritonModel = regexp.MustCompile(`/v2/models/([^/]+)`)

// setAddress sets the plan keys of a server that already runs, at ep_name.
func (e experiment) setAddress(v plan.Values, model string) {
	address, err := url.Parse(e.Get("ep_name").Need())
	if err != nil || address.Host == "" {
		e.Get("ep_name").Fail("not an HTTP address such as http://localhost:8000/v1/completions")
		return
	}
	if address.Path != "" && address.Path != "/" {
		v["path"] = address.Path
	}
	if named := tritonModel.FindStringSubmatch(address.Path); named != nil {
		model = named[1]
	}
	model = cmp.Or(model, e.Get("model_id").Text())
	if model != "" {
		v["model"] = model
		v["check_model"] = false
	}
	address.Path, address.RawPath = "", ""
	v["url"] = address.String()
}

var flagWord = regexp.MustCompile(`^--?[A-Za-z]`)

// engineArgs returns the plan's args for the flags of cli_params, and for more.
func (e experiment) engineArgs(more ...string) map[string]any {
	given := e.Get("inference_spec", "cli_params")
	words, err := pyconfig.Words(given.Text())
	if err != nil {
		given.Fail("%v", err)
	}
	values := map[string][]string{}
	var flag string // the one that the next value belongs to
	for _, word := range slices.Concat(words, more) {
		switch {
		case flagWord.MatchString(word):
			name, value, joined := strings.Cut(word, "=")
			flag = strings.TrimPrefix(name, "--")
			values[flag] = nil
			if joined {
				values[flag] = []string{value}
			}
		case flag == "":
			given.Fail("%q follows no flag", word)
		default:
			values[flag] = append(values[flag], word)
		}
	}
	args := map[string]any{}
	for name, list := range values {
		switch {
		case name == "host" || name == "port":
			// These are dropped, because inferbench chooses where the server listens.
		case list == nil:
			args[name] = true
		default:
			args[name] = map[string]any{"literal": list}
		}
	}
	return args
}

// setDJLProperties turns serving.properties into the environment variables that DJL reads in place of that file.
func (e experiment) setDJLProperties(env map[string]any) {
	properties := e.Get("inference_spec", "container_params", "serving.properties").Or(e.Get("serving.properties"))
	env["OPTION_MODEL_ID"] = e.Get("model_id").Text()
	for line := range strings.Lines(properties.Text()) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			properties.Fail("%q is not name=value", line)
		}
		env[djlVariable(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
}

// djlVariable returns the environment variable that stands for a property.
func djlVariable(property string) string {
	switch {
	case property == "engine":
		property = "option.engine"
	case !strings.HasPrefix(property, "option."):
		property = "serving." + property
	}
	return strings.ToUpper(strings.ReplaceAll(property, ".", "_"))
}

// setDJLCopies gives each copy of the server its own GPUs, because DJL loads the model on every GPU that it sees.
// With "model_copies: auto" that is what the config wants, so nothing is set.
func (e experiment) setDJLCopies(v plan.Values, env map[string]any) {
	const maxGPUs = 64
	copies := e.spec("model_copies")
	if strings.EqualFold(copies.Text(), "auto") {
		return
	}
	inProperties, _ := strconv.Atoi(fmt.Sprint(env["OPTION_TENSOR_PARALLEL_DEGREE"]))
	gpusPerCopy := max(e.spec("tp_degree").Int(1, 1), inProperties)
	switch {
	case strings.EqualFold(copies.Text(), "max"):
		v["copies"] = "max"
		v["tensor_parallel"] = gpusPerCopy
	case copies.Int(1, 1) > 1:
		v["copies"] = fmt.Sprint("max ", min(copies.Int(1, 1), maxGPUs))
		v["tensor_parallel"] = gpusPerCopy
	case env["CUDA_VISIBLE_DEVICES"] == nil:
		var devices []string
		for i := range min(gpusPerCopy, maxGPUs) {
			devices = append(devices, strconv.Itoa(i))
		}
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(devices, ",")
	}
}

// setNeuronCopies gives each copy of the server the devices that its tensor parallel degree takes, at two cores each.
func (e experiment) setNeuronCopies(v plan.Values) {
	copies := e.spec("model_copies")
	v["neuron_devices"] = (e.spec("tp_degree").Int(1, 1) + 1) / 2
	switch {
	case strings.EqualFold(copies.Text(), "auto"):
		v["neuron_devices"] = "all"
	case strings.EqualFold(copies.Text(), "max"):
		v["copies"] = "max"
	case copies.Int(1, 1) > 1:
		v["copies"] = fmt.Sprint("max ", copies.Int(1, 1))
	}
}

// Images returns the Docker images of the servers that the config starts.
func (b *Benchmark) Images() []string {
	var images []string
	for _, e := range b.experiments {
		if b.deploys(e) && b.unsupported(e) == "" {
			images = append(images, e.Get("image_uri").Text())
		}
	}
	return images
}

// image returns the experiment's Docker image, or "" if it has none, which some configs write as None.
func (e experiment) image() string {
	if image := e.Get("image_uri").Text(); image != "None" {
		return image
	}
	return ""
}
