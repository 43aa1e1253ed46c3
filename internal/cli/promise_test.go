package cli_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

var surfaceOf = flag.String("surface", "", "write testdata/surface/NAME.txt, for a release of that name")

// A surface is all that a script may rely on, with a line for each flag, plan key, exit code and JSON field.
type surface []string

func (s *surface) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (s *surface) addCommands(t *testing.T) {
	for _, c := range readCommands(t).all() {
		s.add("command %q", c.name())
		for _, name := range c.flags {
			if name != "" {
				s.add("flag %s %s", c.name(), name)
			}
		}
	}
}

// addPlanKeys adds each key of a JSON schema, and each word that a key takes.
func (s *surface) addPlanKeys(path string, schema gjson.Result) {
	for keyword, value := range schema.ForEach {
		switch keyword.Str {
		case "properties", "$defs":
			for name, property := range value.ForEach {
				s.add("key %s.%s", path, name)
				s.addPlanKeys(path+"."+name.Str, property)
			}
		case "enum":
			for _, word := range value.Array() {
				s.add("word %s %s", path, word)
			}
		default:
			if value.Type == gjson.JSON {
				s.addPlanKeys(path, value)
			}
		}
	}
}

// addFields adds the JSON fields of a type, each with the kind of its value. Within holds the types around it.
func (s *surface) addFields(path string, typ reflect.Type, within ...reflect.Type) {
	switch kind := typ.Kind(); {
	case slices.Contains(within, typ):
	case kind == reflect.Pointer:
		s.addFields(path, typ.Elem(), within...)
	case kind == reflect.Slice, kind == reflect.Array:
		s.addFields(path+"[]", typ.Elem(), within...)
	case kind == reflect.Map:
		s.addFields(path+".*", typ.Elem(), within...)
	case kind == reflect.Struct && typ.PkgPath() != "time":
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				s.addFields(path, field.Type, append(within, typ)...)
			} else if field.IsExported() && name != "-" {
				s.addFields(path+"."+name, field.Type, append(within, typ)...)
			}
		}
	case kind >= reflect.Int && kind <= reflect.Float64:
		s.add("field %s number", path)
	default:
		s.add("field %s %s", path, kind)
	}
}

func (s *surface) addExitCodes(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	out := filepath.Join(t.TempDir(), "run")
	for what, p := range map[string]*clitest.Process{
		"done":       run(t, url, "--requests", "2", "--out", out).Wait(),
		"invalid":    run(t, url, "--requests", "2", "--path", "/none").Wait(),
		"bad input":  run(t, url, "--requests", "none").Wait(),
		"missed SLO": run(t, url, "--requests", "2", "--slo", "e2e_p50=1us").Wait(),
		"undecided":  clitest.Run(t, "compare", out, out),
	} {
		s.add("exit %s %d", what, p.Code)
	}
}

func presentSurface(t *testing.T) surface {
	var s surface
	s.addCommands(t)
	s.addExitCodes(t)
	s.addPlanKeys("plan", gjson.Parse(clitest.Run(t, "plan", "--schema").Want(0).Out))
	preview := gjson.Parse(clitest.Run(t, "plan", "--engine", "sim", "--json").Want(0).Out)
	for name := range preview.Get("cells.0").ForEach {
		s.add("field plan.cells[].%s", name)
	}
	for name, v := range map[string]any{
		"results": results.Results{}, "compare": compare.Comparison{}, "requests": record.Record{},
		"telemetry": telemetry.Sample{}, "detail": measure.Detail{}, "fleet": fleet.Resource{},
	} {
		s.addFields(name, reflect.TypeOf(v))
	}
	slices.Sort(s)
	return slices.Compact(s)
}

// Each file was written by the release that it is named after, and must never be edited.
func TestNothingThatWasReleasedIsGone(t *testing.T) {
	t.Parallel()
	present := presentSurface(t)
	if *surfaceOf != "" {
		text := strings.Join(present, "\n") + "\n"
		if err := os.WriteFile("testdata/surface/"+*surfaceOf+".txt", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	releases, _ := filepath.Glob("testdata/surface/*.txt")
	if len(releases) == 0 {
		t.Fatal("no release was found")
	}
	for _, release := range releases {
		text, _ := os.ReadFile(release)
		for line := range strings.Lines(string(text)) {
			if _, kept := slices.BinarySearch(present, strings.TrimRight(line, "\r\n")); !kept {
				t.Errorf("%s: %s", release, line)
			}
		}
	}
}
