package fmbench

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/tokenizer"
	"github.com/inferbench/inferbench/internal/workload"
)

const (
	longBench = "hf:THUDM/LongBench/data.zip/data/"
	// sampleSpace is how many rows, from the start of the data, a cell draws from. It is more than any cell sends.
	// Setting one means that only the rows that pass the filter are kept on disk.
	sampleSpace = 10_000
)

var longBenchSets = strings.Fields(`
	2wikimqa dureader gov_report hotpotqa lcc lsht multi_news multifieldqa_en multifieldqa_zh musique narrativeqa
	passage_count passage_retrieval_en passage_retrieval_zh qasper qmsum repobench-p samsum trec triviaqa vcsum`)

// prompts holds the plan keys that all of a config's payloads share.
type prompts struct {
	plan.Values
	vocabulary *workload.Vocabulary // nil unless the plan is to be run
}

func (s *Suite) prompts(ctx context.Context, b *Benchmark, at Place) (prompts, error) {
	v := plan.Values{"reuse_rows": true, "sample_space": sampleSpace}
	if err := s.setDatasets(v, b, at); err != nil {
		return prompts{}, err
	}
	if err := s.setTemplate(ctx, v, b, at); err != nil {
		return prompts{}, err
	}
	if !s.ToRun {
		return prompts{Values: v}, nil
	}
	name, vocabulary, err := s.tokenizer(ctx, b, at)
	if err != nil {
		return prompts{}, err
	}
	v["tokenizer"] = name
	return prompts{Values: v, vocabulary: vocabulary}, nil
}

// setDatasets sets the plan keys that name the config's source_data_files. Each is a Hugging Face dataset,
// a file of the read dir, or else a part of LongBench.
func (s *Suite) setDatasets(v plan.Values, b *Benchmark, at Place) error {
	data := b.root.Get("s3_read_data")
	files := data.Get("source_data_files")
	var sources []string
	for _, file := range files.Items() {
		name := file.Need()
		dir := cmp.Or(data.Get("source_data_prefix").Text(), "source_data")
		source, found := at.Find(path.Join(dir, name))
		switch {
		case strings.HasPrefix(name, "hf:"):
			source = withSubsetAndSplit(name)
			v["sample_space"] = b.root.Get("datasets", "ds_N").Int(100, 1)
		case !found && inLongBench(name):
			source = longBench + name
		case !found:
			if err := s.Missing(file.Errorf("%s: %w", source, fs.ErrNotExist)); err != nil {
				return err
			}
		}
		sources = append(sources, source)
	}
	if sources == nil {
		return files.Errorf("missing")
	}
	v["dataset"] = sources[0]
	if len(sources) > 1 {
		v["more_datasets"] = sources[1:]
	}
	return nil
}

func (b *Benchmark) imageColumn() string { return b.root.Get("datasets", "image_col").Text() }

// imageKeys returns the plan keys that add an image to each prompt, if the config has any.
func (s *Suite) imageKeys(b *Benchmark, p prompts) plan.Values {
	if b.imageColumn() == "" {
		return nil
	}
	s.Warn("%s: each prompt goes with an image of %s, which need not be its own row's", b.path, p.Values["dataset"])
	return plan.Values{"images": p.Values["dataset"], "image_column": b.imageColumn()}
}

// withSubsetAndSplit completes hf:owner/name/subset/split with FMBench's defaults for the last two parts.
func withSubsetAndSplit(name string) string {
	switch strings.Count(name, "/") {
	case 0, 1:
		return name + "/default/train"
	case 2:
		return name + "/train"
	}
	return name
}

// inLongBench reports whether LongBench has a file of that name, such as hotpotqa.jsonl or hotpotqa_e.jsonl.
func inLongBench(name string) bool {
	set := strings.TrimSuffix(strings.TrimSuffix(name, ".jsonl"), "_e")
	return slices.Contains(longBenchSets, set)
}

