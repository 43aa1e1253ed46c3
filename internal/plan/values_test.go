package plan

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// parseValue returns the plain form of what a key reads from text.
func parseValue(t *testing.T, key, text string) (string, error) {
	t.Helper()
	documents, err := yamlfile.Parse("value", []byte("value: "+text))
	if err != nil {
		t.Fatal(err)
	}
	k := Lookup(key)
	field, err := k.parse(yamlfile.Get(documents[0], "value"))
	if err != nil {
		return "", err
	}
	return Format(k.valueAt(field).plain()), nil
}

func TestGoodValues(t *testing.T) {
	for key, forms := range map[string]map[string]string{
		"stream":     {"true": "true", "FALSE": "false", "no": "false", "on": "true"},
		"requests":   {"1": "1", "1e3": "1000", "'7'": "7", "2.0": "2"},
		"burstiness": {"0.001": "0.001", "1000": "1000"},
		"timeout":    {"500ms": "500ms", "600s": "10m", "1 h": "1h", "90s": "1m30s"},
		"think_time": {"0s": "0s", "0": "0s"},
		"arrival":    {"Even": "even"},
		"model":      {"7": "7", "' a '": " a "},
		"input_tokens": {
			"128": "128", "4..8": "4..8", "4..4": "4", "9~2.5": "9~2.5", "8.6~0": "9",
			"{min: 4, max: 8}": "4..8", "{mean: 9, sd: 2}": "9~2",
		},
		"rate":            {"0.5": "0.5", "inf": "inf", ".INF": "inf"},
		"warmup":          {"0": "0", "12": "12", "10s": "10s"},
		"image_size":      {"64": "64x64", "1024X768": "1024x768"},
		"tensor_parallel": {"2": "2", "ALL": "all"},
		"copies":          {"2": "2", "max": "max", "max 4": "max 4"},
		"docker_args":     {"a": `["a"]`, "[a, 1]": `["a","1"]`},
		"extra_body": {
			"{a: [1, {b: null}], 2: x}": `{"2":"x","a":[1,{"b":null}]}`,
			"{day: 2024-01-02}":         `{"day":"2024-01-02"}`,
		},
		"kubernetes.tolerations": {"{a: 1}": `[{"a":1}]`, "[{a: 1}, {}]": `[{"a":1},{}]`},
		"headers":                {"{X-A: 1}": `{"X-A":"1"}`},
		"args": {
			"{a: 4096, b: 007, c: True, d: 'true'}": `{"a":4096,"b":"007","c":true,"d":"true"}`,
			"{a: {literal: [x, y]}, b: {c: 1}}":     `{"a":["x","y"],"b":"{\"c\":1}"}`,
		},
		"slo": {
			"{TTFT_p99.9: 1s, itl_max: 50ms}": `{"itl_max":"50ms","ttft_p99.9":"1s"}`,
			"{error_rate: 2%}":                `{"error_rate":0.02}`,
			"{error_rate: 0}":                 `{"error_rate":0}`,
		},
	} {
		for text, want := range forms {
			got, err := parseValue(t, key, text)
			if err != nil || got != want {
				t.Errorf("%s: %s gave %s, %v; want %s", key, text, got, err, want)
			}
		}
	}
}

func TestBadValues(t *testing.T) {
	for _, test := range []struct {
		key, say string
		texts    []string
	}{
		{"stream", "is not true or false", []string{"maybe", "1", "''"}},
		{"stream", "has no value", []string{"", "null"}},
		{"requests", "is not a whole number of 1 or more", []string{"0", "1.5", "nan", "inf", "many"}},
		{"requests", "takes one value, not a list or a mapping", []string{"[1]", "{a: 1}"}},
		{"turns", "is not a whole number from 1 to 1000", []string{"1001", "0", "3..2"}},
		{"burstiness", "is not a number from 0.001 to 1000", []string{"0", "1001", "nan"}},
		{"timeout", "is not a time above 0 with its unit", []string{"30", "0s", "-1s"}},
		{"think_time", "is not a time with its unit", []string{"-1s"}},
		{"arrival", "is not one of poisson, even", []string{"gamma"}},
		{"model", "is empty", []string{"' '"}},
		{"input_tokens", "is not a length from 1 to 10000000", []string{"0", "8..4", "1.5", "9~-1", "0~1", "1e8"}},
		{"input_tokens", "a length is a number, {min, max} or {mean, sd}", []string{"{min: 1}", "{min: 1, sd: 2}"}},
		{"rate", "is not a rate above 0", []string{"0", "-inf", "nan", "1e7", "fast"}},
		{"warmup", "is not a number of requests, or a time", []string{"-1", "1.5", "-1s"}},
		{"image_size", "is not a size such as 1024x768", []string{"7", "8x", "65536x8", "8000x8000"}},
		{"tensor_parallel", "is not a number of GPUs, or all", []string{"0", "-1", "4097", "some"}},
		{"copies", "is not a number of servers, max, or such as 'max 4'", []string{"0", "-2", "max 0", "maximal"}},
		{"docker_args", "must be a list of texts", []string{"[[a]]", "{a: b}"}},
		{"extra_body", "must be an object", []string{"a", "[]"}},
		{"extra_body", "is not a number in JSON", []string{"{a: [.nan]}", "{a: .inf}"}},
		{"kubernetes.tolerations", "must be a list of mappings", []string{"a", "[{}, a]"}},
		{"headers", "must map header names to values", []string{"a"}},
		{"headers", "a header is 'Name: value', on one line", []string{"{a b: c}", `{a: "b\nc"}`, "{a: ''}"}},
		{"headers", "the value of A was not stored with the plan", []string{"{A: REDACTED}"}},
		{"args", "must map names to values", []string{"[a]"}},
		{"args", "is not a name", []string{"{--: 1}", "{a=b: 1}"}},
		{"args", "a has no value; a bare flag is true", []string{"{a: }"}},
		{"args", "a: literal is empty", []string{"{a: {literal: []}}"}},
		{"args", "a: literal must be a list of texts", []string{"{a: {literal: [[b]]}}"}},
		{"slo", "must map limits to values, such as {ttft_p99: 500ms}", []string{"fast"}},
		{"slo", "is not a limit", []string{"{ttft: 1s}", "{ttft_p100: 1s}", "{speed_p50: 1s}"}},
		{"slo", `ttft_p50: "500" is not a time`, []string{"{ttft_p50: 500}"}},
		{"slo", "an SLO is never an axis", []string{"{ttft_p50: [1s, 2s]}"}},
		{"slo", "is not a share below 1", []string{"{error_rate: 1}", "{error_rate: 100%}", "{error_rate: -1%}"}},
	} {
		for _, text := range test.texts {
			got, err := parseValue(t, test.key, text)
			if err == nil || !strings.Contains(err.Error(), test.say) {
				t.Errorf("%s: %s gave %s, %v; want an error that says %q", test.key, text, got, err, test.say)
			}
		}
	}
}

func TestLengthsAreDrawnWithinTheirBounds(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	uniform := map[int]int{}
	for range 1000 {
		uniform[Length{Min: 4, Max: 6}.Draw(rng)]++
		if n := (Length{Mean: 1, SD: 50}).Draw(rng); n < 1 {
			t.Fatalf("a normal length is %d", n)
		}
	}
	if len(uniform) != 3 || uniform[4] == 0 || uniform[5] == 0 || uniform[6] == 0 {
		t.Errorf("4..6 gave %v", uniform)
	}
}
