package plan

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/secret"
)

// Any value of a header or a query may be a secret, but for those of these names, which say what is asked for.
var (
	publicHeaders = []string{
		"accept", "content-type", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta",
	}
	publicParameters = []string{
		"api-version", "api_version", "version", "alt", "model", "deployment", "region", "location", "stream",
	}
)

// PublicParameter reports whether the value of a query's parameter is known to be no secret.
func PublicParameter(name string) bool {
	return slices.Contains(publicParameters, strings.ToLower(name))
}

// An Address is a URL, cut into its parts as they were written. Unlike url.Parse, it allows for a ${VAR} in
// the user, the password and the query.
type Address struct {
	Scheme string // with its ://
	User   string // and any password, without the @
	Place  string // the host and the path
	Query  string
}

// SplitAddress gives a URL that has no scheme that of HTTP.
func SplitAddress(text string) Address {
	var a Address
	text, _, _ = strings.Cut(text, "#")
	a.Place, a.Query, _ = strings.Cut(text, "?")
	a.Scheme = "http://"
	if scheme, rest, found := strings.Cut(a.Place, "://"); found {
		a.Scheme, a.Place = scheme+"://", rest
	}
	authority, _, _ := strings.Cut(a.Place, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		a.User, a.Place = a.Place[:at], a.Place[at+1:]
	}
	return a
}

func (a Address) String() string {
	text := a.Scheme
	if a.User != "" {
		text += a.User + "@"
	}
	text += a.Place
	if a.Query != "" {
		text += "?" + a.Query
	}
	return text
}

// Fill returns the address with each ${VAR} of its user, password and query replaced.
func (a Address) Fill(valueOf func(variable string) string) Address {
	fill := func(reference string) string {
		value := valueOf(Variable.FindStringSubmatch(reference)[1])
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") // In a password, a plus is no space.
	}
	a.User = Variable.ReplaceAllStringFunc(a.User, fill)
	a.Query = Variable.ReplaceAllStringFunc(a.Query, fill)
	return a
}

// HideQuery replaces each value of a query that may be secret. A part that has no name is all value.
func HideQuery(query string, hide func(name, value string) string) string {
	parts := strings.Split(query, "&")
	for i, part := range parts {
		name, value, named := strings.Cut(part, "=")
		switch {
		case part == "", named && PublicParameter(name):
		case named:
			parts[i] = name + "=" + hide(name, value)
		default:
			parts[i] = hide("", part)
		}
	}
	return strings.Join(parts, "&")
}

// ShownURL returns an address for a message: without its user and password, and with its query's secrets hidden.
func ShownURL(address string) string {
	a := SplitAddress(address)
	a.User = ""
	a.Query = HideQuery(a.Query, func(_, _ string) string { return secret.Redacted })
	return a.String()
}

// PublicURL returns address without its user, password and query, which may be secret.
func PublicURL(address string) string {
	a := SplitAddress(address)
	a.User, a.Query = "", ""
	u, err := url.Parse(a.String())
	if err != nil {
		return secret.Redacted
	}
	return u.String()
}

// secretRefs names the variables that take the place of secrets in what is stored. It holds each one's secret.
type secretRefs map[string]string

var (
	notInName      = regexp.MustCompile(`[^A-Z0-9]+`)
	secretVariable = regexp.MustCompile(`(?i)key|token|secret|pass|sig|cred`)
)

// reference returns the ${VAR} to store for a secret. Where the shell has filled the secret in from a variable, it is
// that one, so that the stored plan runs as it is.
func (s secretRefs) reference(what, value string) string {
	if value == "" || Variable.MatchString(value) {
		return value
	}
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, held, _ := strings.Cut(entry, "=")
		if held == value && variableName.MatchString(name) && secretVariable.MatchString(name) {
			return "${" + name + "}"
		}
	}
	first := strings.TrimRight(notInName.ReplaceAllString("INFERBENCH_"+strings.ToUpper(what), "_"), "_")
	name := first
	for n := 2; s[name] != "" && s[name] != value; n++ {
		name = fmt.Sprint(first, "_", n)
	}
	s[name] = value
	return "${" + name + "}"
}

// header returns a header's value as it is stored.
func (s secretRefs) header(name, value string) string {
	if slices.Contains(publicHeaders, strings.ToLower(name)) {
		return value
	}
	if token, isBearer := strings.CutPrefix(value, "Bearer "); isBearer {
		return "Bearer " + s.reference("header_"+name, token)
	}
	return s.reference("header_"+name, value)
}

// escaped is reference for a part of a URL. The variable holds the secret itself, without the URL's escapes.
func (s secretRefs) escaped(what, value string, unescape func(string) (string, error)) string {
	if plain, err := unescape(value); err == nil && !Variable.MatchString(value) {
		value = plain
	}
	return s.reference(what, value)
}

// address returns a URL as it is stored.
func (s secretRefs) address(text string) string {
	a := SplitAddress(s.path(text))
	user, password, hasPassword := strings.Cut(a.User, ":")
	a.User = s.escaped("url_user", user, url.PathUnescape) // Some services take a key as the user.
	if hasPassword {
		a.User += ":" + s.escaped("url_password", password, url.PathUnescape)
	}
	if _, ok := parseHTTP(a.String()); !ok {
		return secret.Redacted // There is no telling which part is which.
	}
	return a.String()
}

// path returns what may end in a query as it is stored.
func (s secretRefs) path(text string) string {
	path, query, hasQuery := strings.Cut(text, "?")
	if !hasQuery {
		return path
	}
	return path + "?" + HideQuery(query, func(name, value string) string {
		return s.escaped("query_"+name, value, url.QueryUnescape)
	})
}
