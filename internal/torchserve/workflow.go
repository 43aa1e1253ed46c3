package torchserve

import (
	"archive/zip"
	"io"
	"io/fs"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// NodeFiles returns the archives that a workflow's nodes name by file, and that the server will therefore look for in
// its model store. It returns none for a workflow that it cannot read, of which the server gives the better account.
func NodeFiles(war string) []string {
	archive, err := zip.OpenReader(war)
	if err != nil {
		return nil
	}
	defer archive.Close()
	specFile := gjson.GetBytes(readSmall(archive, "WAR-INF/MANIFEST.json"), "workflow.specFile").Str
	documents, _ := yamlfile.Parse(specFile, readSmall(archive, specFile))
	if len(documents) == 0 {
		return nil
	}
	var names []string
	for _, node := range yamlfile.Pairs(yamlfile.Get(documents[0], "models")) {
		if url := yamlfile.Get(node, "url"); url != nil && !strings.Contains(url.Value, "/") {
			names = append(names, url.Value)
		}
	}
	return names
}

func readSmall(archive fs.FS, name string) []byte {
	file, err := archive.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // What is cut off does not parse.
	return text
}
