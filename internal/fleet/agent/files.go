package agent

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// LeaseDir is the name of a folder that holds keys. Pack leaves it out.
const LeaseDir = ".lease"

// endMark is the last entry, since a tar stream that is cut between two files reads as a whole one.
const endMark = ".end"

// Pack writes files and folders, by the names that they are to have, as a tar stream. Links are followed.
func Pack(w io.Writer, files map[string]string) error {
	out := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := pack(out, name, files[name], nil); err != nil {
			return err
		}
	}
	markErr := out.WriteHeader(&tar.Header{Name: endMark})
	closeErr := out.Close()
	return cmp.Or(markErr, closeErr)
}

// pack writes one file or folder. Parents are the folders that it was found in, by which a loop of links is noticed.
func pack(out *tar.Writer, name, source string, parents []fs.FileInfo) error {
	info, err := os.Stat(source)
	switch {
	case err != nil && parents == nil:
		return err
	case err != nil:
		return nil //nolint:nilerr // A broken link, or a file that has just been replaced.
	case info.Mode().IsRegular():
		return packFile(out, name, source)
	}
	loops := slices.ContainsFunc(parents, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) })
	if !info.IsDir() || info.Name() == LeaseDir || loops {
		return nil
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	parents = append(parents, info)
	for _, entry := range entries {
		err := pack(out, path.Join(name, entry.Name()), filepath.Join(source, entry.Name()), parents)
		if err != nil {
			return err
		}
	}
	return nil
}

func packFile(out *tar.Writer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm())}
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(out, file, info.Size()) // a log may still be growing
	return err
}

// A Filter gives a file another name or content. An empty name drops the file.
type Filter func(name string, content io.Reader) (string, io.Reader)

// Unpack writes a tar stream's files into dir, and nowhere else.
func Unpack(r io.Reader, dir string, filter Filter) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	in := tar.NewReader(r)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		if header.Name == endMark {
			return nil
		}
		var content io.Reader = in
		if filter != nil {
			header.Name, content = filter(header.Name, in)
		}
		if header.Name != "" {
			if err := unpackFile(root, header, content); err != nil {
				return err
			}
		}
	}
}

func unpackFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(header.Name), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(header.Mode).Perm() | 0o600
	file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(file, content)
	closeErr := file.Close()
	return cmp.Or(copyErr, closeErr)
}
