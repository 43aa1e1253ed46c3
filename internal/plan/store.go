package plan

import (
	"bytes"
	"net/url"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// YAML returns the plan as a file, without its secrets, and with the folder that its paths start from.
func (p *Plan) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, d := range p.documents {
		if err := encoder.Encode(d.stored(Keys)); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// stored returns a copy of the document that is fit to keep in a run's folder.
func (d *document) stored(keys keySet) *yaml.Node {
	root := clone(d.root)
	keys.redact(root)
	dir, err := filepath.Abs(d.dir)
	if err == nil && keys.usePaths(root) {
		put(root, pathsFrom, scalar(dir))
	}
	return root
}

// redact removes what may be secret from a document, or from an item of a list.
func (keys keySet) redact(root *yaml.Node) {
	keys.visit(root, func(k *Key, n *yaml.Node) {
		if r, ok := k.zero().(redacter); ok {
			r.redact(n)
		}
		if k.has("address") {
			for _, item := range yamlfile.Items(n) {
				item.Value = PublicURL(item.Value)
			}
		}
	})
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

// PublicURL returns address without its user, password and query, which may be secret.
func PublicURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return secret.Redacted
	}
	u.User = nil
	u.RawQuery = ""
	return u.String()
}
