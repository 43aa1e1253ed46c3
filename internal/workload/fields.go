package workload

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferbench/inferbench/internal/api"
)

// A flatField is a column that is a request's field where it stands beside the prompt.
type flatField struct {
	name string
	// fits tells the field from a dataset's column of the same name, such as a seed that is a text.
	fits func(gjson.Result) bool
	// ambiguous says that its name and type are not enough, so the row must name a model too, as a request does.
	ambiguous bool
}

var flatFields = []flatField{
	{name: "tools", fits: gjson.Result.IsArray},
	{name: "tool_choice", fits: isToolChoice},
	{name: "parallel_tool_calls", fits: gjson.Result.IsBool},
	{name: "response_format", fits: func(v gjson.Result) bool { return v.Get("type").Type == gjson.String }},
	{name: "temperature", fits: between(0, 2)},
	{name: "top_p", fits: between(0, 1)},
	{name: "min_p", fits: between(0, 1)},
	{name: "top_k", fits: isWhole},
	{name: "presence_penalty", fits: between(-2, 2)},
	{name: "frequency_penalty", fits: between(-2, 2)},
	{name: "repetition_penalty", fits: between(0, 2)},
	{name: "logit_bias", fits: gjson.Result.IsObject},
	{name: "logprobs", fits: gjson.Result.IsBool},
	{name: "top_logprobs", fits: isWhole},
	{name: "reasoning_effort", fits: isText},
	{name: "chat_template_kwargs", fits: gjson.Result.IsObject},
	{name: "structured_outputs", fits: gjson.Result.IsObject},
	{name: "guided_json", fits: gjson.Result.IsObject},
	{name: "guided_regex", fits: isText},
	{name: "guided_choice", fits: gjson.Result.IsArray},
	{name: "guided_grammar", fits: isText},
	{name: "cache_salt", fits: isText},
	{name: "prompt_cache_key", fits: isText},
	{name: "service_tier", fits: isText},
	{name: "stop", fits: func(v gjson.Result) bool { return isText(v) || v.IsArray() }, ambiguous: true},
	{name: "seed", fits: isWhole, ambiguous: true},
	{name: "n", fits: between(1, 128), ambiguous: true},
	{name: "priority", fits: isWhole, ambiguous: true},
}

func isText(v gjson.Result) bool { return v.Type == gjson.String }

func isWhole(v gjson.Result) bool {
	return v.Type == gjson.Number && !strings.ContainsAny(v.Raw, ".eE")
}

func between(low, high float64) func(gjson.Result) bool {
	return func(v gjson.Result) bool { return v.Type == gjson.Number && v.Num >= low && v.Num <= high }
}

func isToolChoice(v gjson.Result) bool {
	return v.IsObject() || slices.Contains([]string{"none", "auto", "required"}, v.Str)
}

// fields returns what the row's request says beyond its prompt, model and length, which must have been read.
func (r *row) fields() api.Fields {
	r.readStreaming()
	fields := api.Fields{}
	r.addForeignFields(fields)
	if r.logged {
		// A logged body holds nothing but the request, so all of it is sent.
		for _, name := range r.request.unread() {
			if name != "stream" && !slices.Contains(limitColumns, name) {
				r.addField(fields, name, r.request.find(name))
			}
		}
	} else {
		r.addFlatFields(fields)
	}
	r.addExtraFields(fields)
	if fields["tools"] == nil && fields["tool_choice"] != nil { // Servers refuse it alone.
		delete(fields, "tool_choice")
		r.drop("tool_choice")
	}
	return fields
}

// addForeignFields adds those that Anthropic and Responses have under other names, which an engine would ignore.
func (r *row) addForeignFields(fields api.Fields) {
	if r.request.peek("stop_sequences").IsArray() && r.request.peek("model").Exists() || r.logged {
		r.addField(fields, "stop", r.request.find("stop_sequences"))
	}
	text := r.request.peek("text")
	if !text.IsObject() {
		return
	}
	for name, value := range r.request.find("text").ForEach {
		if name.Str != "format" {
			r.drop("text." + name.Str)
			continue
		}
		if value.Get("type").Str == "json_schema" {
			schema := value.Get("{name,description,schema,strict}").Raw
			value = gjson.Parse(`{"type":"json_schema","json_schema":` + schema + `}`)
		}
		r.addField(fields, "response_format", value)
	}
}

