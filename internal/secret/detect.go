package secret

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Masked stands in for a secret that was found in a user's text. Unlike Redacted, no text of a user's would hold it,
// so a stored plan that does can be refused.
const Masked = Redacted + "-SECRET"

var (
	// sureName is the name of a flag, a field, a header or a variable whose value is secret, whatever that is like.
	sureName = regexp.MustCompile(`(?i)(^|[-_.])(` +
		`(api|access|secret|private|account|subscription|license)[-_]?key|` +
		`(hf|hub|api|access|auth|bearer|session|security|refresh)[-_]?token|` +
		`(client)?secret|passw(or)?d|passphrase|authorization)$`)
	// sureVariable is such a name where it is written in capitals, such as AZURE_OPENAI_KEY.
	sureVariable = regexp.MustCompile(`^([A-Z0-9_]+_)?(KEY|TOKEN|PASS|PAT|CREDENTIALS?)$|PASSWORD$`)
	// likelyName is a name whose value is secret if it also looks like a key.
	likelyName = regexp.MustCompile(`(?i)(key|token|auth|credentials?|signature)$`)
	keyLike    = regexp.MustCompile(`^[\w.~+/=-]{12,}$`)
	// publicName is a name that ends like those, but belongs to models, caches and routers.
	publicName = regexp.MustCompile(`(?i)(^|[-_])(bos|eos|pad|unk|sep|mask|image|stop|start|end|` +
		`cache|host|topology|routing|partition|object|config)[-_]?(key|token)$`)
	// count is a number under a name such as MAX_TOKEN, written as name=value.
	count = regexp.MustCompile(`(?i)(^|[-_])(max|min|num|per)[-_][\w-]+=\d+$`)
	// modelID is a model or a path under a name such as MODEL_KEY, written likewise.
	modelID = regexp.MustCompile(`(?i)(^|[-_])model[-_]?key=[\w.-]+/[\w./-]+$`)
	// secretParameter is any parameter of a query that may help to sign it.
	secretParameter = regexp.MustCompile(`(?i)key|token|secret|pass|sig|cred|auth|^code$`)
	// notLiteral is a value that only says where the secret is, or that there is none.
	notLiteral = regexp.MustCompile(`^(\$|\{|~?\.{0,2}/[\w.-]+/|(?i:true|false|none|null|empty)$|` + Redacted + `)`)
)

// value is a word of a shell or of JSON, with or without quotes.
const value = `(?:\\?"([^"\\]+)|'([^']+)|([^\s"'\\,;&|)}=-][^\s"'\\,;&|)}]*))`

var (
	// pairs find a name and its value, as in NAME=value, --name value, "name": "value" and Header-Name: value.
	pairs = []*regexp.Regexp{
		regexp.MustCompile(`^([\w.-]+)=` + value),
		regexp.MustCompile(`^--?([\w.-]+)\s+` + value),
		regexp.MustCompile(`^([\w.-]+)\\?["']\s*:\s*` + value),
		regexp.MustCompile(`^(\w+-[\w-]+):\s*` + value),
	}
	word     = regexp.MustCompile(`[\w.-]+`)
	userInfo = regexp.MustCompile(`://([^\s/?#@"']+)@`)
	query    = regexp.MustCompile(`[?&]([\w.-]+)=([^\s&#"'\\]+)`)
	scheme   = regexp.MustCompile(`\b(?:Bearer|(?i:authorization):\s*\w+) +([\w.~+/=-]{8,})`)
	// issued are the keys of Hugging Face, OpenAI, Anthropic, GitHub, NVIDIA, Google and AWS.
	issued = regexp.MustCompile(
		`\b(hf_[A-Za-z0-9]{30,}|(?:sk-|nvapi-|AIza)[\w-]{30,}|gh[pos]_\w{30,}|A[KS]IA[A-Z0-9]{16}\b)`)
)

// Named reports whether a value is a secret, by the name that it is given under.
func Named(name, value string) bool {
	name = strings.TrimLeft(name, "-")
	switch {
	case len(value) < minLength, strings.Contains(value, "${"), notLiteral.MatchString(value):
		return false
	case sureName.MatchString(name):
		return true
	case publicName.MatchString(name), isSetting(name, value):
		return false
	}
	looksLikeKey := keyLike.MatchString(value) && strings.ContainsAny(value, "0123456789") && !isLabel(value)
	return sureVariable.MatchString(name) || likelyName.MatchString(name) && looksLikeKey
}

// isSetting reports whether a value shows that its name only sounds like a secret's.
func isSetting(name, value string) bool {
	pair := name + "=" + value
	return count.MatchString(pair) || modelID.MatchString(pair)
}

// isLabel reports whether a value is like one of Kubernetes' label keys, such as node.k8s.io/pool.
func isLabel(value string) bool {
	domain, _, hasName := strings.Cut(value, "/")
	return hasName && strings.Contains(domain, ".")
}

// Find returns what looks like a secret in a text that a user wrote, such as a command or a URL. The name is that of
// the text itself, if it has one.
func Find(name, text string) []string {
	if Named(name, text) {
		return []string{text}
	}
	var found []string
	add := func(value string) {
		if len(value) >= minLength && !notLiteral.MatchString(value) && !slices.Contains(found, value) {
			found = append(found, value)
		}
	}
	for _, value := range Variables() {
		if strings.Contains(text, value) {
			add(value)
		}
	}
	findNamed(text, add)
	for _, match := range userInfo.FindAllStringSubmatch(text, -1) {
		user, password, hasPassword := strings.Cut(match[1], ":")
		if hasPassword {
			add(password)
		} else if keyLike.MatchString(user) {
			add(user)
		}
	}
	for _, match := range query.FindAllStringSubmatch(text, -1) {
		isPublic := strings.HasSuffix(match[1], "SignedHeaders") || isSetting(match[1], match[2])
		if secretParameter.MatchString(match[1]) && !isPublic {
			add(match[2])
			plain, _ := url.QueryUnescape(match[2]) // a server may quote it so
			add(plain)
		}
	}
	for _, form := range []*regexp.Regexp{scheme, issued} {
		for _, match := range form.FindAllStringSubmatch(text, -1) {
			add(match[1])
		}
	}
	return found
}

// findNamed tries each word as a name, since one pair's value may hold another, as in --env=KEY=value.
func findNamed(text string, add func(value string)) {
	for _, at := range word.FindAllStringIndex(text, -1) {
		for _, pair := range pairs {
			match := pair.FindStringSubmatch(text[at[0]:])
			if match == nil {
				continue
			}
			if value := strings.Join(match[2:], ""); Named(match[1], value) {
				add(value)
			}
		}
	}
}

// Mask returns a text without what Find finds in it, and without the values that are known to be secret.
func Mask(name, text string, known ...string) string {
	found := slices.Concat(Find(name, text), known)
	if len(found) == 0 {
		return text
	}
	var pairs []string
	for _, value := range New(found...).values {
		pairs = append(pairs, value, Masked)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Variables returns those of our environment that are named like secrets, and whose values are too long to turn up
// in a text by chance. A shell may have filled them in to any text.
var Variables = sync.OnceValue(func() map[string]string {
	const longEnough = 12
	found := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if len(value) >= longEnough && Named(name, value) {
			found[name] = value
		}
	}
	return found
})
