package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/plan"
)

var (
	promptColumns = []string{"conversations", "messages", "prompt", "text", "question"}
	lengthColumns = []string{"output_tokens", "max_tokens", "max_completion_tokens"}
	underscored   = strings.NewReplacer(" ", "_", "-", "_")
	// placeholder matches a {column} of a template, or a doubled brace, which stands for one.
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{[\pL_][\pL\pN_ .-]*\}`)
)

// columns are a row's values. Names match in any letter case, and with spaces, hyphens and underscores alike.
type columns struct {
	names  []string
	values []gjson.Result
}

func columnsOf(row string) columns {
	var c columns
	for name, value := range gjson.Parse(row).ForEach {
		c.names = append(c.names, name.Str)
		c.values = append(c.values, value)
	}
	return c
}

// index returns the place of a column, or -1. An exact match comes before a loose one.
func (c columns) index(name string) int {
	exact := slices.Index(c.names, name)
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(c.names, func(has string) bool {
		return strings.EqualFold(underscored.Replace(strings.TrimSpace(has)), underscored.Replace(name))
	})
}

// find returns the first of those columns that has a value. If all that exist are null, it returns a null that exists.
func (c columns) find(names ...string) gjson.Result {
	var found gjson.Result
	for _, name := range names {
		i := c.index(name)
		if i < 0 {
			continue
		}
		found = c.values[i]
		if found.Type != gjson.Null {
			break
		}
	}
	return found
}

func (c columns) need(name string) (gjson.Result, error) {
	value := c.find(name)
	if !value.Exists() {
		return gjson.Result{}, fmt.Errorf("no column %q; there are: %.500s", name, strings.Join(c.names, ", "))
	}
	return value, nil
}

// match reports whether the row has those values, in the columns that it has.
func (c columns) match(wanted plan.Object) bool {
	for name, want := range wanted {
		value := c.find(name)
		if value.Exists() && value.String() != plan.Format(want) {
			return false
		}
	}
	return true
}

// prompt returns the value that the request is made from, and checks that the other columns are there.
func (c columns) prompt(spec *Spec) (gjson.Result, error) {
	outputColumn := spec.OutputColumn + spec.LengthColumn // A plan has at most one of them.
	if outputColumn != "" {
		if _, err := c.need(outputColumn); err != nil {
			return gjson.Result{}, err
		}
	}
	switch {
	case spec.Prompt != "":
		return c.fill(spec.Prompt)
	case spec.PromptColumn != "":
		return c.need(spec.PromptColumn)
	}
	value := c.find(promptColumns...)
	if !value.Exists() {
		return gjson.Result{}, fmt.Errorf(
			"no column %s; there are: %.500s\nName one with --prompt-column, or fill them into --prompt",
			strings.Join(promptColumns, " or "), strings.Join(c.names, ", "))
	}
	return value, nil
}

// fill puts the row's values into a template.
func (c columns) fill(template string) (gjson.Result, error) {
	var namesColumn bool
	var firstErr error
	text := placeholder.ReplaceAllStringFunc(template, func(match string) string {
		if match == "{{" || match == "}}" {
			return match[:1]
		}
		namesColumn = true
		value, err := c.need(match[1 : len(match)-1])
		if firstErr == nil {
			firstErr = err
		}
		return value.String()
	})
	if !namesColumn {
		return gjson.Result{}, fmt.Errorf("--prompt has no {column} to fill; there are: %.500s",
			strings.Join(c.names, ", "))
	}
	return gjson.Result{Type: gjson.String, Str: text}, firstErr
}
