// Package store holds all the SQL. Each method is one whole act, which commits together with its
// audit entry and is on disk before the method returns.
package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/pressly/goose/v3"

	"switchboard/internal/disk"
	"switchboard/internal/live"
	"switchboard/migrations"
)

// Store is the database.
type Store struct {
	// Reserve is the disk space that is kept for taking access away. It must be set before the store is shared.
	Reserve disk.Reserve

	engine
	hear func(context.Context, live.News)
}

// engine is all that differs between the databases.
type engine interface {
	// reader runs statements outside any transaction.
	reader() runner
	// transact runs an act in a transaction, and returns once that is on disk or undone. Unless it is
	// concurrent, the act runs as if alone.
	transact(ctx context.Context, concurrent bool, act func(*tx) error) error
	// snapshot runs reads that all see one moment.
	snapshot(ctx context.Context, read func(*tx) error) error
	// migrator gives goose its database, which no other process migrates meanwhile.
	migrator(ctx context.Context, use func(goose.Dialect, *sql.DB) error) error
	// backup writes a SQLite database into the empty file.
	backup(ctx context.Context, path string) error

	// Alone runs work that no other replica does at the same time, such as spending an upstream's refresh token.
	Alone(ctx context.Context, name string, work func() error) error
	// Close waits for the writes that are under way, and closes the database.
	Close() error
}

func (s *Store) withMigrations(ctx context.Context, use func(*goose.Provider) error) error {
	return s.migrator(ctx, func(dialect goose.Dialect, db *sql.DB) error {
		provider, err := goose.NewProvider(dialect, db, migrations.Files)
		if err != nil {
			return err
		}
		return use(provider)
	})
}

// Version returns that of the schema, which is 0 in a new database. It refuses one that is newer than this build.
func (s *Store) Version(ctx context.Context) (have int64, current bool, _ error) {
	err := s.withMigrations(ctx, func(p *goose.Provider) (err error) {
		var know int64
		if have, know, err = p.GetVersions(ctx); err == nil && have > know {
			err = fmt.Errorf("the database's schema is version %d and this build knows %d; run a newer switchboard", have, know)
		}
		current = have == know
		return err
	})
	return have, current, err
}

// Migrate brings the schema up to date.
func (s *Store) Migrate(ctx context.Context) error {
	if _, current, err := s.Version(ctx); err != nil || current {
		return err
	}
	return s.withMigrations(ctx, func(p *goose.Provider) error {
		_, err := p.Up(ctx)
		return err
	})
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.Setting(ctx, "")
	return err
}
