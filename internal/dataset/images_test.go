package dataset

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func imagesOf(path, column string) string {
	return describe(Images(path, column), path, func(i Image) string {
		if i.Data == nil {
			return i.Path
		}
		return i.Name + "=" + string(i.Data)
	})
}

func TestImagesInAFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), ".pics")
	if err := os.CopyFS(folder, fstest.MapFS{
		"b.PNG": {}, "a/z.jpeg": {}, "c.jpg/d.webp": {}, "._b.png": {}, ".cache/x.png": {}, "notes.txt": {},
	}); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"":          filepath.FromSlash(".pics/a/z.jpeg|.pics/b.PNG|.pics/c.jpg/d.webp"),
		"b.PNG":     "b.PNG",
		"notes.txt": "notes.txt is not a folder, a .parquet file or an image (.jpg, .jpeg, .png, .gif, .webp, .bmp)",
	} {
		if got := imagesOf(filepath.Join(folder, path), ""); got != want {
			t.Errorf("%q: %s", path, got)
		}
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(folder, "a"), link); err != nil {
		t.Skip(err)
	}
	if got := imagesOf(link, ""); got != filepath.Join("link", "z.jpeg") {
		t.Errorf("through a link: %s", got)
	}
}

func TestImagesInParquet(t *testing.T) {
	const columns = "; the columns are prompt, thumbnail, messages, grid, meta, counts, big, price, at, day, image"
	for column, want := range map[string]string{
		"":          "pyarrow.parquet: row 1=one|pyarrow.parquet: row 3=three",
		"thumbnail": "pyarrow.parquet: row 1=t1|pyarrow.parquet: row 2=t2",
		"photo":     `pyarrow.parquet: there is no column "photo"` + columns,
		"prompt": `pyarrow.parquet: column "prompt" does not hold one image a row ` +
			`(binary, or a struct with a field named bytes)` + columns,
	} {
		if got := imagesOf(fromPyarrow, column); got != want {
			t.Errorf("%q: %s", column, got)
		}
	}
}
