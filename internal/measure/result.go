package measure

import (
	"encoding/json"

	"github.com/inferbench/inferbench/internal/metric"
)

// Figures are what one repeat measured, or several pooled. Token totals and
// latencies cover the successful requests of the measured part.
type Figures struct {
	Requests   Requests    `json:"requests"`
	Errors     []ErrorKind `json:"errors"`
	Tokens     Tokens      `json:"tokens"`
	DurationS  *float64    `json:"duration_s"`
	Throughput Throughput  `json:"throughput"`
	Steady     *Steady     `json:"steady_state"`
	Load       Load        `json:"load"`

	TTFT        *Summary `json:"ttft_ms"`
	TTFAT       *Summary `json:"ttfat_ms"`
	TPOT        *Summary `json:"tpot_ms"`
	ITL         *Summary `json:"itl_ms"`
	E2E         *Summary `json:"e2e_ms"`
	TTFTFromDue *Summary `json:"ttft_from_due_ms"`
	E2EFromDue  *Summary `json:"e2e_from_due_ms"`
	Connect     *Summary `json:"connect_ms"`

	// Only cells of batches, and of sound, have these. RTF is a plain number.
	Items       int64    `json:"items,omitempty"`
	Audio       *Audio   `json:"audio,omitempty"`
	TTFA        *Summary `json:"ttfa_ms,omitempty"`
	TTFAFromDue *Summary `json:"ttfa_from_due_ms,omitempty"`
	RTF         *Summary `json:"rtf,omitempty"`
	RTFFromDue  *Summary `json:"rtf_from_due,omitempty"`
	Underrun    *Summary `json:"underrun_ms,omitempty"`

	Images   *Images   `json:"images"`
	Prefix   *Prefix   `json:"prefix"`
	Turns    []Turn    `json:"turns,omitempty"`
	Sessions *Sessions `json:"sessions,omitempty"`

	Quality *Quality `json:"quality,omitempty"`
	// Garbled counts the replies that were free to end, and are one piece repeated or not valid text.
	Garbled int `json:"garbled_replies,omitempty"`

	SLO    *SLOResult `json:"slo"`
	Client Client     `json:"client"`

	Classes []Class `json:"classes,omitempty"`
}

// Latency returns the summary of a latency, or nil where the figures have none.
func (f *Figures) Latency(l metric.Latency) *Summary {
	if field := f.LatencyField(l); field != nil {
		return *field
	}
	return nil
}

// LatencyField returns the field that holds a latency's summary, or nil for a latency that results do not store.
func (f *Figures) LatencyField(l metric.Latency) **Summary {
	fields := [metric.Count]**Summary{
		metric.TTFT:        &f.TTFT,
		metric.TTFAT:       &f.TTFAT,
		metric.TPOT:        &f.TPOT,
		metric.ITL:         &f.ITL,
		metric.E2E:         &f.E2E,
		metric.TTFTFromDue: &f.TTFTFromDue,
		metric.E2EFromDue:  &f.E2EFromDue,
		metric.TTFA:        &f.TTFA,
		metric.TTFAFromDue: &f.TTFAFromDue,
		metric.RTF:         &f.RTF,
		metric.RTFFromDue:  &f.RTFFromDue,
		metric.Underrun:    &f.Underrun,
	}
	return fields[l]
}

// Requests counts the measured requests. Sent is OK + Failed + Cancelled.
type Requests struct {
	Sent       int `json:"sent"`
	OK         int `json:"ok"`
	Failed     int `json:"failed"`
	Cancelled  int `json:"cancelled"`
	Unsent     int `json:"unsent"`
	Reconnects int `json:"reconnects"`
	Warmup     int `json:"warmup"`
	// OnPurpose is the part of Cancelled that the plan asked for.
	OnPurpose int `json:"cancelled_on_purpose,omitempty"`
}

// An ErrorKind counts the failures of one kind, and keeps the first one's message.
type ErrorKind struct {
	Kind    string `json:"kind"`
	Count   int    `json:"count"`
	Message string `json:"message"`
}

// Tokens are totals, and their spread over requests.
type Tokens struct {
	Input     Count    `json:"input"`
	Output    Count    `json:"output"`
	Cached    *int64   `json:"cached"`
	Reasoning int64    `json:"reasoning,omitempty"` // the part of Output that the server calls reasoning
	Estimated bool     `json:"estimated"`
	PerChunk  *float64 `json:"per_chunk"` // ITL is the time per token only where this is 1

	// Overhead is what the server added to a prompt of an exact length, on average:
	// its chat template, special tokens and images.
	Overhead *float64 `json:"overhead_per_request"`

	InputPerRequest  *Summary `json:"input_per_request"`
	OutputPerRequest *Summary `json:"output_per_request"`
}

// A Count is a number of tokens, or NoCount.
type Count int64

// NoCount is null: the protocol has no such tokens.
const NoCount Count = -1

// MarshalJSON writes NoCount as null.
func (c Count) MarshalJSON() ([]byte, error) {
	if c == NoCount {
		return []byte("null"), nil
	}
	return json.Marshal(int64(c))
}

// UnmarshalJSON reads null as NoCount.
func (c *Count) UnmarshalJSON(text []byte) error {
	*c = NoCount
	return json.Unmarshal(text, (*int64)(c))
}

// Throughput is successful work over time.
type Throughput struct {
	Requests *float64 `json:"requests_per_s"`
	Input    *float64 `json:"input_tokens_per_s"`
	Output   *float64 `json:"output_tokens_per_s"`
	Total    *float64 `json:"total_tokens_per_s"`
	Items    *float64 `json:"items_per_s,omitempty"`
	// Audio is the RTFx of the whole run.
	Audio *float64 `json:"audio_seconds_per_s,omitempty"`
}

// Steady is throughput with the ramp-up and the drain left out.
type Steady struct {
	Throughput
	WindowS float64 `json:"window_s"`
}

// Load is what the server was really given.
type Load struct {
	MeanInFlight *float64 `json:"mean_in_flight"`
	OfferedRate  *float64 `json:"offered_per_s"`
	SentRate     *float64 `json:"sent_per_s"`
}

// Client shows how far the client's own timing can be believed.
type Client struct {
	Clock        string   `json:"clock"` // "kernel" or "user"
	SendLag      *Summary `json:"send_lag_ms"`
	ReadLag      *Summary `json:"read_lag_ms"`
	SharedStamps int64    `json:"shared_stamps"`
	LateStamps   int64    `json:"late_stamps"`
}

// A Result is a cell's figures, pooled over its repeats and kept apart, with its verdict.
type Result struct {
	Verdict  Verdict   `json:"verdict"`
	Warnings []Warning `json:"warnings"`
	Figures
	Repeats []Figures `json:"repeats"`
	Stages  []Stage   `json:"stages,omitempty"`
	// Incidents are in the order that they began. A steady cell has none.
	Incidents []Incident    `json:"incidents,omitempty"`
	Slowest   []SlowRequest `json:"slowest,omitempty"`
	// Quickest is the least time that any request waited for its first output, the warm-up's too.
	Quickest *float64 `json:"quickest_wait_ms,omitempty"`
	// Blocks has an entry for each of the SLO's limits, in their order. Only a search's probes have it.
	Blocks []LimitBlocks `json:"blocks,omitempty"`
	// Hopeless says that a probe was ended early, because it could no longer meet its SLO.
	Hopeless bool `json:"hopeless,omitempty"`
}

// ratio is null where there is nothing to divide by.
func ratio[A, B int | int64 | float64](a A, b B) *float64 {
	if b <= 0 {
		return nil
	}
	return new(round(float64(a) / float64(b)))
}
