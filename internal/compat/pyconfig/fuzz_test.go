package pyconfig

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func FuzzFormatKeepsTextAndValues(f *testing.F) {
	f.Add("a: {b}\n${{", "{b} }}", "}\n")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		escape := strings.NewReplacer("{", "{{", "}", "}}").Replace
		text := escape(before) + "{a}" + escape(after) + "{b}"
		got := Format(text, map[string]string{"a": value}, fieldAndLine)
		lastLine := 1 + strings.Count(before+after, "\n")
		want := fmt.Sprint(before, value, after, "{b}", lastLine)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzQuotedWordsComeBack(f *testing.F) {
	f.Add("it's \\\n", `"$a" \`)
	f.Fuzz(func(t *testing.T, a, b string) {
		singleQuoted := "'" + strings.ReplaceAll(a, "'", `'\''`) + "'"
		doubleQuoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(b) + `"`
		line := singleQuoted + " " + doubleQuoted
		got, err := Words(line)
		if err != nil || !slices.Equal(got, []string{a, b}) {
			t.Errorf("%s gave %q, %v", line, got, err)
		}
	})
}
