package plan

import (
	"bytes"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// YAML returns the plan as a file, without its secrets, and with the folder that its paths start from.
func (p *Plan) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	names := secretRefs{}
	for _, d := range p.documents {
		if err := encoder.Encode(d.stored(Keys, names)); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// stored returns a copy of the document that is fit to keep in a run's folder.
func (d *document) stored(keys keySet, names secretRefs) *yaml.Node {
	root := clone(d.root)
	keys.redact(root, names)
	dir, err := filepath.Abs(d.dir)
	if err == nil && keys.usePaths(root) {
		put(root, pathsFrom, scalar(dir))
	}
	return root
}

// redact puts a ${VAR} in the place of whatever may be secret in a document, or in an item of a list.
// Where the key takes no ${VAR}, it masks the secret.
func (keys keySet) redact(root *yaml.Node, names secretRefs) {
	keys.visit(root, func(k *Key, n *yaml.Node) {
		if r, ok := k.zero().(redacter); ok {
			r.redact(n, names)
		}
		if k.Name == "env" {
			redactEnv(n, names)
		}
		for _, item := range yamlfile.Items(n) {
			switch {
			case k.has("address"):
				item.Value = names.address(item.Value)
			case k.has("query"):
				item.Value = names.path(item.Value)
			}
		}
	})
	maskNode("", root)
}

// usePaths reports whether anything in a document may be relative to its folder.
func (keys keySet) usePaths(root *yaml.Node) bool {
	found := false
	keys.visit(root, func(k *Key, _ *yaml.Node) {
		if k.isRelativeToPlan() || k.has("workdir") {
			found = true
		}
	})
	return found
}
