package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Set gives a key the values of its flag, in every section of the plan.
func (p *Plan) Set(k *Key, values ...string) error {
	n, err := k.fromFlag(values)
	if err != nil {
		return fmt.Errorf("--%s: %w", k.Flag, err)
	}
	if p.documents[0].dir != "" {
		k.visit(n, makePathsAbsolute)
	}
	clearLines(n)
	for _, d := range p.documents {
		for _, section := range d.sections(k.Section) {
			k.override(descend(section, k.groups()...), n)
		}
		d.overrideInClasses(k)
	}
	return nil
}

// SetURLs makes each server of the plan several: one at each address, named url-1, url-2 and so on.
// The names are not the addresses, since an address is no part of a cell's identity.
func (p *Plan) SetURLs(urls []string) error {
	for _, d := range p.documents {
		servers := d.sections("server")
		if len(servers) != 1 {
			return errors.New("--url: the plan already lists several servers, so give each its url there")
		}
		prefix := cmp.Or(scalars(servers[0])["name"], "url")
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for i, url := range urls {
			server := clone(servers[0])
			put(server, "name", stringScalar(fmt.Sprintf("%s-%d", prefix, i+1)))
			put(server, "url", scalar(url))
			list.Content = append(list.Content, server)
		}
		put(d.root, "server", list)
	}
	return nil
}

// Interleaves reports whether any document of the plan sets interleave.
func (p *Plan) Interleaves() bool {
	return slices.ContainsFunc(p.documents, func(d *document) bool {
		var on bool
		given := yamlfile.Get(d.root, "interleave")
		return given != nil && given.Decode(&on) == nil && on
	})
}

// makePathsAbsolute keeps a flag's path relative to the working directory, in a plan that is somewhere else.
func makePathsAbsolute(k *Key, n *yaml.Node) {
	if !k.isRelativeToPlan() {
		return
	}
	for _, item := range yamlfile.Items(n) {
		if _, err := os.Stat(item.Value); err == nil {
			item.Value, _ = filepath.Abs(item.Value) // Stat has shown that there is a working directory.
		}
	}
}

// override gives the key a value in one mapping. A perName value keeps the names that n lacks.
func (k *Key) override(mapping, n *yaml.Node) {
	given := yamlfile.Get(mapping, k.word())
	if given == nil || !k.isPerName() {
		put(mapping, k.word(), clone(n))
		return
	}
	for name, v := range yamlfile.Pairs(n) {
		put(given, name.Value, v)
	}
}

// fromFlag turns the uses of a flag into what a plan file would hold.
func (k *Key) fromFlag(uses []string) (*yaml.Node, error) {
	if r, ok := k.zero().(flagReader); ok {
		return r.fromFlag(uses)
	}
	if err := k.checkThousands(uses); err != nil {
		return nil, err
	}
	return k.flagNode(k.splitAxis(uses), scalar), nil
}

var (
	paddedGroup = regexp.MustCompile(`(^|[,~]|\.\.)\s*[1-9]\d{0,2},0\d\d($|\D)`)
	oneGroup    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
)

// checkThousands refuses a comma that is meant to part thousands, as in 1,024, where it would part two values.
// No list has a value that starts with 0. A length that is a power of two, such as 8,192, is refused too.
func (k *Key) checkThousands(uses []string) error {
	if !k.isAxis() || k.typ.Kind() == reflect.String {
		return nil
	}
	for _, use := range uses {
		n, _ := strconv.ParseUint(strings.ReplaceAll(use, ",", ""), 10, 64) // 0 where it is no number
		roundLength := strings.HasSuffix(k.Name, "_tokens") && oneGroup.MatchString(use) && bits.OnesCount64(n) == 1
		if paddedGroup.MatchString(use) || roundLength {
			return fmt.Errorf("a comma parts the values of a sweep, so %q is not one number\n"+
				"Write thousands without a comma, as in 1024; to sweep these values, give the flag once for each", use)
		}
	}
	return nil
}

// splitAxis splits the uses of a flag at their commas, if the key may be an axis.
func (k *Key) splitAxis(uses []string) []string {
	if !k.isAxis() {
		return uses
	}
	return splitAtCommas(uses)
}

// flagNode returns a list of a flag's values if they make an axis, and otherwise the last of them.
func (k *Key) flagNode(values []string, newNode func(string) *yaml.Node) *yaml.Node {
	if len(values) == 1 || !k.isAxis() {
		return newNode(values[len(values)-1])
	}
	list := newList()
	for _, v := range values {
		list.Content = append(list.Content, newNode(v))
	}
	return list
}

func splitAtCommas(uses []string) []string {
	var parts []string
	for part := range strings.SplitSeq(strings.Join(uses, ","), ",") {
		parts = append(parts, strings.TrimSpace(part))
	}
	return parts
}

// mappingFromFlag reads pairs in which the first of the separators divides a name from its value.
func mappingFromFlag(pairs []string, separators, usage string) (*yaml.Node, error) {
	mapping := newMapping()
	for _, pair := range pairs {
		i := strings.IndexAny(pair, separators)
		if i < 0 {
			return nil, errors.New(usage)
		}
		name, text := strings.TrimSpace(pair[:i]), strings.TrimSpace(pair[i+1:])
		put(mapping, name, scalar(text))
	}
	return mapping, nil
}

// Flags returns the arguments of 'inferbench run' that make this cell alone, without its secrets.
func (c Cell) Flags() []string {
	names := secretRefs{}
	if c.Server.Managed() {
		c.Server.URL = "" // The run chose it, and the next one chooses another.
	} else if c.Server.URL != "" {
		c.Server.URL = names.address(c.Server.URL)
	}
	c.Server.Path = names.path(c.Server.Path)
	c.Interleave = false // One cell has none to take turns with.
	if c.Probe > 0 {
		c.Load.Search = ""
		c.Load.SearchMax = Default().Load.SearchMax
	}
	return Keys.flags(c.fields(), c.Moved)
}

func (keys keySet) flags(root reflect.Value, moved map[string]any) []string {
	var args []string
	for _, k := range keys {
		v, isDefault := k.plain(root, moved)
		if isDefault || k.Flag == "" {
			continue
		}
		flag := "--" + k.Flag
		words := []string{flag, Format(v)}
		if given, ok := moved[k.Name+movedFlags]; ok {
			words = texts(given)
		} else if w, ok := k.valueAsGiven(root, moved).(flagWriter); ok {
			words = w.toFlags(flag)
		}
		args = append(args, maskWords(words, k, v)...)
	}
	return args
}

// valueAsGiven returns the key's value. For a List whose files have been moved, it holds the names that the plan gave.
func (k *Key) valueAsGiven(root reflect.Value, moved map[string]any) value {
	current := k.valueAt(k.in(root))
	given, isMoved := moved[k.Name]
	if _, isList := current.(*List); !isList || !isMoved {
		return current
	}
	return new(List(texts(given)))
}

// texts reads a list in Cell.Moved. It is a []string here, and a []any once the cell has travelled to a host as JSON.
func texts(list any) []string {
	var all []string
	for _, text := range reflect.ValueOf(list).Seq2() {
		all = append(all, fmt.Sprint(text.Interface()))
	}
	return all
}
