package plan

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/metric"
)

// The defaults of a synthetic request to rerank.
const (
	defaultDocuments   = 10
	defaultQueryTokens = 16
	// maxBatchTokens bounds the memory of one request.
	maxBatchTokens = 10_000_000
)

// mediaRules are for batches and sound.
func (c *Cell) mediaRules() []rule {
	w := c.Workload
	protocol := api.Lookup(c.Server.API)
	notHere := "does not apply to the protocol " + c.Server.API
	return []rule{
		onlyIf(protocol.Batches, notHere+", which has no batches: it is for embeddings and rerank", "batch_size"),
		onlyIf(protocol.Ranks, "needs the protocol rerank", "query_tokens"),
		onlyIf(w.Dataset == "", "cannot go with a dataset, whose rows have queries", "query_tokens"),
		onlyIf(!protocol.Ranks, notHere, "trace", "prefix_tokens"),
		onlyIf(!protocol.Ranks || w.Dataset != "", "needs a dataset with the protocol rerank", "prompt"),
		onlyIf(w.Trace == "", "cannot go with a trace", "batch_size", "audio"),

		onlyIf(protocol.Speaks, "needs the protocol speech", "voice", "sample_rate"),
		onlyIf(!protocol.Speaks, notHere, "trace"),
		onlyIf(!protocol.Ranks && !protocol.Speaks && !protocol.Transcribes, notHere, "length_field"),
		onlyIf(protocol.Audio, notHere, "audio"),
		onlyIf(w.Audio != "" || protocol.Transcribes, "needs audio", "audio_column", "audio_hit_rate"),
		onlyIf(w.Audio == "", "cannot go with audio", "images", "turns", "prefix_hit_rate"),
		onlyIf(!protocol.Transcribes, notHere,
			"input_tokens", "prefix_tokens", "trace", "more_datasets", "prompt_column", "sample_space", "salt_text",
			"min_input_tokens", "max_input_tokens", "min_output_tokens", "max_total_tokens"),
		onlyIf(!protocol.Transcribes || w.Dataset == "", "cannot go with dataset: either names the sounds", "audio"),
	}
}

// resolveMedia checks the keys of batches and sound, and fills in their defaults.
func (c *Cell) resolveMedia() *keyError {
	if err := c.check(c.mediaRules()...); err != nil {
		return err
	}
	w := &c.Workload
	protocol := api.Lookup(c.Server.API)
	if protocol.Ranks && w.Dataset == "" {
		w.BatchSize = cmp.Or(w.BatchSize, defaultDocuments)
		w.QueryTokens = cmp.Or(w.QueryTokens, defaultQueryTokens)
	}
	if protocol.Transcribes && w.Graded() {
		w.Grade = cmp.Or(w.Grade, grade.WER)
	}
	longest := max(w.InputTokens.Max, int(w.InputTokens.Mean)) + w.PrefixTokens
	if w.BatchSize > 1 && w.BatchSize*longest > maxBatchTokens {
		return invalid("batch_size", "%d texts of %d tokens are over the limit of %d tokens a request",
			w.BatchSize, longest, maxBatchTokens)
	}

	key, sounds := c.Sounds()
	if protocol.Transcribes && sounds == "" {
		return invalid("audio", "missing: name a folder of audio files, a Parquet file or a list of files")
	}
	if dataset.IsManifest(sounds) && c.Host.Remote() {
		return invalid(key, "a list of files is sent to a host without them: "+
			"name their folder, and keep the list in it as metadata.jsonl or metadata.csv")
	}
	return c.checkReplyFormat(protocol)
}

// Sounds returns the key that names the cell's sounds, and its value, which is empty if it has none.
func (c *Cell) Sounds() (key, name string) {
	if api.Lookup(c.Server.API).Transcribes && c.Workload.Dataset != "" {
		return "dataset", c.Workload.Dataset
	}
	return "audio", c.Workload.Audio
}

// checkReplyFormat refuses an extra body whose replies could not be measured, or that replaces what is counted.
func (c *Cell) checkReplyFormat(protocol *api.Protocol) *keyError {
	w := c.Workload
	format, given := w.ExtraBody["response_format"]
	name, _ := format.(string)
	switch {
	case given && protocol.Transcribes && slices.Contains([]string{"text", "srt", "vtt"}, name):
		return invalid("extra_body", "a transcription is read as JSON, so its response_format cannot be %s", name)
	case given && protocol.Speaks && name != "wav":
		return invalid("extra_body", "the length of speech is told from its bytes, so its response_format is wav; "+
			"for pcm, give sample_rate in its place")
	case w.ExtraBody["documents"] != nil && protocol.Ranks, w.ExtraBody["input"] != nil && w.BatchSize > 1:
		return invalid("extra_body", "it would replace the batch, whose texts are counted: give them as a dataset")
	case w.ExtraBody["query"] != nil && protocol.Ranks, w.ExtraBody["input"] != nil && protocol.Speaks:
		return invalid("extra_body", "it would replace the text that is salted and counted: give that as a dataset")
	}
	return nil
}

// checkSoundLimit refuses a limit on a figure that the cell's protocol does not have, where either is of sound.
func (c *Cell) checkSoundLimit(limit metric.Limit) *keyError {
	protocol := api.Lookup(c.Server.API)
	switch limit.Latency {
	case metric.E2E:
	case metric.RTF:
		if !protocol.Speaks && !protocol.Transcribes && c.Workload.Audio == "" {
			return invalid("slo", "%s needs sound: the protocol transcription or speech, or audio", limit.Name)
		}
	case metric.TTFA, metric.Underrun:
		if !protocol.Speaks {
			return invalid("slo", "%s needs the protocol speech", limit.Name)
		}
	default:
		if protocol.Speaks {
			return invalid("slo", "speech has no %s; limit ttfa, rtf or underrun instead", limit.Latency.Name())
		}
	}
	return nil
}
