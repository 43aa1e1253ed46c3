package dataset

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"
)

// An appendScalar writes a Parquet value as JSON.
type appendScalar func([]byte, parquet.Value) ([]byte, error)

// scalarFor returns nil for a type that is stored as bytes and is not text.
func scalarFor(kind parquet.Type) appendScalar {
	if isText(kind) {
		return appendText
	}
	switch kind.Kind() {
	case parquet.Boolean:
		return func(to []byte, v parquet.Value) ([]byte, error) {
			return strconv.AppendBool(to, v.Boolean()), nil
		}
	case parquet.Float:
		return func(to []byte, v parquet.Value) ([]byte, error) {
			return appendFloat(to, float64(v.Float()), 32), nil
		}
	case parquet.Double:
		return func(to []byte, v parquet.Value) ([]byte, error) {
			return appendFloat(to, v.Double(), 64), nil
		}
	case parquet.Int32, parquet.Int64:
		annotation := logical(kind)
		return func(to []byte, v parquet.Value) ([]byte, error) {
			return appendInteger(to, v, annotation), nil
		}
	}
	return nil
}

func logical(kind parquet.Type) format.LogicalTypeValue {
	if annotation := kind.LogicalType(); annotation != nil {
		return annotation.Value
	}
	return nil
}

func isText(kind parquet.Type) bool {
	switch logical(kind).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return true
	}
	return false
}

func appendText(to []byte, v parquet.Value) ([]byte, error) {
	if v.Kind() != parquet.ByteArray {
		return nil, errors.New("corrupt Parquet data: a text column holds something else")
	}
	text := v.ByteArray()
	if len(to)+len(text) > maxRow {
		return nil, errTooLong
	}
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	return gjson.AppendJSONString(to, alias(text)), nil
}

func appendFloat(to []byte, x float64, bits int) []byte {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return append(to, "null"...)
	}
	return strconv.AppendFloat(to, x, 'f', -1, bits)
}

func appendInteger(to []byte, v parquet.Value, annotation format.LogicalTypeValue) []byte {
	n, unsigned := v.Int64(), v.Uint64()
	if v.Kind() == parquet.Int32 {
		n, unsigned = int64(v.Int32()), uint64(v.Uint32())
	}
	switch annotation := annotation.(type) {
	case *format.IntType:
		if !annotation.IsSigned {
			return strconv.AppendUint(to, unsigned, 10)
		}
	case *format.DecimalType:
		return fmt.Appendf(to, "%de%d", n, -annotation.Scale)
	case *format.DateType:
		return strconv.AppendQuote(to, time.Unix(n*24*60*60, 0).UTC().Format(time.DateOnly))
	case *format.TimestampType:
		at := time.Unix(0, n)
		switch annotation.Unit.Value.(type) {
		case *format.MilliSeconds:
			at = time.UnixMilli(n)
		case *format.MicroSeconds:
			at = time.UnixMicro(n)
		}
		return strconv.AppendQuote(to, at.UTC().Format(time.RFC3339Nano))
	}
	return strconv.AppendInt(to, n, 10)
}
