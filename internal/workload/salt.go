package workload

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/inferbench/inferbench/internal/api"
)

// saltRequest puts the prefix in start, and then the salt, before a request of the user's.
//
// The salt comes from the request's first bytes, so requests that begin alike in the data still begin alike, and
// others do not. Each lap through the data has its own, so that no row is served from its earlier self's cache.
func (s *Sequence) saltRequest(item *Item, start *strings.Builder, lap int) error {
	if s.w.spec.Graded() {
		s.keepCold(item, lap)
		return nil
	}
	var opening string
	if s.w.spec.Prompt == "" || s.w.spec.Dataset != "" {
		text := item.Messages[0].Text()
		opening = text[:min(len(text), leastShared)]
	}
	added := 0
	if salt := s.salt("text"+opening, lap); salt != nil {
		added = s.w.vocabulary.writeSalt(start, salt)
	}
	if start.Len() > 0 {
		added++ // the line break
		item.Tokens += s.w.spec.PrefixTokens + added
		item.Messages[0] = prepend(item.Messages[0], start.String()+"\n")
	}
	if item.Reusable > 0 {
		item.Reusable += added
	}
	return s.saltTools(item, lap)
}

// saltTools salts the first tool's description, since a template may put the tools before all messages.
func (s *Sequence) saltTools(item *Item, lap int) error {
	salt := s.salt("tools", lap)
	function := item.Fields.Get("tools").Get("0.function")
	if salt == nil || !function.IsObject() {
		return nil
	}
	var description strings.Builder
	added := s.w.vocabulary.writeSalt(&description, salt)
	item.Tokens += added
	if item.Reusable > 0 {
		item.Reusable += added
	}
	description.WriteString("\n" + function.Get("description").Str)
	tools, err := sjson.SetBytes(item.Fields["tools"], "0.function.description", description.String())
	item.Fields = maps.Clone(item.Fields)
	item.Fields["tools"] = tools
	return err
}

// prepend puts text at the start of a message.
func prepend(m api.Message, text string) api.Message {
	m.Parts = slices.Clone(m.Parts)
	if len(m.Parts) == 0 || m.Parts[0].Kind != api.TextPart && m.Parts[0].Kind != api.ToolResultPart {
		m.Parts = slices.Insert(m.Parts, 0, api.Part{Kind: api.TextPart})
	}
	m.Parts[0].Text = text + m.Parts[0].Text
	if m.Raw != nil {
		m.Raw = maps.Clone(m.Raw)
		if parts, isList := m.Raw["content"].([]any); isList {
			m.Raw["content"] = append([]any{map[string]any{"type": "text", "text": text}}, parts...)
		} else {
			m.Raw["content"] = m.Text()
		}
	}
	return m
}
