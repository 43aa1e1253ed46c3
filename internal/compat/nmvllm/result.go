package nmvllm

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

const (
	stampLayout = "20060102-150405"
	dateLayout  = "2006-01-02 15:04:05 MST"
	// unknown stands for what cannot be seen from outside the engine.
	unknown = "unknown"
)

// An outcome is a cell, and what it measured.
type outcome struct {
	*cell
	measured results.Cell
	run      results.Run
}

// save writes a result file for each cell. The files end up in charts,
// which show no warnings, so a cell that cannot be trusted gets no file.
func (s *suite) save(r *results.Results, dir string) error {
	byTitle := map[string]results.Cell{}
	for _, measured := range r.Cells {
		byTitle[measured.Name] = measured
	}
	saved := 0
	for _, c := range s.cells {
		measured, ran := byTitle[c.title]
		if !ran {
			continue
		}
		if !trustworthy(measured) {
			fmt.Fprintf(s.log, "No result file for %s, which is invalid or was cut short.\n", c.title)
			continue
		}
		o := outcome{cell: c, measured: measured, run: r.Run}
		if err := writeJSON(o.filePath(dir), o.result()); err != nil {
			return fmt.Errorf("save the result: %w", err)
		}
		saved++
	}
	fmt.Fprintf(s.log, "Results of %d of %d cells in %s\n", saved, len(s.cells), dir)
	return nil
}

func trustworthy(c results.Cell) bool {
	interrupted := slices.ContainsFunc(c.Warnings, func(w measure.Warning) bool { return w.Code == "interrupted" })
	return !interrupted && c.Verdict != measure.Invalid && c.DurationS != nil
}

func writeJSON(name string, v any) error {
	return store.WriteFile(name, func(w io.Writer) error {
		_, err := io.WriteString(w, dumps(v, 4))
		return err
	})
}

func (o outcome) epoch() float64 { return float64(o.measured.Started.UnixMilli()) / 1e3 }

// filePath returns the path of the cell's result file, whose name ends in the time that the cell started.
// While another cell's file has that name, the time moves on by a second. A resumed run finds its own file again.
func (o outcome) filePath(dir string) string {
	model := strings.ReplaceAll(o.text("model"), "/", "_")
	if o.script == serving {
		model = repr(o.load().rate) + "qps-" + path.Base(o.text("model"))
	}
	for at := o.measured.Started.Local(); ; at = at.Add(time.Second) {
		name := fmt.Sprintf("%s-%s-%s-%s.json", o.script.name, o.text("backend"), model, at.Format(stampLayout))
		candidate := filepath.Join(dir, name)
		text, err := os.ReadFile(candidate)
		if err != nil || o.isOwnResult(text) {
			return candidate
		}
	}
}

// isOwnResult reports whether a result file was written for this very measurement.
func (o outcome) isOwnResult(text []byte) bool {
	sameStart := gjson.GetBytes(text, "epoch_time").Num == o.epoch()
	sameCell := gjson.GetBytes(text, "inferbench.cell").Str == o.measured.ID
	return sameStart && sameCell
}

// gpuCountOr returns how many GPUs the model is spread over. Where that is
// all those of a running server, the number is not known, and it returns fallback.
func (o outcome) gpuCountOr(fallback any) any {
	text := o.measured.Params.Text("tensor_parallel")
	if text == "" {
		text = plan.Format(o.tensorParallel())
	}
	count, err := strconv.Atoi(text)
	if err != nil {
		return fallback
	}
	return count
}

// gpuNames lists the GPUs of the cell's host. It lists none for a server
// that was already running, because the host's GPUs say nothing of it.
func (o outcome) gpuNames() []any {
	if o.usesRunningServer() {
		return nil
	}
	var names []any
	for _, host := range o.run.Hosts {
		if host.Name != o.measured.Host && len(o.run.Hosts) > 1 {
			continue
		}
		for _, gpu := range host.GPUs {
			names = append(names, gpu.Name)
		}
	}
	return names
}

func (o outcome) gpuDescription() string {
	var name any = unknown
	if names := o.gpuNames(); names != nil {
		name = names[0]
	}
	return fmt.Sprintf("%v x %v", name, o.gpuCountOr(unknown))
}

