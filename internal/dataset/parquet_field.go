package dataset

import (
	"errors"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"
)

// A field is a part of a Parquet schema that has a form in JSON.
//
// Parquet keeps nesting as two numbers on each leaf value: how much of its path
// is present (definition), and at which list it adds an item (repetition). All
// leaves under a field agree about that field, so only the first needs to be read.
type field struct {
	column   *parquet.Column
	children []*field
	leaves   []*cursor
	scalar   appendScalar // Set for a leaf.
	wrapper  bool         // A level that only encodes a list or map, and stands for its child.
	entries  bool         // A map's repeated key and value.
}

// newField returns nil for a column that holds only binary data.
func newField(column *parquet.Column, groups []parquet.RowGroup) *field {
	f := &field{column: column}
	if column.Leaf() {
		f.scalar = scalarFor(column.Type())
		if f.scalar == nil {
			return nil
		}
		f.leaves = []*cursor{{column: column, groups: groups}}
		return f
	}
	for _, column := range column.Columns() {
		if child := newField(column, groups); child != nil {
			f.children = append(f.children, child)
			f.leaves = append(f.leaves, child.leaves...)
		}
	}
	if len(f.children) == 0 {
		return nil
	}
	inner := f.children[0]
	if len(f.children) == 1 && inner.column.Repeated() {
		switch logical(column.Type()).(type) {
		case *format.ListType:
			f.wrapper = true
			// Under these two names, older writers made the repeated group the item itself.
			name := inner.column.Name()
			inner.wrapper = len(inner.column.Columns()) == 1 && name != "array" && !strings.HasSuffix(name, "_tuple")
		case *format.MapType:
			f.wrapper = true
			inner.entries = len(inner.children) == 2 && inner.children[0].column.Leaf()
		}
	}
	return f
}

// close releases the field's pages. A nil field has none.
func (f *field) close() {
	if f == nil {
		return
	}
	for _, leaf := range f.leaves {
		leaf.close()
	}
}

// append writes the field's next value, be it null, a list or one item.
func (f *field) append(object []byte) ([]byte, error) {
	first, err := f.leaves[0].peek()
	if err != nil {
		return nil, err
	}
	opening, closing := byte('['), byte(']')
	if f.entries {
		opening, closing = '{', '}'
	}
	if first.DefinitionLevel() < f.column.MaxDefinitionLevel() {
		// The value is null or an empty list, for which every leaf holds one placeholder.
		for _, leaf := range f.leaves {
			if _, err := leaf.take(); err != nil {
				return nil, err
			}
		}
		if f.column.Repeated() {
			return append(object, opening, closing), nil
		}
		return append(object, "null"...), nil
	}
	if !f.column.Repeated() {
		return f.appendItem(object)
	}
	object = append(object, opening)
	for {
		object, err = f.appendItem(object)
		if err != nil {
			return nil, err
		}
		next, err := f.leaves[0].peek()
		last := errors.Is(err, errShortColumn)
		if err != nil && !last {
			return nil, err
		}
		if last || next.RepetitionLevel() < f.column.MaxRepetitionLevel() {
			return append(object, closing), nil
		}
		object = append(object, ',')
	}
}

func (f *field) appendItem(object []byte) ([]byte, error) {
	switch {
	case len(object) > maxRow:
		return nil, errTooLong
	case f.wrapper:
		return f.children[0].append(object)
	case f.entries:
		key, err := f.children[0].append(nil)
		if err != nil {
			return nil, err
		}
		object = appendKey(object, gjson.ParseBytes(key).String())
		return f.children[1].append(object)
	case f.scalar == nil:
		return f.appendStruct(object)
	}
	value, err := f.leaves[0].take()
	if err != nil {
		return nil, err
	}
	return f.scalar(object, value)
}

func (f *field) appendStruct(object []byte) ([]byte, error) {
	separator := byte('{')
	for _, child := range f.children {
		object = append(object, separator)
		object = appendKey(object, child.column.Name())
		var err error
		object, err = child.append(object)
		if err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(object, '}'), nil
}
