package dataset

import (
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

var imageExtensions = []string{".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp"}

// Image is one picture, still encoded.
type Image struct {
	Name string // For messages.
	Path string // Set for a file of its own; Data is then nil.
	Data []byte // Valid until the next image.
}

// Images streams the pictures of a folder, an image file or a Parquet column.
// With no column named, it takes "image", or else the first that holds bytes.
func Images(path, column string) iter.Seq2[Image, error] {
	return stream(func(yield func(Image) bool) error {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			found := func(file string) bool { return yield(Image{Name: file, Path: file}) }
			return walkFiles(path, imageExtensions, found)
		case extension(path) == ".parquet":
			return withParquet(path, func(file *parquet.File) error { return readImages(path, file, column, yield) })
		case slices.Contains(imageExtensions, extension(path)):
			yield(Image{Name: path, Path: path})
			return nil
		}
		known := strings.Join(imageExtensions, ", ")
		return fmt.Errorf("%s is not a folder, a .parquet file or an image (%s)", path, known)
	})
}

// walkFiles yields the files below a folder that have one of those extensions, and are not hidden.
func walkFiles(folder string, extensions []string, yield func(path string) bool) error {
	// The separator makes the walk enter a folder that is itself a link.
	root := folder + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains(extensions, extension(path)):
			return nil
		}
		if !yield(path) {
			return fs.SkipAll
		}
		return nil
	})
}

func readImages(path string, file *parquet.File, name string, yield func(Image) bool) error {
	var column *parquet.Column
	err := catchPanic(func() (err error) {
		column, err = binaryColumn(file.Root(), name, "image", "images")
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	values := cursor{column: column, groups: file.RowGroups()}
	defer values.close()
	for row := 1; int64(row) <= file.NumRows(); row++ {
		where := Row{Path: path, Line: row}.Where()
		value, err := values.takeFirst()
		if err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		if !value.IsNull() && !yield(Image{Name: where, Data: value.ByteArray()}) {
			break
		}
	}
	return nil
}

// binaryColumn finds the leaf that holds the bytes of one kind of media, which is also its column's usual name.
func binaryColumn(root *parquet.Column, name, kind, plural string) (*parquet.Column, error) {
	var names []string
	var found *parquet.Column
	for _, column := range root.Columns() {
		names = append(names, column.Name())
		leaf := imageBytes(column)
		isDefault := name == "" && (found == nil || column.Name() == kind)
		if leaf != nil && (column.Name() == name || isDefault) {
			found = leaf
		}
	}
	if found != nil {
		return found, nil
	}
	const imageTypes = "binary, or a struct with a field named bytes"
	problem := fmt.Sprintf("there is no column %q", name)
	switch {
	case name == "":
		problem = fmt.Sprintf("no column holds %s (%s)", plural, imageTypes)
	case slices.Contains(names, name):
		problem = fmt.Sprintf("column %q does not hold one %s a row (%s)", name, kind, imageTypes)
	}
	return nil, fmt.Errorf("%s; the columns are %s", problem, strings.Join(names, ", "))
}

// imageBytes returns the column if it holds binary values, or such a field named bytes in it, or nil.
// Of a list of those, each row's first is read.
func imageBytes(column *parquet.Column) *parquet.Column {
	if list := column.Column("list"); list != nil && len(list.Columns()) == 1 {
		column = list.Columns()[0]
	}
	if !column.Leaf() {
		column = column.Column("bytes")
	}
	if column == nil || !column.Leaf() || column.MaxRepetitionLevel() > 1 {
		return nil
	}
	isBinary := logical(column.Type()) == nil && column.Type().Kind() == parquet.ByteArray
	if !isBinary {
		return nil
	}
	return column
}
