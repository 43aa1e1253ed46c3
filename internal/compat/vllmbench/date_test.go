package vllmbench

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAnUnreadableDateGivesWayToTheFilesTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "result.json")
	if err := os.WriteFile(path, []byte(`{"date":"soon","model_id":"m","completed":1}`), 0o600); err != nil {
		t.Fatal(err)
	}
	written := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	if err := os.Chtimes(path, written, written); err != nil {
		t.Fatal(err)
	}
	runs, err := ReadResult(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := runs[0].Run.Started; !got.Equal(written) {
		t.Errorf("the run started at %v", got)
	}
}
