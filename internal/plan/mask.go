package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A user may write a secret into any text, such as a command or a model's URL. It is used as it was given, and counts
// towards the cell's id, but is masked in all that is stored or shown.

// eachText calls f for each text in a value, with the name of the field or the flag that it belongs to.
func eachText(name string, n *yaml.Node, f func(name string, text *yaml.Node)) {
	switch n.Kind {
	case yaml.ScalarNode:
		f(name, n)
	case yaml.SequenceNode:
		itemName := name
		for _, item := range n.Content {
			eachText(itemName, item, f)
			itemName = name
			if strings.HasPrefix(item.Value, "-") && !strings.ContainsAny(item.Value, "= ") {
				itemName = item.Value
			}
		}
	case yaml.MappingNode:
		for key, field := range yamlfile.Pairs(n) {
			fieldName := key.Value
			if variable := yamlfile.Get(n, "name"); fieldName == "value" && variable != nil { // as in a pod's env
				fieldName = variable.Value
			} else if fieldName == "literal" {
				fieldName = name
			}
			eachText(fieldName, field, f)
		}
	}
}

// maskNode masks the secrets in a value, and returns them.
func maskNode(name string, n *yaml.Node) (found []string) {
	eachText(name, n, func(name string, text *yaml.Node) {
		if secrets := secret.Find(name, text.Value); secrets != nil {
			text.SetString(secret.Mask(name, text.Value, secrets...))
			found = append(found, secrets...)
		}
	})
	return found
}

// masked returns a plain value without its secrets, and those secrets.
func masked(name string, v any) (any, []string) {
	var n *yaml.Node
	switch v := v.(type) {
	case nil, bool, int, float64:
		return v, nil
	case string:
		n = stringScalar(v)
	default:
		n = fromJSON(gjson.Parse(Format(v)))
	}
	found := maskNode(name, n)
	if found == nil {
		return v, nil
	}
	public, _ := toJSON(n) // It has just been JSON.
	return public, found
}

// Public returns the parameters as they are stored and shown.
func (p Params) Public() Params {
	public := maps.Clone(p)
	for name, v := range p {
		public[name], _ = masked(lastWord(name), v)
	}
	return public
}

// lastWord returns the NAME of a parameter such as env.NAME.
func lastWord(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// maskWords masks the secrets of a key's value in the words that give it on a command line.
func maskWords(words []string, k *Key, v any) []string {
	_, found := masked(k.word(), v)
	if found == nil {
		return words
	}
	for _, value := range slices.Clone(found) {
		asJSON := Format([]string{value})
		found = append(found, asJSON[2:len(asJSON)-2])
	}
	for i, word := range words {
		words[i] = secret.Mask("", word, found...)
	}
	return words
}

// Secrets returns those that were written into the cell's texts, for taking them out of logs and messages.
func (c Cell) Secrets() []string {
	var all []string
	for _, k := range Keys {
		if v, isDefault := k.plain(c.fields(), nil); !isDefault && !k.has("group") {
			_, found := masked(k.word(), v)
			all = append(all, found...)
		}
	}
	return all
}

// SecretVariables returns our variables whose values were written into the cell's texts.
// Only a host that has them too can tell that those are secrets.
func (c Cell) SecretVariables() map[string]string {
	secrets := c.Secrets()
	variables := maps.Clone(secret.Variables())
	maps.DeleteFunc(variables, func(_, value string) bool { return !slices.Contains(secrets, value) })
	return variables
}

// redactEnv puts a ${VAR} in the place of each secret of a server's env, so that the stored plan can be run.
func redactEnv(env *yaml.Node, names secretRefs) {
	eachText("", env, func(name string, text *yaml.Node) {
		if secret.Find(name, text.Value) != nil {
			text.SetString(names.reference("env_"+name, text.Value))
		}
	})
}

// checkNothingMasked refuses a stored plan until its secrets have been given again.
func checkNothingMasked(root *yaml.Node) *parseError {
	var err *parseError
	eachText("", root, func(_ string, text *yaml.Node) {
		if err == nil && strings.Contains(text.Value, secret.Masked) {
			err = errorAtNode(text, "a secret was not stored with the plan: give it again in the place of %s",
				secret.Masked)
		}
	})
	return err
}

func (c *Cell) checkNames() *keyError {
	for _, given := range [][2]string{{"host", c.Host.Name}, {"plan_name", c.PlanName}, {"salt", c.Salt}} {
		if err := checkPublicName(given[0], given[1]); err != nil {
			return err
		}
	}
	return nil
}

// checkPublicName refuses a name that holds a secret. A name is in every record and path, where it cannot be masked.
func checkPublicName(key, name string) *keyError {
	if secret.Find("", name) != nil {
		return invalid(key, "it is shown in the results, so it must not hold a secret")
	}
	return nil
}
