package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"switchboard/internal/secret"
	"switchboard/store"
)

const keyFile = "master.key"

var errWrongKey = errors.New("the master key is not the one that this database's secrets are sealed under; nothing was changed. " +
	"Give the right one, as " + keyFile + " in the data folder or as SWITCHBOARD_SECRET_KEY")

// MasterKey returns the database's key. It changes nothing in a database that has another, and
// only for one that has none does it make a key.
func (d Data) MasterKey(ctx context.Context, s *store.Store) (key secret.MasterKey, _ error) {
	var recorded string
	version, _, err := s.Version(ctx)
	if err == nil && version > 0 {
		recorded, err = s.Setting(ctx, store.KeyCheck)
	}
	if err == nil {
		key, err = d.readKey(recorded == "")
	}
	if err == nil && recorded == "" {
		if err = s.Migrate(ctx); err == nil {
			recorded, err = s.SettleSetting(ctx, store.KeyCheck, key.Check()) // another replica may be first
		}
	}
	if err == nil && recorded != key.Check() {
		return key, errWrongKey
	}
	return key, err
}

func (d Data) readKey(mayCreate bool) (secret.MasterKey, error) {
	if d.SecretKey != "" {
		key, err := secret.ParseMasterKey(d.SecretKey)
		return key, flagError("SWITCHBOARD_SECRET_KEY", err)
	} else if d.onPostgres() {
		return secret.MasterKey{}, errors.New("set SWITCHBOARD_SECRET_KEY to the master key, the same on every replica. " +
			"After copy-to, that is the content of " + keyFile + "; for a new database, openssl rand -base64 32 makes one")
	}
	dir, err := d.path()
	if err != nil {
		return secret.MasterKey{}, err
	}
	path := filepath.Join(dir, keyFile)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && mayCreate:
		return secret.CreateMasterKey(path)
	case errors.Is(err, fs.ErrNotExist):
		return secret.MasterKey{}, fmt.Errorf("the master key is missing; nothing was changed. Restore %s, or set SWITCHBOARD_SECRET_KEY", path)
	case err != nil:
		return secret.MasterKey{}, err
	}
	key, err := secret.ParseMasterKey(string(text))
	return key, flagError(path, err)
}
