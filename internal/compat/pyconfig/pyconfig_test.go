package pyconfig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestYAMLIsReadAsPythonDoes(t *testing.T) {
	const config = `base: &base {a: 1, b: 2}
set:
  b: off
  <<: *base
  c: 'yes'
  d: no
  d: Yes
  e:
  f: [0.5, 0-92]
`
	root, err := Parse("c.yml", config, "")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"a":1,"b":false,"c":"yes","d":true,"e":null,"f":[0.5,"0-92"]}`
	if got := plan.Format(root.Get("set").JSON()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	root.Get("set", "c").Int(0, 0)
	if !strings.HasPrefix(fmt.Sprint(root.Err()), `c.yml:5: c: "yes" is not a number`) {
		t.Error(root.Err())
	}
}

// fieldAndLine fills an unknown placeholder with what Format says of it.
func fieldAndLine(field string, line int) string { return fmt.Sprint(field, line) }

func TestFormat(t *testing.T) {
	got := Format("{a} ${{HOME}} {{{a}}}\n{b}", map[string]string{"a": "{x}"}, fieldAndLine)
	if want := "{x} ${HOME} {{x}}\n{b}2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWords(t *testing.T) {
	got, err := Words(`-A p="--a 1 \"b\"" 'c d'e f\ g ""`)
	want := []string{"-A", `p=--a 1 "b"`, "c de", "f g", ""}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Words(`a "b`); err == nil {
		t.Error("an open quote passed")
	}
}
