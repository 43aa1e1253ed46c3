package plan

import (
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A Class is one kind of traffic in a mix. A workload key that it does not give is taken from beside the mix.
type Class struct {
	Name    string  `key:"name" help:"what results call the class: letters, digits, - and _"`
	Weight  float64 `key:"weight" default:"1" min:"0.000001" max:"1000000000" help:"its share of the arrivals is this over the sum of the weights"`
	Model   string  `key:"model" help:"the model or LoRA adapter that its requests name (default: the server's)"`
	Headers Headers `key:"headers" is:"setting" help:"HTTP headers of its requests, beside the server's; a value may hold ${VARIABLE}"`
	SLO     SLO     `key:"slo" is:"setting" help:"its own limits, beside the plan's or in place of those of the same name"`
	Workload

	// Given names the keys that the class sets itself. Once it is resolved, it holds only those that would be
	// mistaken for unset: they are at their default, and the key beside the mix is not.
	Given []string `json:",omitempty"`
}

// MaxClasses is the most classes that a mix may have.
const MaxClasses = 100

const mixKey = "mix"

var className = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func (c *Class) noteGiven(name string)  { c.Given = append(c.Given, name) }
func (c *Class) gives(name string) bool { return slices.Contains(c.Given, name) }

// A ClassCell is a class of a mix as a cell of its own: with the class's workload, model and headers, and with its
// share of the requests.
type ClassCell struct {
	Cell
	Class string
	// Share is its part of the arrivals. OwnModel is the model that it names, if it does.
	Share    float64
	OwnModel string
}

// Classes returns the classes of a mix, and nothing for any other cell.
func (c Cell) Classes() []ClassCell {
	classes, _ := c.classes() // The cell was checked when it was resolved.
	return classes
}

func (c Cell) classes() ([]ClassCell, *keyError) {
	var classes []ClassCell
	for _, class := range c.Mix {
		classes = append(classes, c.classCell(class))
	}
	c.shareRequests(classes)
	for i := range classes {
		class := &classes[i]
		if err := class.resolveWorkload(); err != nil {
			return classes, invalid(mixKey, "class %s: %s: %s", class.Class, err.key, err.problem)
		}
		class.Workload.ModelGiven = c.Workload.ModelGiven || class.OwnModel != ""
	}
	return classes, nil
}

func (c Cell) classCell(class Class) ClassCell {
	var weights float64
	for _, other := range c.Mix {
		weights += other.Weight
	}
	own := ClassCell{Cell: c, Class: class.Name, Share: class.Weight / weights, OwnModel: class.Model}
	own.Mix = nil
	own.Workload = class.Workload
	for _, k := range workloadKeys() {
		if k.atDefault(own.fields()) && !class.gives(k.Name) {
			k.in(own.fields()).Set(k.in(c.fields()))
		}
	}
	own.Workload.ExtraBody = mergeObjects(c.Workload.ExtraBody, class.ExtraBody)
	if class.Model != "" {
		own.Server.Model = class.Model
	}
	own.Server.Headers = c.Server.Headers.with(class.Headers)

	// Two classes of one shape must not draw the same lengths and words.
	seed := fnv.New32a()
	fmt.Fprint(seed, c.Seed, " ", class.Name)
	own.Seed = int(seed.Sum32() >> 1)
	return own
}

// workloadKeys returns the keys that a class may take from beside its mix.
func workloadKeys() keySet {
	return slices.DeleteFunc(slices.Clone(Keys), func(k *Key) bool {
		return k.Section != "workload" || k.Name == mixKey
	})
}

// mergeObjects returns the fields of both, at any depth. Where they differ, it takes those of over.
func mergeObjects(under, over map[string]any) map[string]any {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	for name, value := range over {
		inner, isObject := value.(map[string]any)
		if existing, wasObject := both[name].(map[string]any); isObject && wasObject {
			value = mergeObjects(existing, inner)
		}
		both[name] = value
	}
	return both
}

// shareRequests gives each class its part of the cell's number of requests. Weights are shares of the arrivals, and
// a conversation is one arrival of several requests.
func (c Cell) shareRequests(classes []ClassCell) {
	if c.Load.Requests == 0 || classes == nil {
		return
	}
	shares, turns := make([]float64, len(classes)), make([]int, len(classes))
	for i, class := range classes {
		shares[i], turns[i] = class.Share, class.Workload.TypicalRequests()
	}
	for i, requests := range pace.Apportion(c.Load.Requests, shares, turns) {
		classes[i].Load.Requests = requests
	}
}

// resolveMix takes the place of resolveWorkload in a cell that has a mix.
func (c *Cell) resolveMix() *keyError {
	c.Workload.ModelGiven = c.Server.Model != "" && !c.Server.Managed()
	images := func(class Class) bool { return class.Images != "" || c.Workload.Images != "" }
	if c.Load.Requests == 0 && c.Load.Duration == 0 && slices.ContainsFunc(c.Mix, images) {
		c.Load.Requests = imageRequests
	}
	classes, err := c.classes()
	if err != nil {
		return err
	}
	for _, class := range classes {
		switch {
		case class.Load.Replay:
			return invalid(mixKey, "class %s: a trace has its own times, and a mix has one arrival process: "+
				"give the file as the class's dataset", class.Class)
		case c.Load.Requests > 0 && class.Load.Requests == 0:
			return invalid("requests", "%d leave none for the class %s", c.Load.Requests, class.Class)
		case class.OwnModel != "" && !api.Lookup(c.Server.API).NeedsModel:
			return invalid(mixKey, "class %s: requests in the protocol %s name no model", class.Class, c.Server.API)
		}
	}
	return nil
}

// resolveClasses checks the classes' names, and moves their limits into the cell's SLO.
func (c *Cell) resolveClasses() *keyError {
	if len(c.Mix) > MaxClasses {
		return invalid(mixKey, "has %d classes, and the limit is %d", len(c.Mix), MaxClasses)
	}
	c.Mix = slices.Clone(c.Mix) // Other cells share the list.
	var names []string
	for i := range c.Mix {
		class := &c.Mix[i]
		if !className.MatchString(class.Name) {
			return invalid(mixKey, "class %d needs a name of up to 64 letters, digits, - and _", i+1)
		}
		if err := checkPublicName(mixKey, class.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, class.Name) }) {
			return invalid(mixKey, "two classes are called %s: give each a name of its own", class.Name)
		}
		if class.SLO.Classes != nil {
			return invalid(mixKey, "class %s: its slo is its own, so its limits name no class", class.Name)
		}
		names = append(names, class.Name)
		c.SLO = c.SLO.withClass(class.Name, class.SLO)
		class.SLO = SLO{}
		c.IgnoreEOSGiven = c.IgnoreEOSGiven || class.gives("ignore_eos")
		class.Given = c.overridesWithDefaults(*class)
	}
	if err := c.SLO.CheckClasses(names); err != nil {
		return invalid("slo", "%v", err)
	}
	return nil
}

