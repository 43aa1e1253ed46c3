package plan

import (
	"time"

	"github.com/inferbench/inferbench/internal/api"
)

// Workload says what to send.
type Workload struct {
	InputTokens  Length `key:"input_tokens" help:"a synthetic prompt's length: 128, uniform 64..256, or normal 128~16 (default 128)"`
	OutputTokens Length `key:"output_tokens" help:"the reply's length, likewise (default: a dataset row's own, else 128)"`
	Tokenizer    string `key:"tokenizer" is:"setting,path" file:"upload,input,optional" suffix:".json" except:"estimate words" help:"a tokenizer.json, its folder, a Hugging Face model id, 'estimate' or 'words' (default: the server's /tokenize, else an estimate)"`
	IgnoreEOS    bool   `key:"ignore_eos" default:"true" help:"ask the server to generate the whole length"`
	ExtraBody    Object `key:"extra_body" help:"JSON to merge into each request; null removes a field"`

	Dataset         string `key:"dataset" is:"path" file:"upload,input" help:"prompts or logged requests: a JSONL, JSON, CSV, Parquet or text file, hf:owner/name/config/split, sharegpt or ultrachat"`
	MoreDatasets    List   `key:"more_datasets" is:"path" file:"upload,input" help:"further datasets, whose rows follow those of the first"`
	Where           Object `key:"where" help:"leave out rows that have another value in one of these columns, as JSON"`
	Prompt          string `key:"prompt" help:"the prompt's text; with a dataset, {column} in it is filled from each row"`
	PromptColumn    string `key:"prompt_column" help:"the column that holds the prompt or the messages"`
	OutputColumn    string `key:"output_column" help:"the column that holds a reply, whose tokens give the output length"`
	LengthColumn    string `key:"length_column" help:"the column that holds the output length"`
	MinInputTokens  int    `key:"min_input_tokens" min:"1" help:"leave out rows with a shorter prompt (ShareGPT: 4)"`
	MaxInputTokens  int    `key:"max_input_tokens" min:"1" help:"leave out rows with a longer prompt (ShareGPT: 1024)"`
	MinOutputTokens int    `key:"min_output_tokens" min:"1" help:"leave out rows with a shorter reply (ShareGPT: 4)"`
	MaxTotalTokens  int    `key:"max_total_tokens" min:"1" help:"leave out rows whose prompt and reply are longer together (ShareGPT: 2048)"`
	SampleSpace     int    `key:"sample_space" min:"1" help:"draw only from this many usable rows at the dataset's start"`
	ReuseRows       bool   `key:"reuse_rows" is:"setting" help:"go through the rows again where there are fewer than requests"`
	SaltText        bool   `key:"salt_text" default:"true" help:"put the salt at the start of each prompt; images get it either way"`

	AnswerColumn   string `key:"answer_column" help:"the column that holds the right answer, or a list of them; replies are then not forced to a length, and prompts get no salt"`
	Grade          string `key:"grade" is:"setting" of:"exact contains number choice wer judge" help:"how a reply is compared with the right answer"`
	QuestionColumn string `key:"question_column" is:"setting" help:"the column that holds the bare question, which judges and saved replies get in place of the whole prompt"`

	Images           string  `key:"images" is:"path" file:"upload,input" except:"synthetic" help:"a folder of images, a Parquet file, hf:owner/name/config/split, or synthetic"`
	ImageColumn      string  `key:"image_column" help:"the Parquet column that holds the images (default image)"`
	ImageSize        Size    `key:"image_size" default:"512x512" help:"a synthetic image's size"`
	ImageQuality     int     `key:"image_quality" min:"1" max:"100" help:"send every image as a JPEG of this quality (default: a JPEG at 90, anything else as PNG)"`
	ImagesPerRequest int     `key:"images_per_request" default:"1" min:"1" max:"100" help:"images in each request"`
	ImageHitRate     float64 `key:"image_hit_rate" default:"0" max:"1" help:"the share of requests that repeat an earlier one's images"`
	PrefixTokens     int     `key:"prefix_tokens" default:"0" max:"10000000" help:"put a shared prefix of this length before each prompt"`
	PrefixHitRate    float64 `key:"prefix_hit_rate" default:"1" max:"1" help:"the share of requests that repeat an earlier one's prefix"`
	HitOrder         string  `key:"hit_order" default:"adjacent" of:"adjacent shuffled" help:"where the repeats of an image or a prefix stand"`

	BatchSize   int `key:"batch_size" min:"1" max:"100000" help:"texts in each request to embed, or documents to rerank (default: 1 text; 10 documents, or a row's own)"`
	QueryTokens int `key:"query_tokens" min:"1" max:"100000" help:"the length of the synthetic query in a rerank request (default 16)"`

	Audio        string  `key:"audio" is:"path" file:"upload,input" help:"sounds to transcribe or to add to chat: a folder, a Parquet file, a JSONL or CSV list of files, or hf:owner/name/config/split"`
	AudioColumn  string  `key:"audio_column" help:"the column that holds the sounds or names their files (default: audio, or file_name and the like)"`
	AudioHitRate float64 `key:"audio_hit_rate" default:"0" max:"1" help:"the share of requests that repeat an earlier one's sound"`
	Voice        string  `key:"voice" help:"the voice to ask for with --api speech (default alloy)"`
	SampleRate   int     `key:"sample_rate" min:"4000" max:"768000" help:"ask for speech as raw 16-bit mono PCM in place of WAV, and read it at this many samples a second"`

	Turns            Turns  `key:"turns" default:"1" help:"requests in each conversation, which carries the server's replies: 4 or 2..8; of a dataset's rows, also all or first"`
	ThinkTime        Pause  `key:"think_time" help:"the pause between a reply and the next turn: 2s or 1s..5s (default: a recorded session's own, else none)"`
	SystemTokens     Length `key:"system_tokens" help:"give synthetic sessions a shared system prompt of this length"`
	Tools            Count  `key:"tools" help:"offer synthetic sessions this many shared tools"`
	ToolTokens       Length `key:"tool_tokens" default:"64" help:"the length of each tool's description"`
	ToolResultTokens Length `key:"tool_result_tokens" help:"the length of the tool results that each later turn adds (default: input_tokens)"`
	FanOut           Count  `key:"fan_out" help:"sub-agents that each session runs side by side after one of its turns"`
	SubagentTurns    Count  `key:"subagent_turns" default:"1" help:"requests that each sub-agent makes"`
	ContextTokens    int    `key:"context_tokens" min:"1" help:"the model's context length; a session whose prompt and reply would pass it is left out, and counted"`
	SessionHeader    string `key:"session_header" help:"send each session's id in this header, such as X-Session-ID, for a router"`

	Trace        string        `key:"trace" is:"path" file:"upload,input" help:"traffic to replay at its own times: a request log, or a Mooncake, Bailian, WEKA, GuideLLM, BurstGPT or Azure trace"`
	TimeUnit     string        `key:"time_unit" of:"s ms us ns" help:"the unit of a trace's timestamps, where its format leaves that open"`
	BlockSize    int           `key:"block_size" min:"1" max:"1000000" help:"the tokens that each of a trace's hash_ids stands for (default: its format's)"`
	MaxThinkTime time.Duration `key:"max_think_time" help:"shorten the pauses within recorded sessions to at most this"`

	Body        string `key:"body" is:"path" file:"upload,input" help:"the file that --api raw posts"`
	ContentType string `key:"content_type" help:"its type (default: by its extension)"`

	// ModelGiven says that the user named the model of a running server, which then overrides the rows' own.
	// Where inferbench starts the server, the model only says what to load.
	ModelGiven bool `json:",omitempty"`
}

