package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"switchboard/store"
)

const databaseFile = "switchboard.db"

// Data says where the server's state is. The admin commands need only this.
// A path with no default tag would read an empty value as the working folder.
type Data struct {
	DataDir     string `type:"path" default:"" placeholder:"DIR" help:"Folder of the database and the master key. Default: switchboard in the user's config folder."`
	DatabaseURL string `name:"database-url" placeholder:"URL" help:"A postgres:// URL, in place of the folder's database. Any number of servers can share it."`
	SecretKey   string `placeholder:"KEY" help:"The master key, in place of the folder's: 32 bytes in base64. Other users of this machine can see an argument, so prefer the variable."`
}

// onPostgres reports whether the database is PostgreSQL, and not the data folder's.
func (d Data) onPostgres() bool { return d.DatabaseURL != "" }

func (d Data) path() (string, error) {
	if d.DataDir != "" {
		return d.DataDir, nil
	} else if d.onPostgres() {
		return os.TempDir(), nil // for large bodies that are arriving
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("set --data-dir: %w", err)
	}
	return filepath.Join(config, "switchboard"), nil
}

// Where names the place of a database that was opened.
func (d Data) Where() string {
	if d.onPostgres() {
		return "PostgreSQL"
	}
	dir, _ := d.path() // which has served to open it
	return dir
}

// dir returns the data folder, which it creates for this user's eyes only.
func (d Data) dir() (string, error) {
	dir, err := d.path()
	if err != nil {
		return "", err
	}
	return dir, flagError("--data-dir", os.MkdirAll(dir, 0o700))
}

// open returns the database as it is.
func (d Data) open(ctx context.Context) (*store.Store, error) {
	if d.onPostgres() {
		return store.OpenPostgres(ctx, d.DatabaseURL)
	}
	dir, err := d.dir()
	if err = cmp.Or(err, checkNotMoved(dir)); err != nil {
		return nil, err
	}
	return store.OpenSQLite(ctx, filepath.Join(dir, databaseFile))
}

// WithStore runs an act on the database, which it creates or migrates as needed, with or without a server running on it.
func (d Data) WithStore(ctx context.Context, act func(*store.Store) error) error {
	s, err := d.open(ctx)
	if err != nil {
		return err
	}
	if err = s.Migrate(ctx); err == nil {
		err = act(s)
	}
	return errors.Join(err, s.Close())
}

// WithExisting runs an act on the database as it is. A mistyped folder or name does not make a new one.
func (d Data) WithExisting(ctx context.Context, act func(*store.Store) error) error {
	dir, err := d.path()
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); errors.Is(err, fs.ErrNotExist) && !d.onPostgres() {
		return fmt.Errorf("there is no database in %s; give the --data-dir or --database-url that the server uses", dir)
	}
	s, err := d.open(ctx)
	if err != nil {
		return err
	}
	version, _, err := s.Version(ctx)
	if err == nil && version == 0 {
		err = errors.New("the database is empty; give the --data-dir or --database-url that the server uses")
	} else if err == nil {
		err = act(s)
	}
	return errors.Join(err, s.Close())
}

// lock keeps a second server out of the folder, since a revocation at one would leave the other's streams open.
func (d Data) lock() (unlock func() error, _ error) {
	dir, err := d.dir()
	if err != nil || d.onPostgres() {
		return func() error { return nil }, err
	}
	lock := flock.New(filepath.Join(dir, "serve.lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another switchboard is serving from %s", dir)
	}
	return lock.Unlock, err
}
