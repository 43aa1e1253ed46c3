package workload

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

// cacheControl marks where Anthropic is to cache a prompt. Without the marks it caches nothing.
const cacheControl = "cache_control"

// markOf returns the JSON of a block's or a tool's mark, or nothing. The blocks inside a tool's result are joined, so
// the result takes their mark.
func markOf(block gjson.Result) string {
	mark := block.Get(cacheControl)
	if mark.IsObject() {
		return mark.Raw
	}
	return lastCacheMark(block.Get("content"))
}

func lastCacheMark(blocks gjson.Result) string {
	var last string
	for _, block := range blocks.Array() {
		mark := block.Get(cacheControl)
		if mark.IsObject() {
			last = mark.Raw
		}
	}
	return last
}

// cacheMark returns a mark if the protocol takes it. Otherwise it names it as dropped.
func (r *row) cacheMark(mark string) string {
	if r.spec.protocol().CacheMarks {
		return mark
	}
	r.dropCacheMark(mark)
	return ""
}

func (r *row) dropCacheMark(mark string) {
	if mark != "" {
		r.drop(cacheControl)
	}
}

// dropMarksOfReplies names the marks that are lost where the server's own replies and calls replace the row's.
func (r *row) dropMarksOfReplies(messages []api.Message) {
	marked := func(part api.Part) bool { return part.CacheMark != "" }
	for _, m := range messages {
		if (m.Role == "assistant" || m.Role == "tool") && slices.ContainsFunc(m.Parts, marked) {
			r.drop(cacheControl)
		}
	}
}
