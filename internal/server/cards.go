package server

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// AllCards is what ContainerGPUs returns for a container that has every card of the machine.
const AllCards = "all"

var (
	dockerChoosesGPUs  = regexp.MustCompile(`VISIBLE_DEVICES|/dev/nvidia|nvidia\.com/gpu|--env-file`)
	commandChoosesGPUs = regexp.MustCompile(`VISIBLE_DEVICES=|--gpus\b|--device[-_]ids|--base[-_]gpu[-_]id`)
	dockerDevices      = regexp.MustCompile(`device=((?:(?:\d+|(?:GPU|MIG)-[\w-]+),?)+)`)
)

// ContainerGPUs returns the cards that docker_args give a container, written as CUDA_VISIBLE_DEVICES is, or AllCards.
// It returns "" where they leave the choice to us, and an error where their choice cannot be known.
func ContainerGPUs(s plan.Server) (string, error) {
	if s.Image == "" || s.Pod.InImage {
		return "", nil
	}
	if word := dockerChoosesGPUs.FindString(strings.Join(s.DockerArgs, " ")); word != "" {
		return "", fmt.Errorf("docker_args may choose them with %s", word)
	}
	l := launch{Spec: Spec{Server: s}}
	gpus := strings.Trim(l.dockerArg("--gpus"), `"'`)
	switch {
	case gpus == "all", l.dockerArg("--privileged") != "":
		return AllCards, nil
	case gpus == "":
		return "", nil
	}
	if match := dockerDevices.FindStringSubmatch(gpus); match != nil {
		return strings.TrimSuffix(match[1], ","), nil
	}
	count, err := strconv.Atoi(strings.TrimPrefix(gpus, "count="))
	if err != nil || count < 1 || count > mostRanks {
		return "", fmt.Errorf("docker_args has --gpus %s", gpus)
	}
	return strings.Join(series(0, 1, count), ","), nil
}

// mostRanks bounds a number of GPUs that is read from an engine's flags.
const mostRanks = 4096

// GPUsUsed returns which of the visible GPUs are a server's: each as its place among them, from 0, or as a UUID.
// The error says why that cannot be known. The server's "all" and "max" must have been turned into numbers.
func GPUsUsed(spec Spec) ([]string, error) {
	if spec.Copies > 0 {
		return series(0, 1, min(int(spec.Copies)*spec.Footprint().Each(), spec.GPUs)), nil
	}
	if word := commandChoosesGPUs.FindString(spec.Command); word != "" {
		return nil, fmt.Errorf("the command chooses them with %s", word)
	}
	l := &launch{Spec: spec, preset: presets[spec.Engine]}
	if err := l.addConfig(); err != nil {
		return nil, err
	}
	count := l.ranks()
	if ids := l.arg("device-ids"); ids != "" {
		named := parseDevices(ids)
		return named[:min(len(named), cmp.Or(count, len(named)))], nil
	}
	if l.Engine == "llama.cpp" {
		if named := l.llamaCppGPUs(); named != nil {
			return named, nil
		}
	}
	first := l.number(0, "base-gpu-id")
	step := l.number(1, "gpu-id-step")
	switch {
	case count > 0:
		return series(first, step, count), nil
	case first > 0 || step > 1:
		return nil, errors.New("args say where they begin, but not how many they are")
	}
	return series(0, 1, spec.GPUs), nil
}

// addConfig adds the settings of the engine's config file after the args, which outrank them.
func (l *launch) addConfig() error {
	file := l.arg("config")
	if file == "" || l.preset.defaultGPUs == 0 {
		return nil
	}
	if l.Image != "" && !l.Pod.InImage {
		return fmt.Errorf("the config file %s is in the container", file)
	}
	documents, err := yamlfile.Read(l.abs(file))
	if err != nil {
		return err
	}
	l.Args = slices.Clone(l.Args)
	for _, document := range documents {
		for name, value := range yamlfile.Pairs(document) {
			var items []string
			for _, item := range value.Content {
				items = append(items, item.Value)
			}
			text := cmp.Or(value.Value, strings.Join(items, ","))
			l.Args = append(l.Args, plan.Arg{Name: name.Value, Values: []string{text}, Switch: text == "false"})
		}
	}
	return nil
}

// ranks returns how many GPUs the engine takes, or 0 if it may take all that it sees.
func (l *launch) ranks() int {
	tensor := cmp.Or(int(l.TensorParallel), l.number(l.preset.defaultGPUs, "tensor-parallel-size", "tp-size", "tp"))
	pipeline := l.number(1, "pipeline-parallel-size", "pp-size", "pp")
	data := l.number(1, "data-parallel-size", "dp-size", "dp")
	if l.arg("enable-dp-attention") != "" { // SGLang then divides the tensor ranks among the replicas.
		data = 1
	}
	return min(tensor*pipeline*l.number(data, "data-parallel-size-local", "dpl"), mostRanks)
}

// number returns the whole number that the user gave to a flag of any of these names.
func (l *launch) number(otherwise int, names ...string) int {
	n, err := strconv.Atoi(l.arg(names...))
	if err != nil || n < 0 || n > mostRanks {
		return otherwise
	}
	return n
}

// llamaCppGPUs returns the GPUs that llama.cpp's own flags choose, or nil.
func (l *launch) llamaCppGPUs() []string {
	var named []string
	if devices := l.arg("device", "dev"); devices != "" {
		named = parseDevices(strings.ReplaceAll(strings.TrimPrefix(devices, "none"), "CUDA", ""))
	}
	mode := l.arg("split-mode", "sm")
	single := mode == "none" || mode == "" && l.TensorParallel == 1
	main := l.number(0, "main-gpu", "mg")
	switch {
	case single && named == nil:
		return series(main, 1, 1)
	case single && main < len(named):
		return named[main : main+1]
	}
	return named
}

func series(first, step, count int) []string {
	var numbers []string
	for i := range count {
		numbers = append(numbers, strconv.Itoa(first+i*step))
	}
	return numbers
}
