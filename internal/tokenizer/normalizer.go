package tokenizer

import (
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// A normalizer rewrites text before it is split.
type normalizer func(string) string

var forms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func parseNormalizer(part gjson.Result) (normalizer, error) {
	if part.Type == gjson.Null {
		return chain(nil), nil
	}
	kind := part.Get("type").Str
	switch kind {
	case "NFC", "NFD", "NFKC", "NFKD":
		return unicodeForm(forms[kind]), nil
	case "Lowercase":
		return lowercase, nil
	case "StripAccents":
		return without(unicode.M), nil
	case "BertNormalizer":
		return parseBertNormalizer(part), nil
	case "Precompiled":
		return parseCharsMap(part.Get("precompiled_charsmap").Str)
	case "Strip":
		return strip(part.Get("strip_left").Bool(), part.Get("strip_right").Bool()), nil
	case "Prepend":
		return prepend(strings.Clone(part.Get("prepend").Str)), nil
	case "Replace":
		find, err := parsePattern(part.Get("pattern"))
		return replace(find, strings.Clone(part.Get("content").Str)), err
	case "Sequence":
		var steps []normalizer
		for _, inner := range part.Get("normalizers").Array() {
			step, err := parseNormalizer(inner)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
		return chain(steps), nil
	default:
		return nil, unsupported("normalizer", kind)
	}
}

func chain(steps []normalizer) normalizer {
	return func(s string) string {
		for _, step := range steps {
			s = step(s)
		}
		return s
	}
}

// İ is the one letter whose lower case is two characters.
func lowercase(s string) string { return strings.ToLower(strings.ReplaceAll(s, "İ", "i\u0307")) }

func without(class *unicode.RangeTable) normalizer {
	keep := func(r rune) rune {
		if unicode.Is(class, r) {
			return -1
		}
		return r
	}
	return func(s string) string { return strings.Map(keep, s) }
}

// unicodeForm takes out the joiner that norm, unlike the reference, inserts
// after 30 combining marks. Joiners in the text itself stay.
func unicodeForm(form norm.Form) normalizer {
	return func(s string) string {
		parts := strings.Split(s, norm.GraphemeJoiner)
		for i, part := range parts {
			parts[i] = strings.ReplaceAll(form.String(part), norm.GraphemeJoiner, "")
		}
		return strings.Join(parts, norm.GraphemeJoiner)
	}
}

func strip(left, right bool) normalizer {
	return func(s string) string {
		if left {
			s = strings.TrimLeftFunc(s, unicode.IsSpace)
		}
		if right {
			s = strings.TrimRightFunc(s, unicode.IsSpace)
		}
		return s
	}
}

func prepend(prefix string) normalizer {
	return func(s string) string {
		if s == "" {
			return ""
		}
		return prefix + s
	}
}

func replace(find pattern, content string) normalizer {
	return func(s string) string {
		var out strings.Builder
		out.Grow(len(s))
		done := 0
		find(s, func(start, end int) {
			out.WriteString(s[done:start])
			out.WriteString(content)
			done = end
		})
		out.WriteString(s[done:])
		return out.String()
	}
}