// addExtraFields adds those that AIPerf and the OpenAI client keep in a column of their own.
func (r *row) addExtraFields(fields api.Fields) {
	extra := decoded(r.all.peek("extra", "extra_body"))
	if !extra.IsObject() || r.spec.Prompt != "" {
		return
	}
	r.all.find("extra", "extra_body")
	for name, value := range extra.ForEach {
		r.addField(fields, name.Str, value)
	}
}

// readStreaming leaves the row's own choice unused where the cell's differs.
func (r *row) readStreaming() {
	r.request.find("stream_options")
	if r.request.peek("stream").Bool() == r.spec.Stream {
		r.request.find("stream")
	}
}

func (r *row) addFlatFields(fields api.Fields) {
	if r.spec.protocol().CacheMarks && r.request.peek(cacheControl).IsObject() {
		r.addField(fields, cacheControl, r.request.find(cacheControl))
	}
	namesModel := r.request.peek("model").Exists()
	for _, field := range flatFields {
		value := r.request.peek(field.name)
		// In a CSV file every value is a text.
		if text := strings.TrimSpace(value.Str); !field.fits(value) && json.Valid([]byte(text)) {
			value = gjson.Parse(text)
		}
		if field.fits(value) && value.String() != "" && (namesModel || !field.ambiguous) {
			r.request.find(field.name)
			r.addField(fields, field.name, value)
		}
	}
}

func (r *row) addField(fields api.Fields, name string, value gjson.Result) {
	raw := value.Raw
	switch {
	case value.Type == gjson.Null, name == "tools" && !value.Get("0").Exists():
		return
	case name == "tools":
		raw = r.chatTools(value)
	case name == "tool_choice":
		raw = chatToolChoice(value)
	}
	if raw == "" || !r.spec.protocol().TakesField(name) {
		r.drop(name)
		return
	}
	fields[name] = json.RawMessage(raw)
}

// chatTools returns tools as OpenAI's chat has them, from that form, Anthropic's or that of Responses.
// It returns nothing for a list of something else, such as tools' names.
func (r *row) chatTools(list gjson.Result) string {
	var tools []string
	for _, tool := range list.ForEach {
		raw := chatTool(tool)
		if raw == "" {
			return ""
		}
		// A mark goes inside the function, whose members Anthropic's protocol sends. OpenAI's chat sends its own
		// tools as they are.
		asItIs := raw == tool.Raw && (r.spec.protocol().RawChat || !tool.Get("function").Exists())
		if !asItIs && r.cacheMark(markOf(tool)) != "" {
			raw, _ = sjson.SetRaw(raw, "function."+cacheControl, markOf(tool)) // The path is a valid one.
		}
		tools = append(tools, raw)
	}
	return "[" + strings.Join(tools, ",") + "]"
}

func chatTool(tool gjson.Result) string {
	kind := tool.Get("type").Str
	if tool.Get("function").Exists() || kind != "" && kind != "function" && !tool.Get("input_schema").Exists() {
		return tool.Raw
	}
	schema := columnsOf(tool.Raw).find("parameters", "input_schema")
	if !isText(tool.Get("name")) || schema.Exists() && schema.Get("type").Str != "object" {
		return ""
	}
	function := tool.Get(`{name,description,parameters,"parameters":input_schema,strict}`)
	return `{"type":"function","function":` + function.Raw + `}`
}

// chatToolChoice is chatTools for the choice among them.
func chatToolChoice(choice gjson.Result) string {
	switch choice.Get("type").Str {
	case "auto", "none":
		return choice.Get("type").Raw
	case "any":
		return `"required"`
	case "tool", "function":
		if name := choice.Get("name"); name.Exists() {
			return `{"type":"function","function":{"name":` + name.Raw + `}}`
		}
	}
	return choice.Raw
}
