package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"switchboard/internal/disk"
	"switchboard/store"
)

// The file that keeps every command from a database that has moved.
const (
	movedFile = "moved"
	movedNote = "the database was copied to PostgreSQL, and this copy does not know what was revoked since"
)

func checkNotMoved(dir string) error {
	path := filepath.Join(dir, movedFile)
	if _, missing := os.Stat(path); missing == nil {
		return fmt.Errorf("%s; give --database-url, or delete %s to go back to it", movedNote, path)
	}
	return nil
}

// Backup writes the database as it is at one moment into a new SQLite file. A server may be running.
func (d Data) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists; a backup replaces no file", path)
	}
	return d.WithExisting(ctx, func(s *store.Store) error {
		return disk.FillFile(path, func(temporary string) error { return s.Backup(ctx, temporary) })
	})
}

// CopyTo copies the folder's database into an empty one on PostgreSQL. No server may be running, or
// what it revoked meanwhile would come back.
func (d Data) CopyTo(ctx context.Context, url string, progress func(table string, rows int, verified bool)) error {
	if d.onPostgres() {
		return errors.New("copy-to reads the database in --data-dir; unset --database-url and SWITCHBOARD_DATABASE_URL")
	}
	return d.WithExisting(ctx, func(from *store.Store) error {
		unlock, err := d.lock()
		if err != nil {
			return fmt.Errorf("%w; stop it first", err)
		}
		to, err := store.OpenPostgres(ctx, url)
		if err == nil {
			err = errors.Join(from.CopyTo(ctx, to, progress), to.Close())
		}
		if err == nil {
			err = disk.WriteFile(filepath.Join(d.Where(), movedFile), []byte(movedNote))
		}
		return errors.Join(err, unlock())
	})
}