// setTemplate sets the plan's prompt to the config's template. If the read dir lacks that file,
// a run downloads FMBench's own template of the same name.
func (s *Suite) setTemplate(ctx context.Context, v plan.Values, b *Benchmark, at Place) error {
	data := b.root.Get("s3_read_data")
	name := data.Get("prompt_template_file")
	dir := cmp.Or(data.Get("prompt_template_dir").Text(), "prompt_template")
	local, found := at.Find(path.Join(dir, name.Need()))
	source := local
	if !found {
		if !s.ToRun || name.Null() {
			return b.root.Err()
		}
		source = Prefix + "../prompt_template/" + name.Text()
	}
	text, err := Fetch(ctx, source)
	if err != nil && !found {
		return name.Errorf("there is no %s, and FMBench has none of that name: %w", local, err)
	}
	if err != nil {
		return name.Errorf("%w", err)
	}
	v["prompt"] = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
	return nil
}

// tokenizer returns the plan's tokenizer and its vocabulary. It chooses as FMBench does: the tokenizer in
// the read dir, else that of the first experiment's model, else an estimate from the number of words.
func (s *Suite) tokenizer(ctx context.Context, b *Benchmark, at Place) (string, *workload.Vocabulary, error) {
	dir := cmp.Or(b.root.Get("s3_read_data", "tokenizer_prefix").Text(), "tokenizer")
	if file, found := at.Find(path.Join(dir, "tokenizer.json")); found {
		vocabulary, err := loadVocabulary(file)
		return file, vocabulary, err
	}
	first := b.experiments[0]
	model := first.Get("hf_tokenizer_model_id").Or(first.Get("model_id")).Text()
	vocabulary, err := s.downloadVocabulary(ctx, model)
	if ctx.Err() != nil {
		return "", nil, ctx.Err()
	}
	if err != nil {
		s.Warn("%s: prompts are sorted into payloads at four tokens for three words, for want of a tokenizer: %v",
			b.path, err)
		return plan.Words, workload.GuessByWords(), nil
	}
	return model, vocabulary, nil
}

func (s *Suite) downloadVocabulary(ctx context.Context, model string) (*workload.Vocabulary, error) {
	file, err := s.hub().ModelFile(ctx, model, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	return loadVocabulary(file)
}

func loadVocabulary(file string) (*workload.Vocabulary, error) {
	loaded, err := tokenizer.Load(file)
	if err != nil {
		return nil, err
	}
	return workload.Learn(loaded)
}

// payload returns the plan keys of one payload file.
func (p prompts) payload(f filter) plan.Values {
	v := maps.Clone(p.Values)
	v["max_input_tokens"] = f.maxTokens - 1
	if f.minTokens > 0 {
		v["min_input_tokens"] = f.minTokens
	}
	if f.language != "" {
		v["where"] = map[string]any{"language": f.language}
	}
	return v
}

// countRows returns the number of prompts in each payload file that an experiment uses.
// Unless the plan is to be run, it opens no data and returns no counts.
func (s *Suite) countRows(ctx context.Context, b *Benchmark, p prompts) (map[string]int, error) {
	rows := map[string]int{}
	if !s.ToRun {
		return rows, nil
	}
	for _, e := range b.experiments {
		for _, payload := range e.payloads {
			if _, counted := rows[payload]; counted {
				continue
			}
			count, err := s.countPayload(ctx, p, b.filters[payload])
			if err != nil {
				return nil, b.root.Get("s3_read_data", "source_data_files").Errorf("%w", err)
			}
			if count == 0 {
				s.Warn("%s: no row of the data belongs in %s, so its cells are left out", b.path, payload)
			}
			rows[payload] = count
		}
	}
	return rows, nil
}

// countPayload counts the prompts of one payload. It opens the same workload as the run will, so the two agree.
func (s *Suite) countPayload(ctx context.Context, p prompts, f filter) (int, error) {
	v := p.payload(f)
	v["unsupported"] = "it is only counted" // Such a cell needs no server.
	v["requests"] = v["sample_space"]
	v["output_tokens"] = 1
	counted, err := plan.Of(v)
	if err != nil {
		return 0, err
	}
	cells, err := counted.Cells()
	if err != nil {
		return 0, err
	}
	w, err := workload.Open(ctx, workload.SpecOf(cells[0]), p.vocabulary, s.hub())
	if errors.Is(err, workload.ErrNoRows) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer w.Close()
	return w.Rows(), nil
}

// hub returns a Hugging Face client that logs each download.
func (s *Suite) hub() *hub.Client {
	client := hub.FromEnv()
	client.Progress = func(name string, done, total int64) {
		if done != total {
			s.logOnce("Downloading " + name)
		}
	}
	return client
}