// ForcesLength reports whether replies are to run to their limit. Those that are graded do not,
// and those of requests with tools or a format cannot.
func (w Workload) ForcesLength() bool {
	return w.IgnoreEOS && !w.Graded() && !api.FieldsOf(w.ExtraBody).Constrained()
}

const (
	// DefaultLength is a prompt's or a reply's length in tokens where nothing gives one.
	DefaultLength = 128
	// SyntheticImages is the value of Images that has them generated, not read.
	SyntheticImages = "synthetic"
	// Estimate is the value of Tokenizer that asks nothing of the server.
	Estimate = "estimate"
	// Words is the value of Tokenizer that estimates four tokens for three words.
	Words = "words"
	// imageRequests is how many requests a cell with images sends where nothing says.
	imageRequests = 100
)

func (c *Cell) workloadRules() []rule {
	w := c.Workload
	protocol := api.Lookup(c.Server.API)
	notHere := "does not apply to the protocol " + c.Server.API
	return []rule{
		onlyIf(protocol.Prompts, notHere,
			"input_tokens", "extra_body", "dataset", "prompt", "prefix_tokens", "trace", "tokenizer"),
		onlyIf(!protocol.Prompts, "needs the protocol raw", "body", "content_type"),
		onlyIf(protocol.Generates, notHere, "output_tokens", "output_column", "length_column", "turns"),
		onlyIf(protocol.Images, notHere, "images"),

		onlyIf(w.Trace == "", "cannot go with a trace, which gives each request's prompt",
			"input_tokens", "dataset", "prompt", "images", "prefix_tokens", "turns"),
		onlyIf(w.Dataset != "" || w.Trace != "", "needs a dataset or a trace",
			"where", "prompt_column", "output_column", "length_column", "time_unit", "block_size"),
		onlyIf(w.Dataset == "" && w.Prompt == "", "sets the length of synthetic prompts; "+
			"a dataset's rows are chosen with min_input_tokens and max_input_tokens", "input_tokens"),
		onlyIf(w.Dataset != "", "needs a dataset",
			"more_datasets",
			"min_input_tokens", "max_input_tokens", "min_output_tokens", "max_total_tokens", "sample_space"),
		onlyIf(w.Prompt == "", "cannot go with prompt", "prompt_column", "turns"),
		onlyIf(w.OutputColumn == "", "cannot go with output_column", "length_column"),

		onlyIf(w.Images != "", "needs images", "image_column", "image_quality", "images_per_request", "image_hit_rate"),
		onlyIf(w.Images == SyntheticImages,
			"needs images: synthetic; other images are sent at their own size", "image_size"),
		onlyIf(w.PrefixTokens > 0, "needs prefix_tokens", "prefix_hit_rate"),
		onlyIf(w.Images == "", "cannot go with images, whose repeats share all the text before them",
			"prefix_hit_rate"),
		onlyIf(w.Images != "" || w.PrefixTokens > 0 || w.AudioHitRate > 0,
			"needs images, prefix_tokens or audio_hit_rate", "hit_order"),
	}
}

