// Package store holds all the SQL. Each method is one whole act, which commits together with its
// audit entry and is on disk before the method returns.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"

	"switchboard/internal/live"
	"switchboard/migrations"
)

// Store is the database.
type Store struct {
	readers *sql.DB
	reads   *statements
	writer  *writer
	hear    func(context.Context, live.News)
}

// migrate brings the schema up to date.
func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	provider, err := goose.NewProvider(dialect, db, migrations.Files)
	if err != nil {
		return err
	}
	have, know, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if have > know {
		return fmt.Errorf("its schema is version %d and this build knows %d; run a newer switchboard", have, know)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close waits for the writes that are under way, and closes the database.
func (s *Store) Close() error {
	return errors.Join(s.reads.close(), s.readers.Close(), s.writer.close())
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	t := s.read(ctx)
	scalar[int](t, `SELECT 1 FROM settings LIMIT 1`)
	return t.err
}

// SwapSetting stores a value, and returns the one before it.
func (s *Store) SwapSetting(ctx context.Context, name, value string) (string, error) {
	return write(ctx, s, func(t *tx) (string, error) {
		before, _ := scalar[string](t, `SELECT value FROM settings WHERE name = $1`, name)
		t.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
		return before, nil
	})
}
