package store

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

// Whatever is read is written as encoding/json would, and a cut anywhere in that loses only the line that it falls in.
func FuzzRecordsSurviveACut(f *testing.F) {
	const first = `{"repeat":1,"index":2,"warmup":true,"due_us":-3,"gaps_us":[0,4],"cached_tokens":0}`
	const second = `{"error":"a","message":"<\n\ud800é"}`
	f.Add([]byte(first+"\r\n"+second+"\n{"), uint(130))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte, cut uint) {
		rewrite := func(text []byte) (written []byte, err error) {
			if err := os.WriteFile(filepath.Join(dir, RecordsFile), text, 0o600); err != nil {
				t.Fatal(err)
			}
			err = ReadRecords(dir, func(r *record.Record) {
				line := r.AppendJSON(nil)
				if want, _ := json.Marshal(r); !bytes.Equal(line, want) {
					t.Errorf("got  %s\nwant %s", line, want)
				}
				written = append(append(written, line...), '\n')
			})
			return written, err
		}
		written, err := rewrite(text)
		got, want := bytes.Count(written, []byte("\n")), bytes.Count(text, []byte("\n"))
		if err == nil && got != want {
			t.Errorf("%d records in %d lines", got, want)
		}
		written = written[:cut%uint(len(written)+1)]
		wholeLines := written[:bytes.LastIndexByte(written, '\n')+1]
		if got, err := rewrite(written); err != nil || !bytes.Equal(got, wholeLines) {
			t.Errorf("%q came back as %q, %v", written, got, err)
		}
	})
}
