package record

import "encoding/json"

// A Question is what a request asks, as far as that is needed to check its reply.
type Question struct {
	// Row is the line of the dataset where the request's row starts; in Parquet, its number. Other requests have none.
	Row int `json:"row,omitempty"`
	// RowID is the same for the requests of any run that ask the same.
	RowID string `json:"row_id"`
	// Prompt is the last message. The middle of a long one is left out.
	Prompt string `json:"prompt,omitempty"`
	// References are the right answers, of which any will do, and Grader says how a reply is held against them.
	References []string `json:"references,omitempty"`
	Grader     string   `json:"grader,omitempty"`
	// KeptCold says that a field of the request kept it out of the server's cache, in place of a salt.
	KeptCold bool `json:"kept_cold,omitempty"`
}

// A Reply is the text of a request's first choice, with all that it is checked against.
type Reply struct {
	Question
	Text      string     `json:"reply"`
	Reasoning string     `json:"reasoning,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// ToolsOffered says that the request had tools, and Format is the schema of the JSON that it asked for.
	ToolsOffered bool            `json:"tools_offered,omitempty"`
	Format       json.RawMessage `json:"format,omitempty"`
	// Fields are the request's own, from which those two are taken. They are not stored.
	Fields map[string]json.RawMessage `json:"-"`
}

// A ToolCall is one that a reply made.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Schema is what the arguments must pass. A call of a tool that was not offered has none.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// A Grade is what the checks made of one successful reply.
type Grade struct {
	RowID    string `json:"row_id"`
	KeptCold bool   `json:"kept_cold,omitempty"`
	// Cut says that the reply reached its limit. Its tool calls and its JSON are then not checked.
	Cut bool `json:"cut,omitempty"`

	// Correct is nil where there is no reference, or where the judges reached no majority.
	Grader  string `json:"grader,omitempty"`
	Correct *bool  `json:"correct,omitempty"`
	Votes   []Vote `json:"votes,omitempty"`
	// WordErrors are the insertions, deletions and substitutions against a reference of that many Words.
	WordErrors int `json:"word_errors,omitempty"`
	Words      int `json:"words,omitempty"`

	ToolsOffered   bool `json:"tools_offered,omitempty"`
	ToolCalls      int  `json:"tool_calls,omitempty"`
	ValidToolCalls int  `json:"valid_tool_calls,omitempty"`
	JSONAsked      bool `json:"json_asked,omitempty"`
	ValidJSON      bool `json:"valid_json,omitempty"`

	// Problem is that of the first tool call or JSON that is not valid.
	Problem string `json:"problem,omitempty"`
}

// A Vote is one judge's answer on one reply.
type Vote struct {
	Judge string `json:"judge"`
	// Correct is nil if the judge failed, and Error then says how.
	Correct *bool   `json:"correct,omitempty"`
	Error   string  `json:"error,omitempty"`
	USD     float64 `json:"usd,omitempty"`
}

// The ways in which a reply can be garbled.
const (
	Repeated = "repeated" // It is one short piece, over and over.
	NotText  = "not_text" // Much of it is broken UTF-8 or control characters.
)

// The problems of a tool call or of JSON.
const (
	UnknownTool = "unknown_tool"
	NotJSON     = "not_json"
	FailsSchema = "fails_schema"
)

// A Place says which request a reply or a grade belongs to.
type Place struct {
	Repeat int `json:"repeat"`
	// Record counts the repeat's lines of requests.jsonl, from 0.
	Record int    `json:"record"`
	Index  int    `json:"index"`
	Turn   int    `json:"turn,omitempty"`
	Class  string `json:"class,omitempty"`
}

// A GradeLine is one line of grades.jsonl. It holds none of the reply's text.
type GradeLine struct {
	Place
	Grade
}

// A ReplyLine is one line of replies.jsonl.
type ReplyLine struct {
	Place
	Reply
	Finish string `json:"finish,omitempty"`
	// AtLimit says that the server counted as many tokens as the request allowed.
	AtLimit bool   `json:"at_limit,omitempty"`
	Error   string `json:"error,omitempty"`
	Garbled string `json:"garbled,omitempty"`
	Grade   *Grade `json:"grade,omitempty"`
	// Cause explains the grade's problem, and may quote the reply.
	Cause string `json:"cause,omitempty"`
}
