package dataset

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio"
	"github.com/inferbench/inferbench/internal/textfile"
)

var (
	// clipColumns name a clip's file in a manifest: those of Hugging Face, NeMo, Common Voice and others.
	clipColumns = []string{"file_name", "audio_filepath", "audio_path", "audio", "path", "file"}
	// manifestNames are the files that describe a folder's clips, as Hugging Face names them.
	manifestNames = []string{"metadata.jsonl", "metadata.csv"}
)

// A Clip is one sound, still encoded.
type Clip struct {
	Name string // For messages.
	Path string // Set for a file of its own; Data is then nil.
	Data []byte // Valid until the next clip, as is Row.
	// Row is one JSON object with what the dataset says of the clip, such as its text.
	Row string
}

// Clips streams the sounds of a folder, an audio file, a Parquet column, or a manifest whose rows name files.
func Clips(path, column string) iter.Seq2[Clip, error] {
	return stream(func(yield func(Clip) bool) error {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return readClipFolder(path, column, yield)
		case extension(path) == ".parquet":
			return withParquet(path, func(file *parquet.File) error { return readClips(path, file, column, yield) })
		case slices.Contains(audio.Extensions, extension(path)):
			clip, err := clipFile(path)
			if err == nil {
				yield(clip)
			}
			return err
		case IsManifest(path):
			return readManifest(path, column, yield)
		}
		return fmt.Errorf("%s is not a folder, a .parquet file, a .jsonl, .json, .csv or .tsv file that lists audio, "+
			"or audio (%s)", path, strings.Join(audio.Extensions, ", "))
	})
}

// IsManifest reports whether a file of that name would list clips, and not hold them.
func IsManifest(path string) bool {
	return slices.Contains([]string{".jsonl", ".ndjson", ".json", ".csv", ".tsv"}, extension(path))
}

func readClipFolder(folder, column string, yield func(Clip) bool) error {
	for _, name := range manifestNames {
		manifest := filepath.Join(folder, name)
		if _, err := os.Stat(manifest); err == nil {
			return readManifest(manifest, column, yield)
		}
	}
	if column != "" {
		return fmt.Errorf("%s has no %s, and so no column %q", folder, strings.Join(manifestNames, " or "), column)
	}
	var failure error
	// Audio of another kind is offered too, so that it is refused and not passed over.
	kinds := slices.Concat(audio.Extensions, []string{".webm", ".aac", ".aif", ".aiff", ".wma", ".amr", ".mp4"})
	err := walkFiles(folder, kinds, func(path string) bool {
		var clip Clip
		clip, failure = clipFile(path)
		return failure == nil && yield(clip)
	})
	if failure != nil {
		return failure
	}
	return err
}

// ClipFiles lists the files below a folder that may be sounds, or say something of them.
func ClipFiles(folder string) ([]string, error) {
	var paths []string
	kinds := slices.Concat(audio.Extensions, []string{".txt", ".jsonl", ".csv"})
	err := walkFiles(folder, kinds, func(path string) bool {
		paths = append(paths, path)
		return true
	})
	return paths, err
}

// clipFile gives a file the text of the .txt file beside it, if there is one.
func clipFile(path string) (Clip, error) {
	row := map[string]string{"file_name": filepath.Base(path)}
	beside := strings.TrimSuffix(path, filepath.Ext(path)) + ".txt"
	if _, err := os.Stat(beside); err == nil {
		text, err := textfile.Read(beside, 1<<20)
		if err != nil {
			return Clip{}, err
		}
		row["text"] = strings.TrimSpace(string(text))
	}
	encoded, err := json.Marshal(row)
	return Clip{Name: path, Path: path, Row: string(encoded)}, err
}

func readManifest(path, column string, yield func(Clip) bool) error {
	wanted := clipColumns
	if column != "" {
		wanted = []string{column}
	}
	for row, err := range Rows(path) {
		if err != nil {
			return err
		}
		file := namedFile(row.JSON, wanted)
		if file == "" {
			return fmt.Errorf("%s: the row names no file under %s; name the column with --audio-column",
				row.Where(), strings.Join(wanted, ", "))
		}
		// NeMo's rows may stand for a stretch of a long file, whose text is then not the file's.
		if gjson.Get(row.JSON, "offset").Float() > 0 {
			return fmt.Errorf("%s: the row has an offset, and only whole files are sent", row.Where())
		}
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(path), file)
		}
		if !yield(Clip{Name: row.Where() + ": " + file, Path: file, Row: row.JSON}) {
			break
		}
	}
	return nil
}

// namedFile returns the path in the first of those columns that has one, in any letter case.
func namedFile(row string, columns []string) string {
	for _, column := range columns {
		for name, value := range gjson.Parse(row).ForEach {
			if value.IsObject() {
				value = value.Get("path")
			}
			file := strings.TrimSpace(value.Str)
			if strings.EqualFold(strings.TrimSpace(name.Str), column) && file != "" {
				return strings.Clone(file)
			}
		}
	}
	return ""
}

// readClips reads the column of sounds and the other columns side by side.
func readClips(path string, file *parquet.File, name string, yield func(Clip) bool) error {
	var column *parquet.Column
	var others *field
	err := catchPanic(func() (err error) {
		others = newField(file.Root(), file.RowGroups())
		column, err = binaryColumn(file.Root(), name, "audio", "audio")
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	sounds := cursor{column: column, groups: file.RowGroups()}
	defer sounds.close()
	defer others.close()
	object := []byte("{}")
	for row := 1; int64(row) <= file.NumRows(); row++ {
		where := Row{Path: path, Line: row}.Where()
		sound, err := sounds.takeFirst()
		if err == nil && others != nil {
			object, err = others.appendStruct(object[:0])
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", where, err)
		case sound.IsNull():
			return fmt.Errorf("%s: the row holds no audio", where)
		case !yield(Clip{Name: where, Data: sound.ByteArray(), Row: alias(object)}):
			return nil
		}
	}
	return nil
}
