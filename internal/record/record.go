// Package record defines what is kept of each request. Every figure is computed from these.
package record

import "time"

// Micros is a time or a duration in microseconds. Times count from the start of their repeat.
type Micros int64

// From rounds d to microseconds.
func From(d time.Duration) Micros { return Micros((d + time.Microsecond/2) / time.Microsecond) }

// A Record is one line of requests.jsonl.
type Record struct {
	Repeat int  `json:"repeat,omitempty"` // from 0
	Index  int  `json:"index"`            // counted within its repeat's warm-up or measured part
	Warmup bool `json:"warmup,omitempty"`
	Turn   int  `json:"turn,omitempty"`  // from 1 in a conversation, whose turns share one Index
	Agent  int  `json:"agent,omitempty"` // a sub-agent's number in its session, from 1
	Stage  int  `json:"stage,omitempty"` // of a load whose rate changes, from 1: the one that it was due in
	// StagedDue is its due time, counted from the start of the first stage.
	StagedDue Micros `json:"staged_due_us,omitempty"`
	// MixClass names the class of a mix that the request belongs to.
	MixClass string `json:"class,omitempty"`

	// SessionRequests is set on a session's first request: how many complete the session.
	SessionRequests int `json:"session_requests,omitempty"`
	// SessionTime is set on the request that completed its session: the time from the first send to the last end.
	SessionTime Micros `json:"session_us,omitempty"`
	// Previous is the input tokens of the request whose prompt and reply this one carries.
	Previous int `json:"previous_input,omitempty"`

	// Due is the scheduled time in an open loop. In a closed loop it is when the slot fell free.
	Due     Micros `json:"due_us"`
	Held    Micros `json:"held_us,omitempty"`    // waited for a slot under the cap
	Connect Micros `json:"connect_us,omitempty"` // spent opening a connection
	Sent    Micros `json:"sent_us"`
	// First is when the first chunk of output came, and Answer the first that was not only reasoning.
	// Each is 0 if there was no such chunk.
	First  Micros   `json:"first_us,omitempty"`
	Answer Micros   `json:"answer_us,omitempty"`
	End    Micros   `json:"end_us"`            // the finish reason, else the reply's end, or the failure
	Gaps   []Micros `json:"gaps_us,omitempty"` // between output chunks, of the first choice
	// Tail is the time from the last chunk of output to End, in which tokens without text may have been made.
	Tail Micros `json:"tail_us,omitempty"`
	// DecodeTokens were made in DecodeTime. They are set only where the usual ones would be wrong: see Decode.
	DecodeTime   Micros `json:"decode_us,omitempty"`
	DecodeTokens *int   `json:"decode_tokens,omitempty"`

	Input       int  `json:"input_tokens,omitempty"`
	Output      int  `json:"output_tokens,omitempty"`
	Cached      *int `json:"cached_tokens,omitempty"`
	Estimated   bool `json:"estimated,omitempty"`     // a count is the client's, not the server's
	Tokenized   bool `json:"tokenized,omitempty"`     // a tokenizer made all the client's counts
	Counted     int  `json:"counted_input,omitempty"` // the prompt as a tokenizer counted it here
	AskedInput  int  `json:"asked_input,omitempty"`   // 0 where the workload set no length
	AskedOutput int  `json:"asked_output,omitempty"`  // the limit sent
	Unforced    bool `json:"unforced,omitempty"`      // its own tools or format let the reply end before the limit

	// How the output tokens relate to what the reply showed.
	Reasoning int `json:"reasoning_tokens,omitempty"` // the part of Output that the server calls reasoning
	// Opening is about how many of the tokens that TPOT covers came in the chunk that it starts from.
	Opening int `json:"opening_tokens,omitempty"`
	// Hidden is the part that came before the output, and was not streamed.
	Hidden          int  `json:"hidden_tokens,omitempty"`
	Shown           int  `json:"shown_tokens,omitempty"`     // the reply's own count, set only if it contradicts Output
	Empty           int  `json:"empty_chunks,omitempty"`     // chunks in the place of a token's, with no output
	Textless        bool `json:"textless,omitempty"`         // the reply held no output at all
	OutputEstimated bool `json:"output_estimated,omitempty"` // Output is a count of the text
	Choices         int  `json:"choices,omitempty"`          // set where there were several
	OtherChunks     int  `json:"other_chunks,omitempty"`     // of the choices after the first

	Drafts *Drafts `json:"drafts,omitempty"` // where the reply tells of speculative decoding

	Items int    `json:"items,omitempty"` // the texts that it had embedded or ranked
	Audio *Audio `json:"audio,omitempty"`

	// What the workload shared on purpose.
	Images   int  `json:"images,omitempty"`
	ImageHit bool `json:"image_hit,omitempty"`       // an earlier request had the same images
	Reusable int  `json:"reusable_tokens,omitempty"` // leading tokens that an earlier prompt had too

	Garbled string `json:"garbled,omitempty"` // how, for a reply that was free to end by itself

	RequestID   string `json:"request_id,omitempty"` // the server's own name for it
	Status      int    `json:"status,omitempty"`
	Finish      string `json:"finish,omitempty"`
	Error       string `json:"error,omitempty"`      // its kind
	ToCancel    bool   `json:"to_cancel,omitempty"`  // it was chosen to be cancelled, though it may have ended first
	OnPurpose   bool   `json:"on_purpose,omitempty"` // it was cancelled as planned, and not because the run stopped
	Message     string `json:"message,omitempty"`
	RetryAfter  Micros `json:"retry_after_us,omitempty"` // how long a refusal asked the client to wait
	Reconnected bool   `json:"reconnected,omitempty"`
	Lost        Micros `json:"lost_us,omitempty"` // what the first of its two sends took; it lies after Sent

	// How far the stamps can be believed.
	UserClock bool   `json:"user_clock,omitempty"`  // a read brought no kernel stamp
	Shared    int    `json:"shared,omitempty"`      // chunks that came in one read with the chunk before
	Late      int    `json:"late,omitempty"`        // those of them whose read was over 1 ms late
	LateFirst bool   `json:"late_first,omitempty"`  // the first chunk shares a late read with the second
	ReadLag   Micros `json:"read_lag_us,omitempty"` // the longest time from a stamp to its read

	// Reply is set where the text is wanted, and Grade once that has been checked. Each is stored in a file of its own.
	Reply *Reply `json:"-"`
	Grade *Grade `json:"-"`
}

