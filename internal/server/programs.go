package server

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// Programs returns the files of this machine that decide what a server is, where its plan does not name them as
// files: an engine's usual program, or the scripts of a command. Some of them may not exist.
func Programs(spec Spec) []string {
	l, err := newLaunch(spec, spec.Port)
	switch {
	case err != nil || spec.Image != "" || spec.Program != "":
		return nil
	case spec.Command != "":
		return scriptsOf(spec)
	case l.preset.program == "":
		return nil // It is this binary, which may be upgraded between a run and its resumption.
	}
	return []string{l.program}
}

// scriptsOf leaves out a command's other words, which may name files that it writes.
func scriptsOf(spec Spec) []string {
	var scripts []string
	for i, word := range strings.Fields(spec.Command) {
		word = strings.Trim(word, `'"`)
		if i == 0 && strings.Contains(word, "/") || slices.Contains([]string{".sh", ".py"}, filepath.Ext(word)) {
			scripts = append(scripts, plan.Cell{Dir: spec.Dir}.Path(word))
		}
	}
	return scripts
}
