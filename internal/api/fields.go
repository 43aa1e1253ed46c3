package api

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// Fields are what a request says beyond its messages, model and limit, such as tools and temperature.
// They are named and shaped as in OpenAI's chat, and each protocol puts them in its own way. They stay encoded,
// because the order of a schema's properties is part of the prompt.
type Fields map[string]json.RawMessage

// Get returns a field's value, which does not exist if the request lacks it.
func (f Fields) Get(name string) gjson.Result { return gjson.ParseBytes(f[name]) }

// Constrained reports whether tools or a format say where the reply ends. A finished grammar allows only the end
// token, so under ignore_eos a server fails or runs on.
func (f Fields) Constrained() bool {
	if len(f) == 0 { // nearly every request
		return false
	}
	format := f.Get("response_format").Get("type").Str
	if f.Get("tools").Get("0").Exists() || f.Get("functions").Get("0").Exists() || format != "" && format != "text" {
		return true
	}
	return slices.ContainsFunc(grammarFields, func(name string) bool { return f.Get(name).Type != gjson.Null })
}

// grammarFields are the engines' own ways to ask for structured output.
var grammarFields = []string{
	"structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar", // vLLM
	"json_schema", "grammar", // llama.cpp
}

// FieldsOf encodes the fields of an object, such as the user's extra body.
func FieldsOf(values map[string]any) Fields {
	fields := Fields{}
	for name, value := range values {
		fields[name], _ = json.Marshal(value) // It was read from JSON or YAML, and Encode reports one that is not.
	}
	return fields
}

// A fieldWriter puts one field into a protocol's body.
type fieldWriter func(body object, value gjson.Result)

// chatOnly are the fields that a protocol other than OpenAI's chat and completions takes only if it has a writer
// for them. Any other field that a logged request holds is likely to be the protocol's own.
var chatOnly = []string{
	"tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort",
	"temperature", "top_p", "top_k", "min_p", "seed", "stop", "n", "user", "logit_bias", "logprobs", "top_logprobs",
	"presence_penalty", "frequency_penalty", "repetition_penalty",
}

// TakesField reports whether the protocol can send a request's field.
func (p *Protocol) TakesField(name string) bool { return p.fieldWriter(name) != nil }

// fieldWriter returns nil for a field that the protocol has no place for.
func (p *Protocol) fieldWriter(name string) fieldWriter {
	if write, listed := p.fields[name]; listed {
		return write
	}
	if p.otherFields == allFields || p.otherFields == ownFields && !slices.Contains(chatOnly, name) {
		return at(name)
	}
	return nil
}

// A fieldPolicy says which fields a protocol sends as they are, beyond those that it has writers for.
type fieldPolicy int

const (
	noFields  fieldPolicy = iota
	ownFields             // all but chatOnly
	allFields
)

// at returns the writer that puts a value as it is at a place in the body.
func at(place ...string) fieldWriter {
	return func(body object, value gjson.Result) { put(body, encoded(value), place...) }
}

// asList returns the writer for a place that takes a list where OpenAI also takes one string.
func asList(place ...string) fieldWriter {
	return func(body object, value gjson.Result) {
		var list []string
		for _, item := range value.Array() {
			list = append(list, item.String())
		}
		put(body, list, place...)
	}
}

// put sets a value below the objects that the place names, and makes those that are missing.
func put(body object, value any, place ...string) {
	last := len(place) - 1
	for _, name := range place[:last] {
		inner, isObject := body[name].(object)
		if !isObject {
			inner = object{}
			body[name] = inner
		}
		body = inner
	}
	body[place[last]] = value
}

func encoded(value gjson.Result) json.RawMessage { return json.RawMessage(value.Raw) }

// members returns an object's members, still encoded.
func members(value gjson.Result) object {
	all := object{}
	for name, member := range value.ForEach {
		all[name.Str] = encoded(member)
	}
	return all
}

// eachFunction returns the writer of tools for a protocol that describes a function in its own way.
// A tool that is no function, such as a provider's web search, goes as it is.
func eachFunction(describe func(function gjson.Result) object) fieldWriter {
	return func(body object, tools gjson.Result) {
		list := []any{}
		for _, tool := range tools.ForEach {
			if function := tool.Get("function"); function.Exists() {
				list = append(list, describe(function))
			} else {
				list = append(list, encoded(tool))
			}
		}
		body["tools"] = list
	}
}

// parameters returns a function's schema. OpenAI lets a function go without one, and others do not.
func parameters(function gjson.Result) json.RawMessage {
	if schema := function.Get("parameters"); schema.IsObject() {
		return encoded(schema)
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}

// arguments returns a tool call's arguments for a protocol that takes them as an object, and not as text.
// A model may have written something else, which then stands for no arguments.
func arguments(call Part) json.RawMessage {
	if gjson.Valid(call.Text) && gjson.Parse(call.Text).IsObject() {
		return json.RawMessage(call.Text)
	}
	return json.RawMessage(`{}`)
}

// formatSchema returns the schema that a response format asks for. Any JSON object has one too, and text has none.
func formatSchema(format gjson.Result) json.RawMessage {
	if schema := format.Get("json_schema.schema"); schema.IsObject() {
		return encoded(schema)
	}
	if format.Get("type").Str == "text" {
		return nil
	}
	return json.RawMessage(`{"type":"object"}`)
}

// schemaAt returns the writer of a response format, for a protocol that takes only its schema.
func schemaAt(place ...string) fieldWriter {
	return func(body object, format gjson.Result) {
		if schema := formatSchema(format); schema != nil {
			put(body, schema, place...)
		}
	}
}
