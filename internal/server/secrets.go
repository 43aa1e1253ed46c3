package server

import (
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/secret"
)

var secretName = regexp.MustCompile(`(?i)(^|_)(token|api_?key|secret|password|access_key)$`)

// ambientSecrets returns the secrets that a server inherits from our environment, or is sent in a header.
func ambientSecrets(header http.Header) []string {
	var values []string
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if secretName.MatchString(name) || secret.Named(name, value) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	for _, list := range header {
		for _, value := range list {
			token := value[strings.LastIndexByte(value, ' ')+1:] // without a scheme, such as Bearer
			values = append(values, token, value)
		}
	}
	return values
}
