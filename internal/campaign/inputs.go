package campaign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/workload"
)

// A model may be far too large to read at every start. Other weights differ all through the file, so these blocks,
// evenly spaced, tell them apart.
const (
	sampledBlocks = 256
	blockSize     = 64 << 10
)

// readInputs opens every workload that this machine has the files of, so that a fault in one shows before anything
// is started or paid for. It gives each cell its digests, and returns one of each input, by its key and name.
func (c *Campaign) readInputs(ctx context.Context) (map[string]string, error) {
	inputs := map[string]string{}
	files := digester{}
	for i, cell := range c.cells {
		images, err := c.checkWorkload(ctx, i)
		if err != nil {
			return nil, err
		}
		if images != "" {
			// A folder may hold far more images than are sent, so only those that each cell drew count.
			name := "images " + cell.Workload.Images
			if key, sounds := cell.Sounds(); sounds != "" {
				name = "drawn " + key + " " + sounds
			}
			inputs[name] = fmt.Sprintf("%016x", xxhash.Sum64String(inputs[name]+images))
		}
		for _, file := range c.inputFiles(cell) {
			if _, known := inputs[file.name]; known {
				continue
			}
			inputs[file.name], err = files.digest(file)
			if err != nil {
				return nil, err
			}
		}
		c.cells[i].Digests, err = files.contentsOf(cell)
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(inputs, func(_, sum string) bool { return sum == "" })
	return inputs, nil
}

// An inputFile is a file or a folder whose contents a cell's figures depend on.
type inputFile struct {
	name, path string
	whole      bool // It is read whole, and not sampled.
	images     bool
	sounds     bool
}

func newInputFile(cell plan.Cell, file plan.File) inputFile {
	path := cell.Path(*file.Name)
	if inFolder := filepath.Join(path, "tokenizer.json"); file.Is("tokenizer") && isFile(inFolder) {
		path = inFolder
	}
	images := file.Is("images")
	soundsKey, _ := cell.Sounds()
	sounds := file.Is(soundsKey)
	return inputFile{
		name:   file.Key + " " + *file.Name,
		path:   path,
		whole:  file.Section == "workload" && !images && !sounds,
		sounds: sounds,
		images: images,
	}
}

// inputFiles leaves out images.
func (c *Campaign) inputFiles(cell plan.Cell) []inputFile {
	var files []inputFile
	for _, file := range cell.Files() {
		if file.Input && !file.Is("images") {
			files = append(files, newInputFile(cell, file))
		}
	}
	for _, path := range c.local.Targets.Programs(cell) {
		files = append(files, inputFile{name: "program " + filepath.Base(path), path: path})
	}
	return files
}

// checkWorkload tells the user and the cell what was understood of a trace.
// It returns the digest of the user's images or sounds that the cell draws, if it has any.
func (c *Campaign) checkWorkload(ctx context.Context, index int) (images string, err error) {
	cell := c.cells[index]
	if cell.Host.Remote() {
		if needsHostFiles(cell) {
			return "", nil
		}
		// The tokenizer matters here only where it chooses the rows.
		estimate := func(w *plan.Workload, resolved plan.Workload) {
			w.Tokenizer = resolved.Tokenizer
			if resolved.MinInputTokens+resolved.MaxInputTokens == 0 || strings.HasPrefix(w.Tokenizer, onHost) {
				w.Tokenizer = plan.Estimate
			}
		}
		cell.Mix = slices.Clone(cell.Mix)
		for i, class := range cell.Classes() {
			estimate(&cell.Mix[i].Workload, class.Workload)
		}
		estimate(&cell.Workload, cell.Workload)
	}
	opened, err := c.local.Workloads.Open(ctx, cell, c.local.Targets.Running(cell))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the workload of %s: %w", cell.Name, err)
	}
	if err != nil {
		return "", err
	}
	c.cells[index].Load.Untimed = opened.Untimed()
	if summary := opened.Summary(); summary != "" && !slices.Contains(c.summaries, summary) {
		c.summaries = append(c.summaries, summary)
		c.options.Watcher.Note(summary)
	}
	return opened.ImagesDigest() + opened.ClipsDigest(), nil
}

// needsHostFiles reports whether a remote cell's workload has a file that only its host has, or will download.
func needsHostFiles(cell plan.Cell) bool {
	return slices.ContainsFunc(cell.Files(), func(file plan.File) bool {
		elsewhere := workload.Fetched(*file.Name) || strings.HasPrefix(*file.Name, onHost)
		return file.Section == "workload" && !file.Is("tokenizer") && elsewhere
	})
}

// digest returns nothing for a name that is no file or folder here, such as a model's id.
// A folder stands for the files directly in it, which are sampled. A file is read whole, or else sampled too.
func digest(path string, whole bool) (string, error) {
	if archive, member := dataset.Zipped(path); member != "" && isFile(archive) {
		path = archive
	}
	sum := xxhash.New()
	if isFile(path) {
		err := hashFile(sum, path, whole)
		return fmt.Sprintf("%016x", sum.Sum64()), err
	}
	entries, _ := os.ReadDir(path) // Whatever opens the name has its own errors.
	if len(entries) == 0 {
		return "", nil
	}
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !isFile(file) {
			continue
		}
		fmt.Fprintln(sum, entry.Name())
		if err := hashFile(sum, file, false); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%016x", sum.Sum64()), nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func hashFile(sum io.Writer, path string, whole bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		// A server in a container may read what we may not. Only its path then tells one such file from another.
		fmt.Fprintln(sum, path)
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := info.Size()
	fmt.Fprintln(sum, size)
	if whole || size <= sampledBlocks*blockSize {
		_, err := io.Copy(sum, file)
		return err
	}
	for i := range int64(sampledBlocks) {
		offset := (size - blockSize) * i / (sampledBlocks - 1)
		if _, err := io.Copy(sum, io.NewSectionReader(file, offset, blockSize)); err != nil {
			return err
		}
	}
	return nil
}
