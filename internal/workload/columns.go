package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// placeholder matches a {column} of a template, or a doubled brace, which stands for one.
var placeholder = regexp.MustCompile(`\{\{|\}\}|\{[\pL_][\pL\pN_ .-]*\}`)

// columns are a row's values. Names match in any letter case, whatever spaces, hyphens and underscores they have.
type columns struct {
	names  []string
	values []gjson.Result
	read   []bool // what has been used, so that the user can be told of the rest
}

func columnsOf(row string) columns {
	var c columns
	for name, value := range gjson.Parse(row).ForEach {
		c.names = append(c.names, name.Str)
		c.values = append(c.values, value)
	}
	c.read = make([]bool, len(c.names))
	return c
}

// index returns the place of a column, or -1. An exact match comes before a loose one.
func (c columns) index(name string) int {
	exact := slices.Index(c.names, name)
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(c.names, func(has string) bool { return name != "" && sameName(has, name) })
}

// sameName is asked many times for each row, so it makes no copies.
func sameName(a, b string) bool {
	for {
		for a != "" && isGap(a[0]) {
			a = a[1:]
		}
		for b != "" && isGap(b[0]) {
			b = b[1:]
		}
		if a == "" || b == "" {
			return a == b
		}
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y && unicode.ToLower(x) != unicode.ToLower(y) {
			return false
		}
		a, b = a[xSize:], b[ySize:]
	}
}

func isGap(b byte) bool { return b == '_' || b == '-' || b <= ' ' }

// peek returns the first of those columns that has a value. If all that exist are null, it returns a null that exists.
func (c columns) peek(names ...string) gjson.Result {
	if i := c.first(names); i >= 0 {
		return c.values[i]
	}
	return gjson.Result{}
}

// find is peek for a value that is used.
func (c columns) find(names ...string) gjson.Result {
	if i := c.first(names); i >= 0 {
		c.read[i] = true
	}
	return c.peek(names...)
}

func (c columns) first(names []string) int {
	found := -1
	for _, name := range names {
		i := c.index(name)
		if i < 0 {
			continue
		}
		found = i
		if c.values[i].Type != gjson.Null {
			break
		}
	}
	return found
}

// text finds the first of those columns that holds any text.
func (c columns) text(names ...string) string {
	for _, name := range names {
		if c.peek(name).Str != "" {
			return c.find(name).Str
		}
	}
	return ""
}

// unread names the columns that hold something, and have not been used.
func (c columns) unread() []string {
	var names []string
	for i, name := range c.names {
		if !c.read[i] && c.values[i].String() != "" {
			names = append(names, name)
		}
	}
	return names
}

// follow finds a column, or what dots lead to inside one, as in turns.0.
func (c columns) follow(name string) gjson.Result {
	value := c.find(name)
	column, path, nested := strings.Cut(name, ".")
	if nested && !value.Exists() {
		return decoded(c.find(column)).Get(path)
	}
	return value
}

// need is follow for a value that must be there.
func (c columns) need(name string) (gjson.Result, error) {
	value := c.follow(name)
	if !value.Exists() {
		return gjson.Result{}, fmt.Errorf("no column %q; there are: %.500s", name, strings.Join(c.names, ", "))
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
