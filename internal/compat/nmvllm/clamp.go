package nmvllm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/textfile"
)

// planToRun returns the plan, with each length clamped to its model's limit.
func (s *suite) planToRun(ctx context.Context) (*plan.Plan, error) {
	// Report bad input before anything is downloaded.
	if _, err := s.plan(); err != nil {
		return nil, err
	}
	log := onceLog{out: s.log, seen: map[string]bool{}}
	limits := map[string]int{}
	fork := slices.ContainsFunc(s.cells, (*cell).startsVLLMServe) && hasOnlyTheModule(ctx)
	for _, c := range s.cells {
		if fork && c.startsVLLMServe() {
			c.module = openAIServerModule
			log.printf("There is no vllm program, as in nm-vllm's fork, so the server is python3 -m %s.", c.module)
		}
		model := c.text("model")
		if _, known := limits[model]; !known {
			limit, err := contextLimit(ctx, model)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if err != nil {
				log.printf("The longest context of %s is not known, so max_model_lens stand as given: %v", model, err)
			}
			limits[model] = limit
		}
		c.contextLimit = limits[model]
		if asked := c.number("max-model-len"); c.maxLen() < asked {
			log.printf("%s has a context of %d tokens, so that replaces the max_model_len of %d.",
				model, c.contextLimit, asked)
		}
		if c.text("sparsity") != "" && !fork {
			log.printf("Only nm-vllm's fork has --sparsity: any other vLLM will refuse to start for the sparse cells.")
		}
	}
	s.dropClamped()
	return s.plan()
}

// A onceLog prints each distinct line only once.
type onceLog struct {
	out  io.Writer
	seen map[string]bool
}

func (l onceLog) printf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if !l.seen[line] {
		l.seen[line] = true
		fmt.Fprintln(l.out, line)
	}
}

// dropClamped removes the cells that clamping has made duplicates. Where several
// of an entry's lengths have become the same, the cells of the first one stay.
func (s *suite) dropClamped() {
	type length struct {
		entry   *entry
		model   string
		clamped int
	}
	firstAsked := map[length]int{}
	s.cells = slices.DeleteFunc(s.cells, func(c *cell) bool {
		key := length{entry: c.entry, model: c.text("model"), clamped: c.maxLen()}
		asked := c.number("max-model-len")
		if firstAsked[key] == 0 {
			firstAsked[key] = asked
		}
		return firstAsked[key] != asked
	})
}

// contextLimit returns the longest context of a model, which is a local folder or a name on the Hub.
func contextLimit(ctx context.Context, model string) (int, error) {
	path, err := modelConfigPath(ctx, model)
	if err != nil {
		return 0, err
	}
	text, err := textfile.Read(path, 16<<20)
	if err != nil {
		return 0, err
	}
	return limitOf(gjson.ParseBytes(text))
}

func modelConfigPath(ctx context.Context, model string) (string, error) {
	if _, err := os.Stat(model); err == nil {
		return filepath.Join(model, "config.json"), nil
	}
	return hub.FromEnv().ModelFile(ctx, model, "config.json")
}

// lengthKeys are the names that models' configs have for the longest context.
var lengthKeys = []string{
	"max_position_embeddings", "n_positions", "max_seq_len", "seq_length",
	"max_sequence_length", "max_seq_length", "seq_len",
}

// limitOf derives the longest context from a model's config as vLLM does:
// it is the least of the lengths named, multiplied by any RoPE scaling.
func limitOf(config gjson.Result) (int, error) {
	if text := config.Get("text_config"); text.IsObject() {
		config = text
	}
	limit := math.Inf(1)
	for _, key := range lengthKeys {
		if n := config.Get(key).Num; n >= 1 {
			limit = min(limit, n)
		}
	}
	// Each of these paths takes the first of two spellings that the config has.
	scaling := config.Get("[rope_scaling,rope_parameters].#(factor>0)")
	kind := scaling.Get("[rope_type,type].0").Str
	factor := scaling.Get("factor").Num
	original := scaling.Get("original_max_position_embeddings").Num
	switch {
	case kind == "yarn" && original > 0:
		limit = original * factor
	case kind == "yarn", kind == "linear", kind == "dynamic":
		limit *= factor
	}
	if limit > math.MaxInt32 {
		return 0, errors.New("its config.json names none")
	}
	return int(limit), nil
}
