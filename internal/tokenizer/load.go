package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/textfile"
)

// maxFile is several times the largest vocabulary, and far below a model's weights.
const maxFile = 256 << 20

// Load reads a tokenizer.json, or a folder that holds one. The file's
// truncation and padding are not applied: transformers overrides both on every
// call, so they say nothing of what a server counts.
func Load(path string) (*Tokenizer, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "tokenizer.json")
	}
	data, err := textfile.Read(path, maxFile)
	if err != nil {
		return nil, fmt.Errorf("read tokenizer: %w", err)
	}
	t, err := parse(string(data))
	if err != nil {
		return nil, fmt.Errorf("tokenizer %s: %w", path, err)
	}
	return t, nil
}

// parse uses gjson, which reads a large vocabulary several times faster than encoding/json.
func parse(text string) (*Tokenizer, error) {
	if strings.HasPrefix(text, "version https://git-lfs") {
		return nil, errors.New("this is a Git LFS pointer: run git lfs pull to fetch the file itself")
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	if !json.Valid([]byte(text)) { // gjson's own check would follow any nesting to the end of the stack
		return nil, fmt.Errorf("not valid JSON: %w", json.Unmarshal([]byte(text), new(any)))
	}
	file := gjson.Parse(text).Map()
	if !file["model"].IsObject() {
		return nil, errors.New(`no "model" in it: the file to give is tokenizer.json`)
	}
	var (
		t   Tokenizer
		err error
	)
	t.model, err = parseModel(file["model"].Map())
	if err != nil {
		return nil, err
	}
	t.normalise, err = parseNormalizer(file["normalizer"])
	if err != nil {
		return nil, err
	}
	t.stages, err = parsePreTokenizer(file["pre_tokenizer"])
	if err != nil {
		return nil, err
	}
	t.added, err = countAdded(file["post_processor"])
	if err != nil {
		return nil, err
	}
	if err := t.parseAddedTokens(file["added_tokens"]); err != nil {
		return nil, err
	}
	return &t, nil
}

// countAdded returns how many tokens a post-processor puts around one sequence.
func countAdded(part gjson.Result) (int, error) {
	if part.Type == gjson.Null {
		return 0, nil
	}
	total := 0
	kind := part.Get("type").Str
	switch kind {
	case "ByteLevel": // it adds none
	case "BertProcessing", "RobertaProcessing":
		total = 2
	case "TemplateProcessing":
		specials := part.Get("special_tokens").Map()
		for _, name := range part.Get("single.#.SpecialToken.id").Array() {
			special, ok := specials[name.Str]
			if !ok {
				return 0, fmt.Errorf("the post-processor uses %q without defining it", name.Str)
			}
			total += len(special.Get("ids").Array())
		}
	case "Sequence":
		for _, step := range part.Get("processors").Array() {
			n, err := countAdded(step)
			if err != nil {
				return 0, err
			}
			total += n
		}
	default:
		return 0, unsupported("post-processor", kind)
	}
	return total, nil
}

func unsupported(part, kind string) error {
	return fmt.Errorf("the %s %q is not supported", part, cmp.Or(kind, "(unnamed)"))
}

// unlessFalse reads a flag that is on by default.
func unlessFalse(flag gjson.Result) bool { return flag.Type != gjson.False }
