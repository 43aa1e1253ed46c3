package workload

import (
	"fmt"
	"os"
	"sync"
)

// A spool keeps bytes in a temporary file, so that memory does not follow the size of a workload.
type spool struct {
	mu   sync.Mutex
	file *os.File
	size int64
}

// A blob is a stretch of a spool.
type blob struct {
	offset int64
	size   int
}

func (s *spool) put(data []byte) (blob, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(data); err != nil {
		return blob{}, fmt.Errorf("%w\nSet TMPDIR to a folder with room for the workload", err)
	}
	b := blob{offset: s.size, size: len(data)}
	s.size += int64(len(data))
	return b, nil
}

// write appends to the file, which it creates on first use.
func (s *spool) write(data []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "inferbench-")
		if err != nil {
			return err
		}
		// Once its name is gone, not even a kill leaves the file behind. Windows refuses this, so close tries again.
		_ = os.Remove(file.Name())
		s.file = file
	}
	_, err := s.file.Write(data)
	return err
}

func (s *spool) get(b blob) ([]byte, error) {
	data := make([]byte, b.size)
	_, err := s.file.ReadAt(data, b.offset)
	return data, err
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name()) // most often gone already
	}
}