func (c *Cell) resolveWorkload() *keyError {
	if c.Mix != nil {
		return c.resolveMix()
	}
	if err := c.check(c.workloadRules()...); err != nil {
		return err
	}
	if err := c.resolveMedia(); err != nil {
		return err
	}
	w := &c.Workload
	protocol := api.Lookup(c.Server.API)
	if err := c.check(w.sessionRules(protocol, "does not apply to the protocol "+c.Server.API)...); err != nil {
		return err
	}
	if !protocol.Prompts && w.Body == "" {
		return invalid("body", "missing: name the file to post")
	}
	if err := c.resolveRequests(); err != nil {
		return err
	}
	c.Load.Replay = w.Trace != ""

	lengthsFromFile := protocol.Transcribes || w.Dataset != "" || w.Trace != ""
	w.ModelGiven = lengthsFromFile && c.Server.Model != "" && !c.Server.Managed()
	if w.InputTokens.IsZero() && protocol.Prompts && !lengthsFromFile && w.Prompt == "" {
		w.InputTokens = Fixed(DefaultLength)
	}
	if w.OutputTokens.IsZero() && protocol.Generates && !lengthsFromFile {
		w.OutputTokens = Fixed(DefaultLength)
	}
	return nil
}

// resolveRequests sees to it that a workload that is prepared as a whole knows its number of requests.
func (c *Cell) resolveRequests() *keyError {
	w, l := &c.Workload, &c.Load
	if l.Requests > 0 {
		return nil
	}
	switch {
	case w.Images != "" && l.Duration == 0:
		l.Requests = imageRequests
	case w.Images != "":
		return invalid("images", "are encoded before the load starts, so they need their number: set requests")
	case w.HitOrder == "shuffled":
		return invalid("hit_order", "shuffling needs the number of requests: set requests")
	}
	return nil
}
