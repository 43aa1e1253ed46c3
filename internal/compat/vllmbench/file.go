package vllmbench

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

// resultPath returns where the result is saved.
func (o *options) resultPath(model string, ended time.Time) string {
	name := cmp.Or(o.resultName, o.defaultFileName(model, ended))
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(o.resultDir, name)
}

// defaultFileName returns the name that vLLM would give the result.
func (o *options) defaultFileName(model string, ended time.Time) string {
	load := plan.Format(orInf(o.rate))
	if o.paced() && !strings.Contains(load, ".") {
		load += ".0" // Python writes a whole float this way.
	}
	if o.ramp != "" {
		load = fmt.Sprintf("ramp-up-%s-%dqps-%d", o.ramp, o.rampFrom, o.rampTo)
	}
	load += "qps"
	if o.maxConcurrency > 0 {
		load += fmt.Sprint("-concurrency", o.maxConcurrency)
	}
	label := cmp.Or(o.label, o.backend)
	modelName := path.Base(filepath.ToSlash(model))
	return fmt.Sprintf("%s-%s-%s-%s.json", label, load, modelName, ended.Format(dateLayout))
}

// prepareFile makes the result's folder, so that a bad path is reported before the load is sent.
func (o *options) prepareFile() error {
	if !o.saving() {
		return nil
	}
	name := o.resultPath("model", time.Now())
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return fmt.Errorf("--result-filename: %s is a folder", name)
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return fmt.Errorf("--result-dir: %w", err)
	}
	return nil
}

func (o *options) save(result object, name string, log io.Writer) error {
	text, err := result.MarshalJSON()
	if err != nil {
		return err
	}
	if o.appending {
		err = appendLine(name, text)
	} else {
		err = os.WriteFile(name, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("save the result: %w", err)
	}
	if o.detailed && o.generates() {
		fmt.Fprintln(log, "generated_texts holds empty strings: inferbench keeps no generated text.")
	}
	fmt.Fprintln(log, "Result in", name)
	return nil
}

// appendLine adds a line to a file. Like vLLM, it puts the newline before the line and none after it,
// so that both tools can add to one file.
func appendLine(name string, line []byte) error {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(writeOnNewLine(file, line), file.Close())
}

func writeOnNewLine(file *os.File, line []byte) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	_, err = file.Write(line)
	return err
}
