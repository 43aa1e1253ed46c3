package server

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	looksLikeFile = regexp.MustCompile(`^(/|\.\.?/|~/)|(?i)\.gguf$`)
	firstPart     = regexp.MustCompile(`-00001-of-\d{5}\.gguf$`)
)

// findModel finds out whether the model is a local file or folder, or only a name. A local one is mounted in the
// container, if there is one.
func (l *launch) findModel() error {
	l.model = l.Model
	if l.Model == "" || l.Engine == "sim" {
		return nil
	}
	file := l.abs(l.Model)
	if u, err := url.Parse(l.Model); err == nil && u.Scheme == "file" && l.Engine == "torchserve" {
		file = u.Path
	}
	info, err := os.Stat(file)
	if err != nil {
		// The user's command may read its model in any way, and an image may have the file inside.
		elsewhere := l.Engine == "" || l.Image != "" && l.Engine != "ollama" && filepath.IsAbs(l.Model)
		if looksLikeFile.MatchString(l.Model) && !elsewhere {
			return fmt.Errorf("model: %w", err)
		}
		return nil
	}
	l.modelPath = file
	l.modelIsFolder = info.IsDir()
	if strings.HasPrefix(l.Model, "~/") {
		l.model = file
	}
	if l.Image != "" {
		l.mountModel()
	}
	return nil
}

// inSnapshot splits a path in Hugging Face's cache into the repository's folder and the rest.
var inSnapshot = regexp.MustCompile(`^(.*/models--[^/]+)/(snapshots/.+)$`)

// mountModel makes the local model readable in the container.
func (l *launch) mountModel() {
	file := filepath.Clean(l.modelPath)
	hasParts := firstPart.MatchString(file) // the other parts lie beside it
	linked := file
	if resolved, err := filepath.EvalSymlinks(file); err == nil && l.modelIsFolder {
		linked = resolved
	}
	snapshot := inSnapshot.FindStringSubmatch(linked)
	l.model = path.Join("/models", filepath.Base(file))
	switch {
	case snapshot != nil && (l.modelIsFolder || hasParts): // Its files are links to ../../blobs.
		place := path.Join("/models", filepath.Base(snapshot[1]))
		l.model = path.Join(place, snapshot[2])
		l.volumes = append(l.volumes, snapshot[1]+":"+place+":ro")
	case hasParts:
		l.volumes = append(l.volumes, filepath.Dir(file)+":/models:ro")
	default:
		l.volumes = append(l.volumes, file+":"+l.model+":ro")
	}
}

func (l *launch) modelStem() string {
	return strings.TrimSuffix(filepath.Base(l.Model), ".gguf")
}
