package dataset

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// checkFooter walks the footer without keeping it. The library allocates a list
// at whatever length the footer claims, and running out of memory cannot be recovered from.
func checkFooter(file io.ReaderAt, size int64) error {
	var tail [8]byte
	_, err := file.ReadAt(tail[:], max(size-8, 0))
	if err != nil || string(tail[4:]) != "PAR1" {
		return errors.New("it does not end in a Parquet footer; it may be cut short, encrypted or another kind of file")
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > size-8 {
		return errors.New("its footer is longer than the file")
	}
	footer := bufio.NewReader(io.NewSectionReader(file, size-8-length, length))
	return decodeThrift(footer, new(struct{}))
}

func decodeThrift(r io.Reader, into any) error {
	return thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(into)
}

// A pageHeader holds the sizes that a page claims to have. The tags are their field numbers in Parquet's format.
type pageHeader struct {
	Uncompressed int32      `thrift:"2"`
	Compressed   int32      `thrift:"3"`
	Data         valueCount `thrift:"5"`
	Dictionary   valueCount `thrift:"7"`
	DataV2       valueCount `thrift:"8"`
}

type valueCount struct {
	Values int32 `thrift:"1"`
}

// checkPages walks the headers of a column chunk's pages, since the library allocates whatever they claim too.
// A page may not be larger than the footer says that its whole chunk is, unless it is too small to matter.
func checkPages(file *parquet.File, chunk *format.ColumnMetaData) error {
	const harmless = 1 << 24
	maxBytes := max(chunk.TotalUncompressedSize, harmless)
	maxCount := max(chunk.NumValues, harmless)

	start := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	pages := io.NewSectionReader(file, start, chunk.TotalCompressedSize)
	headers := bufio.NewReader(pages)
	for at := int64(0); at < pages.Size(); {
		var page pageHeader
		if err := decodeThrift(headers, &page); err != nil {
			return fmt.Errorf("unreadable Parquet data: %w", err)
		}
		// Skip the page's data. Only a negative size makes the seek fail, and that is refused below.
		at, _ = pages.Seek(int64(page.Compressed)-int64(headers.Buffered()), io.SeekCurrent)
		headers.Reset(pages)

		values := max(page.Data.Values, page.Dictionary.Values, page.DataV2.Values)
		outsideChunk := page.Compressed < 0 || at > pages.Size()
		if outsideChunk || int64(page.Uncompressed) > maxBytes || int64(values) > maxCount {
			return errors.New("corrupt Parquet data: a page claims to be larger than its column")
		}
	}
	return nil
}

// catchPanic turns the library's panics on corrupt data into errors. It must not
// enclose a yield, or it would hide the caller's own.
func catchPanic(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("corrupt Parquet data: %v", cause)
		}
	}()
	return read()
}
