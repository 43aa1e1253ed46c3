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
		args[i] = l.fill(arg, func(value string) string { return value })
	}
	if l.Command == "" {
		return args, nil
	}
	script := l.fill(strings.TrimSpace(l.Command), shell.Quote)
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

// fill replaces the placeholders in text with their escaped values.
func (l *launch) fill(text string, escape func(string) string) string {
	values := map[string]string{
		"{port}": l.port, "{host}": l.host, "{model}": l.model,
		"{tensor_parallel}": strconv.Itoa(max(1, int(l.TensorParallel))),
	}
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if name[0] == '$' { // the shell's own variable
			return name
		}
		return escape(values[name])
	})
}
