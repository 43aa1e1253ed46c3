package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/plan"
)

// sampledImages is how many of a folder's images are read. Of the others only the name and the size count.
const sampledImages = 256

// A digester reads each file once, however many cells name it.
type digester map[inputFile]string

func (d digester) digest(file inputFile) (string, error) {
	if sum, known := d[file]; known {
		return sum, nil
	}
	var sum string
	var err error
	info, statErr := os.Stat(file.path)
	folder := statErr == nil && info.IsDir()
	switch {
	case folder && file.images:
		sum, err = digestImages(file.path)
	case folder && file.sounds:
		sum, err = digestSounds(file.path)
	default:
		sum, err = digest(file.path, file.whole)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", file.name, err)
	}
	d[file] = sum
	return sum, nil
}

// contentsOf returns a digest of what each of the cell's parameters names, where that is a file on this machine.
// Cells of different runs are matched by these. A program has none, since a new build of it is what a gate tests.
func (d digester) contentsOf(cell plan.Cell) (map[string]string, error) {
	params := cell.Params()
	parts := map[string][]string{}
	found := map[string]bool{}
	for _, file := range cell.Files() {
		if !file.Input || file.Key == "program" || params[file.Key] == nil { // A mix follows below.
			continue
		}
		input := newInputFile(cell, file)
		sum, err := d.digest(input)
		if err != nil {
			return nil, err
		}
		if sum == "" {
			parts[file.Key] = append(parts[file.Key], *file.Name) // A list may hold a hub's names beside files.
			continue
		}
		found[file.Key] = true
		parts[file.Key] = append(parts[file.Key], sum, reading(input.path))
	}
	contents := map[string]string{}
	mix, err := d.contentsOfMix(cell)
	if err != nil || len(found) == 0 && mix == "" {
		return nil, err
	}
	if mix != "" {
		contents["mix"] = mix
	}
	for key := range found {
		contents[key] = fmt.Sprintf("%016x", xxhash.Sum64String(strings.Join(parts[key], "\n")))
	}
	return contents, nil
}

// contentsOfMix returns a digest of a mix in which each file stands for what it holds, or nothing if it has no file.
func (d digester) contentsOfMix(cell plan.Cell) (string, error) {
	cell.Moved = nil
	found := false
	for _, file := range cell.Files() {
		if !file.Input || file.Param() != "mix" {
			continue
		}
		input := newInputFile(cell, file)
		sum, err := d.digest(input)
		if err != nil {
			return "", err
		}
		if sum != "" {
			*file.Name = sum + reading(input.path)
			found = true
		}
	}
	if !found {
		return "", nil
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(plan.Format(cell.Params()["mix"]))), nil
}

// reading returns the part of a path that decides how its bytes are read: an archive's member, or the extension.
func reading(path string) string {
	if archive, member := dataset.Zipped(path); member != "" && isFile(archive) {
		return member
	}
	if isFile(path) {
		return strings.ToLower(filepath.Ext(path))
	}
	return ""
}

// digestImages does not depend on which images a cell draws, so that all the cells of a folder agree on it.
func digestImages(folder string) (string, error) {
	var paths []string
	for image, err := range dataset.Images(folder, "") {
		if err != nil {
			return "", err
		}
		paths = append(paths, image.Path)
	}
	return digestFiles(folder, paths)
}

// digestSounds covers all the files below a folder, since its texts and its list of files decide what is sent too.
func digestSounds(folder string) (string, error) {
	paths, err := dataset.ClipFiles(folder)
	if err != nil {
		return "", err
	}
	return digestFiles(folder, paths)
}

func digestFiles(folder string, paths []string) (string, error) {
	sum := xxhash.New()
	step := (len(paths) + sampledImages - 1) / sampledImages
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue // A cell that draws a broken link has its own error.
		}
		name, _ := filepath.Rel(folder, path) // The walk began at the folder.
		fmt.Fprintln(sum, filepath.ToSlash(name), info.Size())
		if i%step != 0 || !info.Mode().IsRegular() {
			continue
		}
		if err := hashFile(sum, path, false); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%016x", sum.Sum64()), nil
}
