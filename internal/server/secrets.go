package server

import (
	"net/http"
	"os"
	"regexp"
	"strings"
)

var secretName = regexp.MustCompile(`(?i)(^|_)(token|api_?key|secret|password|access_key)$`)

// ambientSecrets are those that a server inherits from us, or is sent.
func ambientSecrets(header http.Header) (values []string) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	for _, list := range header {
		for _, value := range list {
			values = append(values, value[strings.LastIndexByte(value, ' ')+1:], value)
		}
	}
	return values
}
