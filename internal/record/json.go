package record

import (
	"encoding/json"
	"strconv"
)

// AppendJSON appends what encoding/json makes of r. It is written out field by field, because at high request
// rates reflection would be a good part of the client's work.
func (r *Record) AppendJSON(b []byte) []byte {
	b = append(b, '{')
	if r.Repeat != 0 {
		b = number(b, `"repeat":`, r.Repeat)
		b = append(b, ',')
	}
	b = number(b, `"index":`, r.Index)
	b = flag(b, `,"warmup":true`, r.Warmup)
	b = optional(b, `,"turn":`, r.Turn)
	b = optional(b, `,"agent":`, r.Agent)
	b = optional(b, `,"stage":`, r.Stage)
	b = optional(b, `,"staged_due_us":`, r.StagedDue)
	b = text(b, `,"class":`, r.MixClass)
	b = optional(b, `,"session_requests":`, r.SessionRequests)
	b = optional(b, `,"session_us":`, r.SessionTime)
	b = optional(b, `,"previous_input":`, r.Previous)
	b = number(b, `,"due_us":`, r.Due)
	b = optional(b, `,"held_us":`, r.Held)
	b = optional(b, `,"connect_us":`, r.Connect)
	b = number(b, `,"sent_us":`, r.Sent)
	b = optional(b, `,"first_us":`, r.First)
	b = optional(b, `,"answer_us":`, r.Answer)
	b = number(b, `,"end_us":`, r.End)
	b = list(b, `,"gaps_us":`, r.Gaps)
	b = optional(b, `,"tail_us":`, r.Tail)
	b = optional(b, `,"decode_us":`, r.DecodeTime)
	if r.DecodeTokens != nil {
		b = number(b, `,"decode_tokens":`, *r.DecodeTokens)
	}
	b = optional(b, `,"input_tokens":`, r.Input)
	b = optional(b, `,"output_tokens":`, r.Output)
	if r.Cached != nil {
		b = number(b, `,"cached_tokens":`, *r.Cached)
	}
	b = flag(b, `,"estimated":true`, r.Estimated)
	b = flag(b, `,"tokenized":true`, r.Tokenized)
	b = optional(b, `,"counted_input":`, r.Counted)
	b = optional(b, `,"asked_input":`, r.AskedInput)
	b = optional(b, `,"asked_output":`, r.AskedOutput)
	b = flag(b, `,"unforced":true`, r.Unforced)
	b = optional(b, `,"reasoning_tokens":`, r.Reasoning)
	b = optional(b, `,"opening_tokens":`, r.Opening)
	b = optional(b, `,"hidden_tokens":`, r.Hidden)
	b = optional(b, `,"shown_tokens":`, r.Shown)
	b = optional(b, `,"empty_chunks":`, r.Empty)
	b = flag(b, `,"textless":true`, r.Textless)
	b = flag(b, `,"output_estimated":true`, r.OutputEstimated)
	b = optional(b, `,"choices":`, r.Choices)
	b = optional(b, `,"other_chunks":`, r.OtherChunks)
	if r.Drafts != nil {
		b = number(b, `,"drafts":{"accepted":`, r.Drafts.Accepted)
		b = number(b, `,"proposed":`, r.Drafts.Proposed)
		b = optional(b, `,"steps":`, r.Drafts.Steps)
		b = append(b, '}')
	}
	b = optional(b, `,"items":`, r.Items)
	b = r.Audio.appendJSON(b)
	b = optional(b, `,"images":`, r.Images)
	b = flag(b, `,"image_hit":true`, r.ImageHit)
	b = optional(b, `,"reusable_tokens":`, r.Reusable)
	b = text(b, `,"garbled":`, r.Garbled)
	b = text(b, `,"request_id":`, r.RequestID)
	b = optional(b, `,"status":`, r.Status)
	b = text(b, `,"finish":`, r.Finish)
	b = text(b, `,"error":`, r.Error)
	b = flag(b, `,"to_cancel":true`, r.ToCancel)
	b = flag(b, `,"on_purpose":true`, r.OnPurpose)
	b = text(b, `,"message":`, r.Message)
	b = optional(b, `,"retry_after_us":`, r.RetryAfter)
	b = flag(b, `,"reconnected":true`, r.Reconnected)
	b = optional(b, `,"lost_us":`, r.Lost)
	b = flag(b, `,"user_clock":true`, r.UserClock)
	b = optional(b, `,"shared":`, r.Shared)
	b = optional(b, `,"late":`, r.Late)
	b = flag(b, `,"late_first":true`, r.LateFirst)
	b = optional(b, `,"read_lag_us":`, r.ReadLag)
	return append(b, '}')
}

// number appends a field. Each key comes with its quotes, its colon and any comma before it.
func number[N int | Micros](b []byte, key string, n N) []byte {
	b = append(b, key...)
	return strconv.AppendInt(b, int64(n), 10)
}

// optional appends a number unless it is 0.
func optional[N int | Micros](b []byte, key string, n N) []byte {
	if n == 0 {
		return b
	}
	return number(b, key, n)
}

// list appends a list unless it is empty.
func list(b []byte, key string, times []Micros) []byte {
	if len(times) == 0 {
		return b
	}
	b = append(b, key...)
	b = number(b, "[", times[0])
	for _, t := range times[1:] {
		b = number(b, ",", t)
	}
	return append(b, ']')
}

// flag appends a whole field if it is set.
func flag(b []byte, field string, set bool) []byte {
	if !set {
		return b
	}
	return append(b, field...)
}

// text appends a string unless it is empty.
func text(b []byte, key, s string) []byte {
	if s == "" {
		return b
	}
	quoted, _ := json.Marshal(s) // a string cannot fail to encode
	b = append(b, key...)
	return append(b, quoted...)
}