// Drafts counts the tokens that speculative decoding guessed ahead.
type Drafts struct {
	Accepted int `json:"accepted"`
	Proposed int `json:"proposed"`
	Steps    int `json:"steps,omitempty"` // of verification; 0 where the server does not say
}

// Kinds of error. An HTTP status is "http_" and its number.
const (
	Cancelled  = "cancelled" // the run stopped first, or meant to cancel it; not a failure
	Timeout    = "timeout"
	Connect    = "connect"
	Connection = "connection"
	Truncated  = "truncated"
	Malformed  = "malformed"
	Server     = "server_error"
	Files      = "client_files"
	Unsigned   = "credentials" // the request could not be signed, and was not sent
)

// SendLag is how late the client itself was in sending.
func (r *Record) SendLag() Micros { return max(0, r.Sent-r.Due-r.Held-r.Connect) }

// Decode returns a time and the tokens that were made in it, whose ratio is TPOT. As a rule these are all the tokens
// after the first. There are none where the reply does not show its pace.
func (r *Record) Decode() (Micros, int) {
	switch {
	case r.DecodeTokens != nil:
		return r.DecodeTime, *r.DecodeTokens
	case r.First > 0 && r.Output > 1:
		return r.End - r.First, r.Output - 1
	}
	return 0, 0
}

// Shift moves all the record's times, which leaves its latencies as they were.
func (r *Record) Shift(by Micros) {
	r.Due += by
	r.Sent += by
	r.End += by
	if r.First > 0 {
		r.First += by
	}
	if r.Answer > 0 {
		r.Answer += by
	}
}