// result returns the content of a result file, in the second version of nm-vllm's format.
func (o outcome) result() object {
	version := cmp.Or(o.measured.Server.Version, unknown)
	return object{
		{"json_schema_version", "0.0.0"},
		{"vllm_version", version},
		{"benchmarking_context", object{
			{"vllm_version", version},
			{"python_version", unknown},
			{"torch_version", unknown},
			{"torch_cuda_version", unknown},
			{"cuda_devices", unknown},
			{"cuda_device_names", o.gpuNames()},
		}},
		{"description", o.chartDescription()},
		{"gpu_description", o.gpuDescription()},
		{"date", o.measured.Started.Local().Format(dateLayout)},
		{"epoch_time", o.epoch()},
		{"script_name", o.script.name + ".py"},
		{"tensor_parallel_size", o.gpuCountOr(nil)},
		{"model", o.text("model")},
		{"tokenizer", o.tokenizer()},
		{"dataset", cmp.Or(o.text("dataset"), "synthetic")},
		{"script_args", o.scriptArgs()},
		{"metadata", o.metadata()},
		{"metrics", o.metrics()},
		{"inferbench", object{
			{"version", o.run.Version},
			{"cell", o.measured.ID},
			{"verdict", string(o.measured.Verdict)},
			{"includes_http", true},
		}},
	}
}

// chartDescription is part of a chart's name, so it keeps the config's own spellings and types.
func (c *cell) chartDescription() string {
	var switches, values object
	for _, s := range c.settings {
		if !s.fromScriptArgs {
			continue
		}
		switch {
		case s.node.Kind == yaml.SequenceNode: // A flag that was given as [].
			switches = append(switches, field{s.key, ""})
		case s.node.Style == 0 && gjson.Valid(s.node.Value): // A value without quotes, such as a number.
			values = append(values, field{s.key, loads(gjson.Parse(s.node.Value))})
		default:
			values = append(values, field{s.key, s.node.Value})
		}
	}
	args := dumps(append(switches, values...), 2)

	server := fmt.Sprint("max_model_len - ", c.maxLen())
	if c.script == serving {
		server = fmt.Sprintf("max-model-len - %d\nsparsity - %s", c.maxLen(), cmp.Or(c.text("sparsity"), "None"))
	}
	return fmt.Sprintf("%s\nmodel - %s\n%s\n%s %s", c.description, c.text("model"), server, c.script.name, args)
}

// scriptArgs returns the value of every flag of the script, as the script would have recorded it.
func (o outcome) scriptArgs() object {
	// These come from the run, in place of the config's values.
	actual := map[string]any{
		"description":                 o.chartDescription(),
		"tokenizer":                   o.tokenizer(),
		"max-model-len":               o.maxLen(),
		"num-warmup-prompts":          o.measured.Requests.Warmup,
		"server-tensor-parallel-size": o.gpuCountOr(nil),
		"server-args":                 o.serverArgs(),
	}
	if o.usesRunningServer() {
		actual["base-url"] = plan.PublicURL(o.text("base-url"))
	}
	var args object
	for _, a := range o.script.args {
		value, ok := actual[a.name]
		if !ok {
			value = o.value(a.plainName())
		}
		switch v := value.(type) {
		case load:
			value = []any{v.prompts, repr(v.rate)}
		case float64:
			value = repr(v)
		}
		args = append(args, field{strings.ReplaceAll(a.name, "-", "_"), value})
	}
	return args
}

// serverArgs returns the server's settings as the text of a Python dict.
func (o outcome) serverArgs() string {
	text := fmt.Sprintf("{'model': '%s', 'tokenizer': '%s', 'max-model-len': %d, 'tensor-parallel-size': %v",
		o.text("model"), o.tokenizer(), o.maxLen(), o.gpuCountOr("None"))
	if sparsity := o.text("sparsity"); sparsity != "" {
		text += fmt.Sprintf(", 'sparsity': '%s'", sparsity)
	}
	return text + "}"
}

func (o outcome) metadata() object {
	if o.script == throughput {
		return object{}
	}
	m := o.measured
	return object{
		{"completed", m.Requests.OK},
		{"duration", *m.DurationS},
		{"total_input", int64(m.Tokens.Input)},
		{"total_output", int64(m.Tokens.Output)},
		{"num_prompts", o.load().prompts},
		{"request_rate", rateValue(o.load().rate)},
	}
}
