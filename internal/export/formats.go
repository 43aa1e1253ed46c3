package export

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/report"
)

// CSV writes a row for each request. A figure that a request lacks is empty.
func CSV(w io.Writer, runs []archive.Run) error {
	columns := columnsOf(runs)
	out := csv.NewWriter(w)
	row := make([]string, len(columns))
	for i, c := range columns {
		row[i] = report.Inert(c.name)
	}
	if err := out.Write(row); err != nil {
		return err
	}
	err := eachRequest(runs, func(r *request) error {
		for i, c := range columns {
			row[i] = csvText(c.of(r))
		}
		return out.Write(row)
	})
	out.Flush()
	return cmp.Or(err, out.Error())
}

func csvText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return report.Inert(value)
	case float64:
		if math.IsInf(value, 1) {
			return "inf" // A spreadsheet would take +Inf for a formula.
		}
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format("2006-01-02T15:04:05.000000Z")
	}
	return fmt.Sprint(value)
}

// rowsPerGroup bounds what the writer holds in memory.
const rowsPerGroup = 100_000

var parquetTypes = map[kind]parquet.Node{
	text:    parquet.String(),
	whole:   parquet.Int(64),
	decimal: parquet.Leaf(parquet.DoubleType),
	flag:    parquet.Leaf(parquet.BooleanType),
	instant: parquet.Timestamp(parquet.Microsecond),
}

// An orderedGroup keeps its columns in their order, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func schemaOf(columns []column) *parquet.Schema {
	group := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		group.Group[c.name] = parquet.Optional(parquetTypes[c.kind])
		group.fields = append(group.fields, parquet.Group{c.name: group.Group[c.name]}.Fields()...)
	}
	return parquet.NewSchema("requests", group)
}

// Parquet writes a row for each request. A figure that a request lacks is null.
func Parquet(w io.Writer, runs []archive.Run) error {
	columns := columnsOf(runs)
	out := parquet.NewWriter(w, schemaOf(columns),
		parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(rowsPerGroup))
	row := make(parquet.Row, len(columns))
	err := eachRequest(runs, func(r *request) error {
		for i, c := range columns {
			row[i] = parquetValue(c.of(r), i)
		}
		_, err := out.WriteRows([]parquet.Row{row})
		return err
	})
	return errors.Join(err, out.Close())
}

// parquetValue gives a value the definition level that says whether an optional column has one.
func parquetValue(value any, column int) parquet.Value {
	switch value := value.(type) {
	case nil:
		return parquet.NullValue().Level(0, 0, column)
	case time.Time:
		return parquet.Int64Value(value.UnixMicro()).Level(0, 1, column)
	}
	return parquet.ValueOf(value).Level(0, 1, column)
}
