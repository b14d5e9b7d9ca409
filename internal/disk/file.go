package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func createBeside(path string) (*os.File, error) {
	if info, err := os.Lstat(path); path == "" || (err == nil && !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%q is not a plain file", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".switchboard-*")
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		failed.Op, failed.Path = "write in", filepath.Dir(path)
	}
	return f, err
}

// CheckWritable reports why WriteFile would fail, and leaves nothing behind.
func CheckWritable(path string) error {
	f, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// WriteFile replaces the file with one that only its owner can read. A crash leaves the old
// content or the new, never a part.
func WriteFile(path string, data []byte) error {
	return FillFile(path, func(temporary string) error { return os.WriteFile(temporary, data, 0o600) })
}

// FillFile is WriteFile for content that fill puts into an empty file.
func FillFile(path string, fill func(temporary string) error) error {
	f, err := createBeside(path)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(fill(f.Name()), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // it makes the new name last; not every system can
	}
	return nil
}
