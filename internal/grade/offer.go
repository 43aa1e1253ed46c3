package grade

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/record"
)

// An Offer is the fields of a request, which may offer tools or ask for a format. A row's are in the shape of OpenAI's
// chat, and an extra body's in that of its own protocol.
type Offer map[string]json.RawMessage

const anyObject = `{"type":"object"}`

// formatPlaces are where protocols and engines take the schema of a reply.
var formatPlaces = []string{
	"response_format.json_schema.schema",
	"response_format.schema", "json_schema", // llama.cpp
	"structured_outputs.json", "guided_json", // vLLM
	"text.format.schema",          // Responses
	"output_config.format.schema", // Anthropic
	"format",                      // Ollama
}

func (o Offer) get(path string) gjson.Result {
	name, below, nested := strings.Cut(path, ".")
	if !nested {
		return gjson.ParseBytes(o[name])
	}
	return gjson.GetBytes(o[name], below)
}

// format returns the schema of the JSON that is asked for, or nil.
func (o Offer) format() json.RawMessage {
	for _, place := range formatPlaces {
		schema := o.get(place)
		switch {
		case schema.Type == gjson.Null:
		case place == "format" && schema.Str == "json":
			return json.RawMessage(anyObject)
		case place == "format" && !schema.IsObject():
		case schema.Type == gjson.String && json.Valid([]byte(schema.Str)): // vLLM takes it as text too.
			return json.RawMessage(schema.Str)
		default:
			return json.RawMessage(schema.Raw)
		}
	}
	for _, place := range []string{"response_format.type", "text.format.type"} {
		if kind := o.get(place).Str; kind == "json_object" || kind == "json_schema" {
			return json.RawMessage(anyObject)
		}
	}
	return nil
}

// tools yields the name and the schema of each function. A provider's own tool, such as its web search, has no name.
func (o Offer) tools(yield func(name string, schema json.RawMessage) bool) {
	for _, tool := range o.get("tools").ForEach {
		if function := tool.Get("function"); function.Exists() {
			tool = function
		}
		name := tool.Get("name").Str
		schema := anyObject
		for _, place := range []string{"parameters", "input_schema"} {
			if given := tool.Get(place); given.Type != gjson.Null {
				schema = given.Raw
			}
		}
		if name != "" && !yield(name, json.RawMessage(schema)) {
			return
		}
	}
}

// HasTools reports whether tools are offered.
func (o Offer) HasTools() bool { return o.get("tools.0").Exists() }

// HasFormat reports whether JSON is asked for.
func (o Offer) HasFormat() bool { return o.format() != nil }

// Attach gives a reply the schemas that it must pass.
func (o Offer) Attach(r *record.Reply) {
	if len(o) == 0 {
		return
	}
	r.ToolsOffered = o.HasTools()
	r.Format = o.format()
	if len(r.ToolCalls) == 0 {
		return
	}
	for name, schema := range o.tools {
		for i := range r.ToolCalls {
			if r.ToolCalls[i].Name == name {
				r.ToolCalls[i].Schema = schema
			}
		}
	}
}

// CheckOffer returns why the replies to a request could not be checked against its schemas.
func (s *Schemas) CheckOffer(o Offer) error {
	if tools := o.get("tools"); tools.Type != gjson.Null && !tools.IsArray() {
		return errors.New("tools is not a list")
	}
	for name, schema := range o.tools {
		if _, err := s.compile(schema); err != nil {
			return fmt.Errorf("the schema of the tool %.60q %w", name, err)
		}
	}
	if schema := o.format(); schema != nil {
		if _, err := s.compile(schema); err != nil {
			return fmt.Errorf("the schema of the response format %w", err)
		}
	}
	return nil
}
