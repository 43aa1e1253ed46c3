package vllmbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/textfile"
)

const (
	sonnetTask = "Choose as many lines as you are able from this poem:\n"
	// maxSonnetTokens bounds all the prompts together, which are held in memory.
	maxSonnetTokens = 100e6
)

// writeSonnets makes the prompts from a poem: its first lines as their shared prefix, and then lines at random.
// It returns their file.
func (o *options) writeSonnets() (string, error) {
	length, prefixLength := o.number("sonnet-input-len"), o.number("sonnet-prefix-len")
	if float64(length)*float64(o.prompts) > maxSonnetTokens {
		return "", fmt.Errorf("--num-prompts: so many sonnets are over the limit of %.0f tokens", maxSonnetTokens)
	}
	lines, tokens, err := o.readPoem()
	if err != nil {
		return "", fmt.Errorf("--dataset-path: %w", err)
	}
	prefix, used := sonnetTask, o.tok.count(sonnetTask)
	for i := 0; i < len(lines) && used+tokens[i] <= prefixLength; i++ {
		prefix += lines[i]
		used += tokens[i]
	}
	if used+slices.Max(tokens) > length {
		return "", errors.New("--sonnet-input-len: must be longer than --sonnet-prefix-len by a line of the poem")
	}

	var rows strings.Builder
	rng := rand.New(rand.NewPCG(uint64(o.seed), 0))
	for range o.prompts {
		prompt, left := []string{prefix}, length-used
		for i := rng.IntN(len(lines)); tokens[i] <= left; i = rng.IntN(len(lines)) {
			prompt = append(prompt, lines[i])
			left -= tokens[i]
		}
		if err := json.NewEncoder(&rows).Encode(map[string]string{"prompt": strings.Join(prompt, "")}); err != nil {
			return "", err
		}
	}
	return compat.Cache(name, "sonnet.jsonl", rows.String())
}

// readPoem returns the lines that are not blank, and the tokens of each.
func (o *options) readPoem() (lines []string, tokens []int, err error) {
	text, err := textfile.Read(o.datasetPath, 16<<20)
	if err != nil {
		return nil, nil, err
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line+"\n")
			tokens = append(tokens, max(1, o.tok.count(line+"\n")))
		}
	}
	if lines == nil {
		return nil, nil, fmt.Errorf("%s is empty", o.datasetPath)
	}
	return lines, tokens, nil
}
