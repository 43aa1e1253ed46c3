package vllmbench

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/tokenizer"
)

// A promptTokenizer is the tokenizer that prompts are measured with. The zero value leaves that to the server.
type promptTokenizer struct {
	source  string // a path or a model's id
	special int    // how many special tokens it adds to a prompt
	loaded  *tokenizer.Tokenizer
}

// count estimates where there is no tokenizer.
func (t promptTokenizer) count(text string) int {
	if t.loaded == nil {
		return tokenizer.Estimate(text)
	}
	return len(t.loaded.Encode(text))
}

// modelTokenizerTimeout bounds the search for the model's tokenizer, which the user did not ask for.
const modelTokenizerTimeout = time.Minute

// findTokenizer returns the tokenizer of --tokenizer, or else that of --model if it can be had.
func (o *options) findTokenizer(ctx context.Context, log io.Writer) (promptTokenizer, error) {
	if o.tokenizer != "" {
		tok, err := loadTokenizer(ctx, o.tokenizer)
		if err != nil {
			return promptTokenizer{}, fmt.Errorf("--tokenizer: %w", err)
		}
		return tok, nil
	}
	why := "neither --tokenizer nor --model names one"
	if o.model != "" {
		limited, cancel := context.WithTimeout(ctx, modelTokenizerTimeout)
		defer cancel()
		tok, err := loadTokenizer(limited, o.model)
		if ctx.Err() != nil {
			return promptTokenizer{}, ctx.Err()
		}
		if err == nil {
			return tok, nil
		}
		why, _, _ = strings.Cut(err.Error(), "\n")
	}
	instead := "using the server's /tokenize, or an estimate if it has none"
	if o.dataset == "sonnet" { // Its prompts are made before the server is reached.
		instead = "the sonnets' lengths are estimates, and may be far from --sonnet-input-len"
	}
	fmt.Fprintf(log, "No tokenizer (%s): %s.\n", term.Clean(why), instead)
	return promptTokenizer{}, nil
}

// loadTokenizer takes the source for a path if that exists, and otherwise for a model on Hugging Face.
func loadTokenizer(ctx context.Context, source string) (promptTokenizer, error) {
	path := source
	if _, err := os.Stat(source); err != nil {
		path, err = hub.FromEnv().ModelFile(ctx, source, "tokenizer.json")
		if err != nil {
			return promptTokenizer{}, err
		}
	}
	loaded, err := tokenizer.Load(path)
	if err != nil {
		return promptTokenizer{}, err
	}
	return promptTokenizer{source: source, special: loaded.Added(), loaded: loaded}, nil
}
