package plan

import (
	"bytes"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Redacted stands in a stored plan for a value that may be secret.
const Redacted = "REDACTED"

// YAML returns the plan as a file, without its secrets, and with the folder that its paths start from.
func (p *Plan) YAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, d := range p.documents {
		public := document{root: clone(d.root)}
		if dir, err := filepath.Abs(d.dir); err == nil && d.usesPaths() {
			put(public.root, pathsFrom, scalar(dir))
		}
		for _, server := range yamlfile.Items(yamlfile.Get(public.root, "server")) {
			if n := yamlfile.Get(server, "url"); n != nil {
				n.Value = PublicURL(n.Value)
			}
			if headers := yamlfile.Get(server, "headers"); headers != nil {
				for name, v := range scalars(headers) {
					put(headers, name, scalar(publicHeader(v)))
				}
			}
		}
		if err := encoder.Encode(public.root); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func publicHeader(value string) string {
	if Variable.MatchString(value) {
		return value
	}
	return Redacted
}

// usesPaths reports whether anything in the document may be relative to its folder.
func (d *document) usesPaths() bool {
	return slices.ContainsFunc(Keys, func(k *Key) bool {
		sections := []*yaml.Node{d.root}
		if k.Section != "" {
			sections = yamlfile.Items(yamlfile.Get(d.root, k.Section))
		}
		return (k.has("path") || k.has("workdir")) &&
			slices.ContainsFunc(sections, func(n *yaml.Node) bool { return yamlfile.Get(n, k.Path...) != nil })
	})
}

// PublicURL returns address without its user, password and query, which may be secret.
func PublicURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return Redacted
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
