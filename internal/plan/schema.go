package plan

import (
	"reflect"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
)

type schema = map[string]any

// Schema returns the JSON Schema of a plan's document, for editors.
func Schema() any {
	root := mappingSchema("", nil)
	properties := root["properties"].(schema)
	properties[version] = schema{"const": 1}
	properties[pathsFrom] = schema{"type": "string", "description": "the folder that paths are relative to (default: the plan's own)"}
	properties[exclude] = schema{"type": "array", "items": schema{"type": "object"}, "description": "combinations of values to leave out"}
	sections := schema{}
	for field := range reflect.TypeFor[Cell]().Fields() {
		if name := field.Tag.Get("key"); name != "" && keysBelow(name, nil) != nil {
			sections[name] = mappingSchema(name, nil)
			properties[name] = described(oneOrMore(schema{"$ref": "#/definitions/" + name}), field.Tag.Get("help"))
		}
	}
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "An inferbench plan", sections
	return root
}

func mappingSchema(section string, path []string) schema {
	properties := schema{}
	for _, k := range keysBelow(section, path) {
		s := k.schema()
		if k.axis() {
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

func (k *Key) schema() schema {
	count, span := schema{"type": "integer", "minimum": 1}, matching(`^([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+$`)
	switch reflect.Zero(k.typ).Interface().(type) {
	case time.Duration:
		return span
	case Length:
		return anyOf(count, matching(`^[0-9]+(\.\.[0-9]+|(\.[0-9]+)?~[0-9.]+)?$`),
			schema{"type": "object", "required": []string{"min", "max"}}, schema{"type": "object", "required": []string{"mean", "sd"}})
	case Size:
		return anyOf(count, matching(`^[0-9]+[xX][0-9]+$`))
	case Rate:
		return anyOf(schema{"type": "number", "exclusiveMinimum": 0}, schema{"const": "inf"})
	case Warmup:
		return anyOf(schema{"type": "integer", "minimum": 0}, span)
	case GPUs:
		return anyOf(count, schema{"const": "all"})
	case Copies:
		return anyOf(count, schema{"type": "string", "pattern": "^max( [1-9][0-9]*)?$"})
	case List:
		return schema{"type": []string{"array", "string"}}
	case Objects:
		return oneOrMore(schema{"type": "object"})
	case SLO:
		return schema{"type": "object", "additionalProperties": false,
			"properties": schema{"error_rate": schema{"type": []string{"number", "string"}}}, "patternProperties": schema{metric.LimitPattern: span}}
	case Object, Headers, Args:
		return schema{"type": "object"}
	}
	switch kind := k.typ.Kind(); {
	case k.has("group"):
		return mappingSchema(k.Section, k.Path)
	case len(k.Words) > 0:
		return schema{"enum": k.Words}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case kind == reflect.Int:
		return schema{"type": "integer", "minimum": k.min, "maximum": k.max}
	case kind == reflect.Float64:
		return schema{"type": "number", "minimum": k.min, "maximum": k.max}
	}
	return schema{"type": []string{"string", "number"}}
}
