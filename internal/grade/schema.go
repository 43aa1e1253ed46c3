package grade

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schemas checks replies, and compiles each JSON Schema once for all that share it. The zero value is ready.
type Schemas struct{ compiled map[string]*jsonschema.Schema }

const (
	// mostCompiled bounds the memory for a dataset whose every row has schemas of its own.
	mostCompiled = 512
	// schemaURL is the name that a schema is compiled under. Nothing is there.
	schemaURL = "inferbench:///schema.json"
)

// drafts are tried in turn for a schema that does not name its own.
var drafts = []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4}

// compile returns an error that goes on from the schema's name, as in "… is not valid".
func (s *Schemas) compile(text json.RawMessage) (*jsonschema.Schema, error) {
	if schema, known := s.compiled[string(text)]; known {
		return schema, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("is not JSON: %w", err)
	}
	var failures []error
	for _, draft := range drafts {
		schema, err := compileAs(draft, document)
		if err == nil {
			s.keep(text, schema)
			return schema, nil
		}
		failures = append(failures, err)
	}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](failures[0]); ok {
		return nil, fmt.Errorf("refers to %.200q, which is never fetched: put that part into its $defs",
			strings.TrimPrefix(remote.URL, "inferbench:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](failures[0]); ok {
		return nil, errors.New("is not a JSON Schema: " + firstCause(invalid.Err))
	}
	return nil, errors.New("is not a JSON Schema: " + strings.ReplaceAll(failures[0].Error(), schemaURL, ""))
}

func (s *Schemas) keep(text json.RawMessage, schema *jsonschema.Schema) {
	if s.compiled == nil || len(s.compiled) == mostCompiled {
		s.compiled = map[string]*jsonschema.Schema{}
	}
	s.compiled[string(text)] = schema
}

func compileAs(draft *jsonschema.Draft, document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // It has no scheme, so it opens neither a URL nor a file.
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

func (s *Schemas) validate(text json.RawMessage, value any) error {
	schema, err := s.compile(text)
	if err != nil {
		return err
	}
	if err := schema.Validate(value); err != nil {
		return errors.New(firstCause(err))
	}
	return nil
}

// firstCause returns one line, such as "at '/days': got string, want integer".
func firstCause(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	return invalid.Error()
}

// compilePattern takes Go's engine, whose time is linear, unless the pattern needs ECMAScript's lookarounds.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = time.Second
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(text string) bool {
	matches, _ := b.Regexp.MatchString(text) // What takes too long does not match.
	return matches
}
