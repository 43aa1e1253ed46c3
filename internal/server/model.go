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
		l.model = path.Join("/models", filepath.Base(file))
		if firstPart.MatchString(file) { // the other parts lie beside it
			l.volumes = append(l.volumes, filepath.Dir(file)+":/models:ro")
		} else {
			l.volumes = append(l.volumes, file+":"+l.model+":ro")
		}
	}
	return nil
}

func (l *launch) modelStem() string {
	return strings.TrimSuffix(filepath.Base(l.Model), ".gguf")
}
