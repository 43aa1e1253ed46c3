package dataset

import (
	"fmt"
	"os"

	"github.com/parquet-go/parquet-go"
)

// withParquet opens a file, reading only its footer, and closes it once use has returned.
func withParquet(path string, use func(*parquet.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var table *parquet.File
	err = catchPanic(func() (err error) {
		if err := checkFooter(file, info.Size()); err != nil {
			return err
		}
		table, err = parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		return fmt.Errorf("%s is not a whole Parquet file: %w", path, err)
	}
	return use(table)
}

// readParquet assembles rows itself because the library's row reader would
// load every column, images included.
func readParquet(out sink) error {
	return withParquet(out.path, func(file *parquet.File) error {
		var root *field
		err := catchPanic(func() error {
			root = newField(file.Root(), file.RowGroups())
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", out.path, err)
		}
		if root == nil {
			return fmt.Errorf("%s has no columns but binary ones", out.path)
		}
		defer root.close()
		var object []byte
		for row := 1; int64(row) <= file.NumRows(); row++ {
			object, err = root.appendStruct(object[:0])
			if err != nil {
				return out.fault(row, err)
			}
			if !out.send(row, object) {
				break
			}
		}
		return nil
	})
}
