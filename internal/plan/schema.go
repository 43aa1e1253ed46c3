package plan

import "reflect"

type schema = map[string]any

// Schema returns the JSON Schema of a plan's document, for editors.
func Schema() any {
	root := Keys.mappingSchema("", nil, true)
	properties := root["properties"].(schema)
	properties[version] = schema{"const": 1}
	properties[pathsFrom] = schema{
		"type":        "string",
		"description": "the folder that paths are relative to (default: the plan's own)",
	}
	properties[exclude] = schema{
		"type":        "array",
		"items":       schema{"type": "object"},
		"description": "combinations of values to leave out",
	}

	sections := schema{}
	for field := range reflect.TypeFor[Cell]().Fields() {
		name := field.Tag.Get("key")
		if name == "" || Keys.below(name, nil) == nil {
			continue
		}
		sections[name] = Keys.mappingSchema(name, nil, true)
		reference := schema{"$ref": "#/definitions/" + name}
		properties[name] = described(oneOrMore(reference), field.Tag.Get("help"))
	}

	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "An inferbench plan"
	root["definitions"] = sections
	return root
}

// mappingSchema describes the mapping at a path of a section.
func (keys keySet) mappingSchema(section string, path []string, allowAxes bool) schema {
	properties := schema{}
	for _, k := range keys.below(section, path) {
		s := k.zero().schema()
		if k.has("group") {
			s = keys.mappingSchema(section, k.Path, allowAxes)
		}
		if allowAxes && k.isAxis() {
			s = oneOrMore(s)
		}
		properties[k.word()] = described(s, k.Help)
	}
	return schema{"type": "object", "additionalProperties": false, "properties": properties}
}

func oneOrMore(s schema) schema {
	return anyOf(s, schema{"type": "array", "minItems": 1, "items": s})
}

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

func described(s schema, help string) schema {
	s["description"] = help
	return s
}

func matching(pattern string) schema { return schema{"type": "string", "pattern": pattern} }

func countSchema() schema { return schema{"type": "integer", "minimum": 1} }

func durationSchema() schema { return matching(`^([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+$`) }
