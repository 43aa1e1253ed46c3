package dataset

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
)

var errShortColumn = errors.New("corrupt Parquet data: a column has too few values")

// A cursor reads one leaf column, holding a page at a time.
type cursor struct {
	column *parquet.Column
	groups []parquet.RowGroup // Those not yet opened.
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	buffer [64]parquet.Value
	values []parquet.Value // The unread part of buffer.
}

// peek returns the next value, or errShortColumn after the last. It may free
// the bytes of the values already taken.
func (c *cursor) peek() (parquet.Value, error) {
	for len(c.values) == 0 {
		if err := catchPanic(c.advance); err != nil {
			return parquet.Value{}, err
		}
	}
	return c.values[0], nil
}

func (c *cursor) take() (parquet.Value, error) {
	value, err := c.peek()
	if err == nil {
		c.values = c.values[1:]
	}
	return value, err
}

// takeFirst takes the first value of the next row, and so passes over the rest of the last row's list.
func (c *cursor) takeFirst() (parquet.Value, error) {
	for {
		value, err := c.take()
		if err != nil || value.RepetitionLevel() == 0 {
			return value, err
		}
	}
}

// advance takes one step towards more values: in this page, the next, or the next row group.
func (c *cursor) advance() error {
	switch {
	case c.page != nil:
		return c.readValues()
	case c.pages != nil:
		return c.readPage()
	case len(c.groups) > 0:
		return c.openGroup()
	default:
		return errShortColumn
	}
}

// readValues fills the buffer from the current page, and releases the page at its end.
func (c *cursor) readValues() error {
	n, err := c.reader.ReadValues(c.buffer[:])
	c.values = c.buffer[:n]
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if n == 0 {
		parquet.Release(c.page)
		c.page = nil
	}
	return nil
}

// readPage moves to the next page of the current row group, and closes the group at its end.
func (c *cursor) readPage() error {
	page, err := c.pages.ReadPage()
	if errors.Is(err, io.EOF) {
		c.close()
		return nil
	}
	if err != nil {
		return fmt.Errorf("unreadable Parquet data: %w", err)
	}
	c.page = page
	c.reader = page.Values()
	return nil
}

// openGroup checks the column's pages in the next row group, and opens them.
func (c *cursor) openGroup() error {
	group := c.groups[0]
	file := group.(*parquet.FileRowGroup).File()
	all := file.Metadata().RowGroups
	chunk := &all[len(all)-len(c.groups)].Columns[c.column.Index()].MetaData
	if err := checkPages(file, chunk); err != nil {
		return err
	}
	c.pages = group.ColumnChunks()[c.column.Index()].Pages()
	c.groups = c.groups[1:]
	return nil
}

func (c *cursor) close() {
	if c.page != nil {
		parquet.Release(c.page)
	}
	if c.pages != nil {
		c.pages.Close()
	}
	c.page, c.pages = nil, nil
}
