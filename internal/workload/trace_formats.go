package workload

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A traceFormat is one way in which recorded traffic is laid out.
type traceFormat struct {
	name string
	// marks are the columns that it is known by.
	marks []string
	// input and output hold the lengths, in a format that has no text.
	input, output string
	// unit and blockSize are zero where the format does not fix them.
	unit      time.Duration
	blockSize int
	// text says that its rows hold prompts.
	text bool
	// wholeSessions says that no row stands for one request, so that there is no column of times.
	wholeSessions bool
	// sorted says that its files are published in the order of time. A user's own may be several servers' logs, joined.
	sorted bool
	read   func(*traceReader, columns) error
}

var (
	wekaFormat = traceFormat{
		name: "WEKA", marks: []string{"requests"}, unit: time.Second, blockSize: 64, wholeSessions: true,
		read: (*traceReader).readWEKA,
	}
	bailianFormat = traceFormat{
		name: "Bailian", marks: []string{"chat_id", "parent_chat_id", "input_length"},
		input: "input_length", output: "output_length", unit: time.Second, blockSize: 16,
		read: (*traceReader).readBailian,
	}
	mooncakeFormat = traceFormat{
		name: "Mooncake", marks: []string{"input_length", "hash_ids"},
		input: "input_length", output: "output_length", unit: time.Millisecond, blockSize: 512,
		read: (*traceReader).readRequest,
	}
	mlperfFormat = traceFormat{
		name: "MLPerf conversations", marks: []string{"conversation_id", "turn", "role"}, wholeSessions: true,
		read: (*traceReader).readMLPerf,
	}
	payloadsFormat = traceFormat{
		name: "AIPerf inputs", marks: []string{"session_id", "payloads"}, wholeSessions: true,
		read: (*traceReader).readPayloads,
	}
	// logFormat is any row that holds a prompt. Mooncake's rows of lengths may stand among them.
	logFormat = traceFormat{
		name: "request log", text: true, input: "input_length", output: "output_length", blockSize: 512,
		read: (*traceReader).readRequest,
	}
)

// traceFormats are those without text, or with several rows to a request. Bailian has all of Mooncake's columns in
// other units, and Mooncake all of GuideLLM's, so the order matters.
var traceFormats = []*traceFormat{
	&wekaFormat, &bailianFormat, &mooncakeFormat, &mlperfFormat, &payloadsFormat,
	published(lengthsFormat("BurstGPT", "Request tokens", "Response tokens", time.Second)),
	published(lengthsFormat("Azure", "ContextTokens", "GeneratedTokens", 0)),
	lengthsFormat("GuideLLM or Mooncake", "input_length", "output_length", 0),
	lengthsFormat("usage log", "input_tokens", "output_tokens", 0),
	lengthsFormat("usage log", "prompt_tokens", "completion_tokens", 0),
}

func lengthsFormat(name, input, output string, unit time.Duration) *traceFormat {
	return &traceFormat{
		name: name, marks: []string{input}, input: input, output: output, unit: unit, blockSize: 512,
		read: (*traceReader).readRequest,
	}
}

func published(f *traceFormat) *traceFormat {
	f.sorted = true
	return f
}

// formatOf returns the format of a file's first row, or nil.
func formatOf(spec *Spec, c columns) *traceFormat {
	found, noText := findRequest(spec, c)
	// A log that keeps no text may have an empty column for it, beside the lengths.
	if noText == nil && found.prompt.String() != "" && !mlperfFormat.marked(c) {
		return &logFormat
	}
	for _, format := range traceFormats {
		if format.marked(c) {
			return format
		}
	}
	if noText == nil {
		return &logFormat
	}
	return nil
}

func (f *traceFormat) marked(c columns) bool {
	for _, name := range f.marks {
		if c.index(name) < 0 {
			return false
		}
	}
	return f != &wekaFormat || decoded(c.peek("requests")).IsArray()
}

// namesSessions reports whether rows with one id follow one another. In other formats than Mooncake's, a length is
// that of a whole prompt, and says nothing of what it has in common with the last.
func (f *traceFormat) namesSessions() bool { return f.input == "input_length" }

func unknownTrace(c columns) error {
	return fmt.Errorf("not a known trace: its columns are %.500s\n"+
		"It needs a request, as in messages, prompt, body or --prompt-column, or the lengths input_length and "+
		"output_length", strings.Join(c.names, ", "))
}

var (
	sessionColumns = []string{"session_id", "conversation_id"}
	// timeColumns are tried in turn. A name may end in its unit, as timestamp_ms does.
	timeColumns = []string{
		"timestamp", "@timestamp", "time", "ts", "start_time", "started_at", "arrival_time", "arrived_at",
		"request_time", "created_at", "created", "datetime",
	}
	timeUnits = map[string]time.Duration{
		"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
	}
)

// findTimeColumn returns the column of a row's time, if it has one, and the unit that its name gives.
func findTimeColumn(c columns) (string, time.Duration) {
	for _, name := range timeColumns {
		if at := c.index(name); at >= 0 && c.values[at].Type != gjson.Null {
			return strings.Clone(c.names[at]), 0
		}
		for suffix, unit := range timeUnits {
			if at := c.index(name + "_" + suffix); at >= 0 {
				return strings.Clone(c.names[at]), unit
			}
		}
	}
	return "", 0
}

// playsSessions reports whether a file given as a dataset is recorded traffic, going by its first row.
// That is then played in its own order, and not drawn from at random.
func playsSessions(spec *Spec, c columns) bool {
	format := formatOf(spec, c)
	if format != &logFormat {
		return format != nil
	}
	timeColumn, _ := findTimeColumn(c)
	recorded := timeColumn != "" || c.peek("delay", "payload", "text_input").Exists()
	return recorded && c.index("session_id") >= 0 && spec.rowKey() == ""
}

// rowKey names a key of the plan that only a dataset of independent rows can follow, if it has one.
func (s *Spec) rowKey() string {
	switch {
	case s.Turns.Max > 1 || s.Turns.Word != "":
		return "turns"
	case s.Images != "":
		return "images"
	case s.Audio != "":
		return "audio"
	case s.BatchSize > 0:
		return "batch-size"
	case s.protocol().Ranks:
		return "api rerank"
	case s.PrefixTokens > 0:
		return "prefix-tokens"
	case s.SampleSpace > 0:
		return "sample-space"
	case s.MinInputTokens+s.MaxInputTokens+s.MinOutputTokens+s.MaxTotalTokens > 0:
		return "min-input-tokens or another bound on a row's length"
	}
	return ""
}
