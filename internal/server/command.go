package server

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/shell"
)

// ownCommand returns the user's command, or with none the arguments for an image's own entrypoint.
func (l *launch) ownCommand() ([]string, error) {
	args := flags(l.Args)
	text := l.Command + " " + strings.Join(args, " ")
	if err := l.checkPlaceholders(text); err != nil {
		return nil, err
	}

	l.set("PORT", l.port)
	if !uses(text, "{model}") { // a server that is handed a model chooses its own name for it
		l.served = l.Model
	}
	for i, arg := range args {
		args[i] = l.fill(arg, func(value, _ string) string { return value })
	}
	if l.Command == "" {
		return args, nil
	}
	script := l.fill(strings.TrimSpace(l.Command), l.inScript)
	for _, arg := range args {
		script += " " + shell.Quote(arg)
	}
	l.program = "/bin/sh"
	return []string{"-c", script}, nil
}

// checkPlaceholders refuses a command line that would not get the plan's settings, or that contradicts them.
func (l *launch) checkPlaceholders(text string) error {
	port := l.arg("port")
	switch {
	case l.Command == "" && l.Port == 0 && !uses(text, "{port}"):
		return errors.New("port: missing: give the port that the image listens on, " +
			"or an engine or a command to start in it")
	case l.TensorParallel > 0 && l.Copies == 0 && !uses(text, "{tensor_parallel}"): // a copy sees only that many GPUs
		return errors.New("tensor_parallel would not reach the server: put {tensor_parallel} in command or args")
	case l.Model == "" && uses(text, "{model}"):
		return errors.New("model: missing: there is a {model} to fill in")
	case port != "" && port != "{port}" && port != strconv.Itoa(l.Port):
		return errors.New(`args: port is not where the server will be looked for: write "{port}", or set the key port`)
	case l.arg("host") != "" && strings.Contains(l.Command, "{host}"):
		return errors.New("args: host clashes with the command's {host}")
	}
	return nil
}

// uses reports whether text has a placeholder such as {port}. The shell's own ${port} does not count.
func uses(text, placeholder string) bool {
	return strings.Count(text, placeholder) > strings.Count(text, "$"+placeholder)
}

var placeholder = regexp.MustCompile(`\$?\{(port|host|model|tensor_parallel)\}`)

// fill replaces the placeholders in text with their escaped values. Escape is also given the text before each.
func (l *launch) fill(text string, escape func(value, before string) string) string {
	values := map[string]string{
		"{port}": l.port, "{host}": l.host, "{model}": l.model,
		"{tensor_parallel}": strconv.Itoa(max(1, int(l.TensorParallel))),
	}
	var filled strings.Builder
	copied := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		value, ours := values[text[at[0]:at[1]]] // one with a $ is the shell's own variable
		if ours {
			filled.WriteString(text[copied:at[0]] + escape(value, text[:at[0]]))
			copied = at[1]
		}
	}
	return filled.String() + text[copied:]
}

// modelVariable holds a model's name that is not safe to write into a script.
const modelVariable = "INFERBENCH_MODEL"

// inScript returns what stands for a value after that much of a script. Only a model's name can need quotes. It goes in
// a variable, which the shell never runs as code, whatever quotes the user has put around it.
func (l *launch) inScript(value, before string) string {
	if shell.Quote(value) == value {
		return value
	}
	l.variables = append(l.variables, variable{name: modelVariable, value: value, secret: true})
	return shell.Expansion(modelVariable, before)
}