// overridesWithDefaults names the keys that a class sets back to their default.
func (c *Cell) overridesWithDefaults(class Class) []string {
	own := Cell{Workload: class.Workload}
	var names []string
	for _, k := range workloadKeys() {
		if class.gives(k.Name) && k.atDefault(own.fields()) && !k.atDefault(c.fields()) {
			names = append(names, k.Name)
		}
	}
	return names
}

// classHeaders returns the classes' headers, which are no part of the cell's identity.
func (c Cell) classHeaders() []Headers {
	var all []Headers
	for _, class := range c.Mix {
		all = append(all, class.Headers)
	}
	return all
}

// overrideInClasses lets a flag override a key that the classes of a plan file set themselves.
// Their extra bodies stay, since they are merged with the flag's.
func (d *document) overrideInClasses(k *Key) {
	if k.Section != "workload" && k.Name != "slo" || k.Name == "extra_body" {
		return
	}
	for _, section := range yamlfile.Items(yamlfile.Get(d.root, "workload")) {
		for _, class := range yamlfile.Items(yamlfile.Get(section, mixKey)) {
			if class.Kind != yaml.MappingNode || class.Line == 0 {
				continue
			}
			for i := 0; i+1 < len(class.Content); i += 2 {
				if class.Content[i].Value == k.Path[0] {
					class.Content = slices.Concat(class.Content[:i], class.Content[i+2:])
					break
				}
			}
		}
	}
}

// mixText shows a mix as its names and weights. A short digest tells it from one that differs in something else.
func mixText(mix any) string {
	classes, isList := mix.([]any)
	if !isList {
		return Format(mix)
	}
	var parts []string
	for _, class := range classes {
		keys, _ := class.(map[string]any)
		part := Format(keys["name"])
		if weight, given := keys["weight"]; given {
			part += ":" + Format(weight)
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("%s#%.6s", strings.Join(parts, ","), Params{mixKey: mix}.ID())
}

// givesExplicitly reports whether a struct must show a key even at its default.
func givesExplicitly(root reflect.Value, name string) bool {
	class, isClass := root.Addr().Interface().(*Class)
	return isClass && class.gives(name)
}
